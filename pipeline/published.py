"""The annotations and splits of Doughty and Snoek (2022), and other files laid out like them."""

import shutil
from pathlib import Path

import polars as pl

from pipeline import assets, youtube
from pipeline.errors import UserError
from pipeline.labels import antonyms_in, read_seconds, refuse_mangled
from pipeline.parallel import in_threads
from pipeline.sheets import read_sheet

ADDRESS = "https://raw.githubusercontent.com/hazeld/PseudoAdverbs/f96212ccb79a1f0d543119afb0a7d1dd81df1fa0"
MINED_DATASETS = ("VATEX_Adverbs", "MSR-VTT_Adverbs", "ActivityNet_Adverbs")
AIR_ADDRESS = "https://raw.githubusercontent.com/dmoltisanti/air-cvpr23/4b09522b605a7000c9d7f1defe8229615a998c17"
# Adverbs in Recipes (Moltisanti et al., 2023) has other headings, and "_df" in its files' names.
_HEADINGS = {
    "clip_id": ["clip_id", "seg_id"],
    "clustered_action": ["clustered_action", "clustered_verb"],
    "action": ["action", "verb_pre_mapping"],
    "adverb": ["adverb", "adverb_pre_mapping"],
    "caption": ["caption", "sentence"],
}
ROLE_FILES = {"labelled": "train.csv", "action_only": "unlabelled.csv", "test": "test.csv"}
NARRATION_WINDOW_SECONDS = 20  # HowTo100M has the time of a narration in place of a span.
_TIMES = ["start_time", "end_time", "weak_timestamp"]


def fetch_published(source: str, out: Path) -> None:
    """Copies the files from GitHub, if `source` is "github", or from a folder laid out like it."""
    listing = Path(__file__).with_suffix(".sha256").read_text().splitlines()[1:]
    checksums = {name: checksum for checksum, name in map(str.split, listing)}

    def copy(name: str) -> None:
        is_air = name.startswith("air/")
        if source == "github":
            pinned = assets.Pinned(f"{AIR_ADDRESS if is_air else ADDRESS}/{name}", checksums[name])
            advice = "Clone hazeld/PseudoAdverbs yourself and set `published` to its folder."
            file = assets.fetch(pinned, advice, progress=False)
        elif is_air:
            if not (
                file := assets.existing(source, "published") / "../air-cvpr23" / name
            ).is_file():
                return  # Only some studies need it.
        elif not (file := assets.existing(source, "published") / name).is_file():
            raise UserError(
                f"{file} is missing. Set `published` to a clone of hazeld/PseudoAdverbs."
            )
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, out / name)

    list(in_threads(copy, list(checksums), 4, "Fetching annotations", "files"))


def read_antonyms(folder: Path) -> pl.DataFrame:
    """An ANTONYMS table in the file's order. A pair may be listed one way round or both."""
    path = folder / ("adverbs.csv" if (folder / "adverbs.csv").exists() else "antonyms.csv")
    antonym_of = antonyms_in(read_sheet(path, ["adverb", "antonym"]))
    return pl.DataFrame({"adverb": list(antonym_of), "antonym": list(antonym_of.values())})


def read_labels(path: Path, antonyms: pl.DataFrame, adverbs_needed: bool = True) -> pl.DataFrame:
    """The rows of an annotation or split file, in its order and with its repeats."""
    required = ["clip_id", "clustered_action", "clustered_adverb"][: 3 if adverbs_needed else 2]
    columns = ["clustered_adverb", "youtube_id", "action", "adverb", "caption", *_TIMES]
    sheet = read_sheet(
        path, required, [name for name in columns if name not in required], _HEADINGS
    )
    refuse_mangled(sheet, "clip_id", "youtube_id")
    adverb = pl.col("clustered_adverb").str.to_lowercase()
    sheet.refuse(
        ~adverb.is_in(antonyms["adverb"].to_list()), "clustered_adverb", "has no antonym listed"
    )

    narrated = pl.col("weak_timestamp")
    return (
        sheet.rows.with_columns(read_seconds(sheet, *_TIMES))
        .select(
            "clip_id",
            "caption",
            video_id=pl.coalesce("youtube_id", "clip_id"),
            url=youtube.WATCH + pl.col("youtube_id"),
            start_seconds=pl.coalesce(
                "start_time", (narrated - NARRATION_WINDOW_SECONDS / 2).clip(0)
            ),
            end_seconds=pl.coalesce("end_time", narrated + NARRATION_WINDOW_SECONDS / 2),
            verb="action",
            adverb_word="adverb",
            action=pl.col("clustered_action").str.to_lowercase(),
            adverb=adverb,
        )
        .join(antonyms, "adverb", how="left", maintain_order="left")
    )


def _role_file(folder: Path, name: str) -> Path:
    as_in_air = folder / name.replace(".csv", "_df.csv")
    return as_in_air if as_in_air.exists() else folder / name


def read_split(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of a split's folder, each with its `role`, and the split's antonyms."""
    antonyms = read_antonyms(folder)
    parts = [
        read_labels(_role_file(folder, name), antonyms, role != "action_only").with_columns(
            role=pl.lit(role)
        )
        for role, name in ROLE_FILES.items()
        if role != "action_only" or (folder / name).exists()
    ]
    return pl.concat(parts), antonyms


def read_annotations(folder: Path) -> pl.DataFrame:
    """A dataset's rows: its annotations.csv or, as for HowTo100M, all the rows of a split."""
    if not folder.is_dir():
        raise UserError(
            f"{folder} is a file. Name the folder with annotations.csv and adverbs.csv."
        )
    if _role_file(folder, "train.csv").exists() and not (folder / "annotations.csv").exists():
        return read_split(folder)[0].drop("role").drop_nulls("adverb")
    return read_labels(folder / "annotations.csv", read_antonyms(folder))
