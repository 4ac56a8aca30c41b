"""How much data each dataset holds, from its labels and a few of its videos' headers."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import polars as pl

from pipeline import assets
from pipeline.captions.candidates import may_hold_adverb
from pipeline.captions.filters import check_antonyms, cluster
from pipeline.captions.lexicon import load_lexicon
from pipeline.captions.readers import read_captions
from pipeline.demo.animate import CLIP_SECONDS
from pipeline.demo.datasets import DATASETS
from pipeline.demo.narrate import ADVERBS_MENTIONED
from pipeline.errors import UserError
from pipeline.files import locate
from pipeline.params import ActionSource, Params
from pipeline.reporting import quoted
from pipeline.tables import kept
from pipeline.video.decode import BadClipError, glance
from pipeline.video.folder import FILE_SCHEME, ClipFolder, videos_under
from pipeline.video.isolation import isolated
from pipeline.zero_shot.readers import read_actions

VIDEOS_GLANCED_AT, USUAL_CLIP_SECONDS = 20, 10
AIR_ROWS, AIR_SECONDS = 7003, 8.4


@dataclass(frozen=True)
class Size:
    rows: int
    clips: int  # That can be had.
    seconds: float  # Of each, on average.
    captions_to_parse: int = 0
    videos_to_download: int = 0
    absent: int = 0


def _mean_seconds(files: list[Path]) -> list[float]:
    seconds = []
    for file in files[:: max(len(files) // VIDEOS_GLANCED_AT, 1)]:
        with suppress(BadClipError):
            seconds += [length for length, *_ in isolated(glance, file.absolute()) if length]
    return [fmean(seconds)] * len(files) if seconds else []


def _of_rows(rows: pl.DataFrame, clips: str, missing_clips: str, to_parse: int = 0) -> Size:
    folder, distinct = ClipFolder(assets.existing(clips, "`clips`")), rows.unique("clip_id")
    spans, whole, wanted, absent = [], [], set(), 0
    for clip in distinct.to_dicts():
        found, url = folder.video(clip["clip_id"], clip["video_id"], clip["url"]), clip["url"]
        if not (found or folder.arrays(clip["clip_id"])):
            if missing_clips != "download" or not url or url.startswith(FILE_SCHEME):
                absent += 1
                continue
            wanted.add(url)
        if clip["end_seconds"] is not None:
            spans.append(clip["end_seconds"] - (clip["start_seconds"] or 0))
        elif found:
            whole.append(found[0])
    if not (usable := distinct.height - absent):
        raise UserError(f"None of its {absent:,} clips with a label or an adverb is in {clips}.")
    seconds = fmean(spans + _mean_seconds(whole) or [USUAL_CLIP_SECONDS])
    return Size(
        rows.height * usable // distinct.height, usable, seconds, to_parse, len(wanted), absent
    )


def size_of_dataset(params: Params, name: str) -> Size:
    """Where captions have to be mined, each that may hold an adverb counts as a row."""
    dataset = params.datasets[name]
    parts = Path(dataset.captions).parts
    if parts[:2] == ("data", "demo") and parts[2] in params.demo:
        shares = [0, *(end for *_, end in DATASETS.values())]
        place = list(DATASETS).index(parts[3])
        clips = round(params.demo[parts[2]].clips * (shares[place + 1] - shares[place]))
        return Size(ADVERBS_MENTIONED * clips, clips, CLIP_SECONDS, clips)
    if parts[:2] == ("data", "edits") and (edits := params.edits.get(parts[2])):
        if not (videos := videos_under(assets.existing(edits.clips, "`edits`"))):
            raise UserError(f"{edits.clips} has no videos to edit.")
        return Size(len(videos) * edits.per_clip, len(videos) * edits.per_clip, edits.seconds)
    if parts[:2] == ("data", "published") and not locate(dataset.captions).exists():
        *_, count, seconds, _ = quoted.DATASETS.get(parts[-1], (AIR_ROWS, AIR_SECONDS, 0))
        files = any(path.is_file() for path in assets.existing(dataset.clips, "`clips`").rglob("*"))
        if not files and dataset.missing_clips != "download":
            raise UserError(f"{dataset.clips} is empty.")
        return Size(int(count), int(count), seconds, videos_to_download=0 if files else int(count))
    rows = kept(
        read_captions(assets.existing(dataset.captions, "`captions`"), dataset.format, name)
    )
    lexicon = load_lexicon(locate(params.filter.lexicon))
    check_antonyms(cluster(rows.drop_nulls("action"), lexicon), lexicon, params.filter)
    adverbs = lexicon.adverb_forms
    mined = rows.filter(pl.col("action").is_null() & may_hold_adverb(pl.col("caption"), adverbs))
    rows = pl.concat([rows.drop_nulls("action"), mined])
    return _of_rows(rows, dataset.clips, dataset.missing_clips, mined["caption"].n_unique())


def size_of_actions(source: ActionSource) -> Size:
    return _of_rows(kept(read_actions(source)[0]), source.clips, source.missing_clips)
