"""Reads one dataset's caption files into a table."""

import polars as pl

from pipeline import paths
from pipeline.assets import existing
from pipeline.captions.readers import read_captions
from pipeline.errors import UserError
from pipeline.params import Params
from pipeline.tables import CAPTIONS, drop, kept
from pipeline.video.folder import ClipFolder
from stages import common


def main(params: Params, name: str) -> None:
    dataset = params.datasets[name]
    path = existing(dataset.captions, f"datasets.{name}.captions")
    captions = read_captions(path, dataset.format, name)
    if dataset.missing_clips == "ignore":
        folder = ClipFolder(existing(dataset.clips, f"datasets.{name}.clips"))
        clips = captions.select("clip_id", "video_id", "url").unique().rows()
        present = [clip[0] for clip in clips if folder.video(*clip) or folder.arrays(clip[0])]
        captions = drop(captions, ~pl.col("clip_id").is_in(present), "not_in_folder")
        if not present:
            raise UserError(
                f"No file in {dataset.clips} is named after a clip of {path}, such as "
                f"{captions['clip_id'][0]}.mp4. Correct datasets.{name}.clips."
            )
    CAPTIONS.write(captions, paths.CAPTIONS_DIR / f"{name}.parquet")
    print(f"{name}: kept {kept(captions).height:,} of {captions.height:,} captions.")


if __name__ == "__main__":
    common.run(main)
