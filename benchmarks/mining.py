"""Times `adverbs mine` against stock spaCy, and compares its pairs with the published ones."""

import tempfile
import zlib
from pathlib import Path

import pandas as pd

from benchmarks.measure import Cost, cost_of, real_data
from benchmarks.result import Result
from pipeline.config.params import Dataset
from pipeline.datasets.captions.readers import read_caption_files
from pipeline.datasets.published import MINED_DATASETS
from pipeline.storage import assets
from pipeline.storage.tables import kept

RAW_CAPTIONS = {"msrvtt": 5000, "activitynet": 3000}
PUBLISHED_CAPTIONS = 4000
_CLUSTERS = ["clustered_action", "clustered_adverb"]


def _held_out_sample(captions: pd.Series, size: int) -> pd.DataFrame:
    """Samples captions with an odd checksum. The rules were developed only on the others."""
    odd = captions[[zlib.crc32(text.encode()) % 2 == 1 for text in captions]]
    sample = odd.sample(size, random_state=0).to_frame("caption")
    return sample.assign(clip_id=[f"c{number}" for number in range(size)])


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype="str", keep_default_na=False)


def _pairs(rows: pd.DataFrame) -> set[tuple[str, ...]]:
    return set(rows[["clip_id", *_CLUSTERS]].itertuples(index=False, name=None))


def _mine(
    sample: pd.DataFrame, scratch: Path, *options: object
) -> tuple[Cost, set[tuple[str, ...]]]:
    scratch.mkdir()
    sample.to_csv(scratch / "captions.csv", index=False)
    arguments = ["mine", scratch / "captions.csv", "--out", scratch / "ours.csv", *options]
    cost = cost_of("pipeline.cli", *arguments, store=scratch / "store")
    return cost, _pairs(_read_csv(scratch / "ours.csv"))


def _against_published(scratch: Path) -> dict[str, float]:
    root = real_data() / "published/PseudoAdverbs/datasets"
    files = [root / name / "annotations.csv" for name in MINED_DATASETS]
    published = pd.concat(map(_read_csv, files), ignore_index=True)
    published["caption"] = published["caption"].str.split().str.join(" ")
    distinct = published["caption"].drop_duplicates().sort_values()
    sample = _held_out_sample(distinct, PUBLISHED_CAPTIONS)
    truth = _pairs(sample.merge(published.drop(columns="clip_id"), on="caption"))
    _, mined = _mine(sample, scratch, *(word for file in files for word in ("--clusters", file)))
    right = len(mined & truth)
    return {"recall": 100 * right / len(truth), "precision": 100 * right / len(mined)}


def run() -> Result:
    assets.spacy_model("en_core_web_trf")  # Neither side pays for the download.
    rows: list[dict[str, object]] = []
    ratios = {}
    quality = {}
    with tempfile.TemporaryDirectory() as folder:
        for case, size in RAW_CAPTIONS.items():
            scratch = Path(folder, case)
            dataset = Dataset(captions=str(real_data() / "captions" / case), clips="")
            captions = kept(read_caption_files(dataset, case, print))["caption"]
            ours, our_pairs = _mine(_held_out_sample(captions, size), scratch)
            files = scratch / "captions.csv", scratch / "stock.csv"
            stock = cost_of("benchmarks.stock_spacy", *files, store=scratch)
            differing = {clip_id for clip_id, *_ in our_pairs ^ _pairs(_read_csv(files[1]))}
            ratios[case] = round(stock.seconds / ours.seconds, 1)
            quality[f"{case}_same_pairs"] = 100 - 100 * len(differing) / size
            for side, cost in {"stock spaCy": stock, "adverbs mine": ours}.items():
                figures = {"Captions": size, "Seconds": cost.seconds, "Peak GB": cost.peak_gb}
                rows.append({"Case": case, "Side": side, **figures})
        quality |= _against_published(Path(folder, "published"))
    return Result(rows, ratios, {name: round(figure, 2) for name, figure in quality.items()})
