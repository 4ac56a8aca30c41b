"""`adverbs mine` beside stock spaCy on raw captions, and against the published annotations."""

import tempfile
import zlib
from pathlib import Path

import polars as pl

from benchmarks.measure import Cost, cost_of, real_data
from benchmarks.result import Result
from pipeline.config.params import Dataset
from pipeline.datasets.captions.readers import read_by_file
from pipeline.datasets.published import MINED_DATASETS
from pipeline.storage import assets
from pipeline.storage.tables import kept

RAW_CAPTIONS = {"msrvtt": 5000, "activitynet": 3000}
PUBLISHED_CAPTIONS = 4000
_CLUSTERS = ["clustered_action", "clustered_adverb"]


def _held_out_sample(captions: pl.Series, size: int) -> pl.DataFrame:
    """The rules were developed on captions with an even checksum, and on no others."""
    odd = captions.filter([zlib.crc32(text.encode()) % 2 == 1 for text in captions])
    sample = odd.sample(size, seed=0, shuffle=True).to_frame("caption")
    return sample.with_columns(clip_id=pl.format("c{}", pl.row_index()))


def _pairs(path: Path) -> set[tuple[str, ...]]:
    return set(pl.read_csv(path, infer_schema=False).select("clip_id", *_CLUSTERS).rows())


def _mine(
    sample: pl.DataFrame, scratch: Path, *options: object
) -> tuple[Cost, set[tuple[str, ...]]]:
    scratch.mkdir()
    sample.write_csv(scratch / "captions.csv")
    arguments = ["mine", scratch / "captions.csv", "--out", scratch / "ours.csv", *options]
    cost = cost_of("pipeline.cli", *arguments, store=scratch / "store")
    return cost, _pairs(scratch / "ours.csv")


def _against_published(scratch: Path) -> dict[str, float]:
    root = real_data() / "published/PseudoAdverbs/datasets"
    files = [root / name / "annotations.csv" for name in MINED_DATASETS]
    published = pl.concat(pl.read_csv(file, infer_schema=False) for file in files)
    published = published.with_columns(
        pl.col("caption").str.replace_all(r"\s+", " ").str.strip_chars()
    )
    sample = _held_out_sample(published["caption"].unique().sort(), PUBLISHED_CAPTIONS)
    truth = set(
        sample.join(published.drop("clip_id"), "caption").select("clip_id", *_CLUSTERS).rows()
    )
    _, mined = _mine(sample, scratch, *(word for file in files for word in ("--clusters", file)))
    right = len(mined & truth)
    return {"recall": 100 * right / len(truth), "precision": 100 * right / len(mined)}


def run() -> Result:
    assets.spacy_model("en_core_web_trf")  # Neither side pays for the download.
    rows: list[dict[str, object]] = []
    ratios, quality = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for case, size in RAW_CAPTIONS.items():
            scratch = Path(folder, case)
            captions = kept(
                pl.concat(
                    read_by_file(
                        Dataset(captions=str(real_data() / "captions" / case), clips=""),
                        case,
                        print,
                    )
                )
            )["caption"]
            ours, our_pairs = _mine(_held_out_sample(captions, size), scratch)
            files = scratch / "captions.csv", scratch / "stock.csv"
            stock = cost_of("benchmarks.stock_spacy", *files, store=scratch)
            differing = {clip_id for clip_id, *_ in our_pairs ^ _pairs(files[1])}
            ratios[case] = round(stock.seconds / ours.seconds, 1)
            quality[f"{case}_same_pairs"] = 100 - 100 * len(differing) / size
            for side, cost in {"stock spaCy": stock, "adverbs mine": ours}.items():
                figures = {"Captions": size, "Seconds": cost.seconds, "Peak GB": cost.peak_gb}
                rows.append({"Case": case, "Side": side, **figures})
        quality |= _against_published(Path(folder, "published"))
    return Result(rows, ratios, {name: round(figure, 2) for name, figure in quality.items()})
