"""The annotations and splits of Doughty and Snoek (2022), and other files laid out like them."""

from pathlib import Path

import pandas as pd

from pipeline.compute.threads import in_threads
from pipeline.datasets.cells import antonyms_in, lowercase, read_seconds, refuse_mangled
from pipeline.errors import UserError
from pipeline.storage import assets
from pipeline.storage.files import write_bytes
from pipeline.storage.schemas import ANTONYMS
from pipeline.storage.spreadsheets import read_sheet
from pipeline.video import youtube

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
CREDITS_FILE = "README.txt"
ROLE_FILES = {"labelled": "train.csv", "action_only": "unlabelled.csv", "test": "test.csv"}
NARRATION_WINDOW_SECONDS = 20  # HowTo100M has the time of a narration in place of a span.
_TIMES = ["start_time", "end_time", "weak_timestamp"]


def _checksums() -> dict[str, str]:
    listing = Path(__file__).with_suffix(".sha256").read_text().splitlines()[1:]
    return {name: checksum for checksum, name in map(str.split, listing)}


def local_sources(clone: Path) -> dict[str, Path]:
    """Where each file would be. Those of Adverbs in Recipes are in a clone beside this one."""
    return {
        name: (clone / "../air-cvpr23" if name.startswith("air/") else clone) / name
        for name in _checksums()
    }


def require_whole_clone(source: str) -> None:
    for name, file in local_sources(assets.existing(source, "published")).items():
        if not (file.is_file() or name.startswith("air/")):  # Only some studies need those.
            raise UserError(
                f"{file} is missing. Set `published` to a clone of hazeld/PseudoAdverbs."
            )


def refuse_users_files(out: Path) -> None:
    """DVC takes over all that lies in an output, and may delete it at a checkout."""
    ours = {*_checksums(), CREDITS_FILE}
    for file in sorted(path for path in out.rglob("*") if not path.is_dir()):
        if (
            file.relative_to(out).as_posix() not in ours
            and not file.name.startswith(".DS_")
            and ".partial-" not in str(file)
        ):
            raise UserError(
                f"{file} is not one of the published files, and {out} is an output. "
                "Move your files out of it. If they are a clone, set `published` to its new place."
            )


def fetch_published(source: str, out: Path) -> None:
    """Copies the files from GitHub, if `source` is "github", or from a folder laid out like it."""
    checksums = _checksums()

    def download(name: str) -> Path:
        address = AIR_ADDRESS if name.startswith("air/") else ADDRESS
        advice = "Clone hazeld/PseudoAdverbs yourself and set `published` to its folder."
        return assets.fetch(assets.Pinned(f"{address}/{name}", checksums[name]), advice, False)

    if source == "github":
        fetched = in_threads(download, list(checksums), 4, "Fetching annotations", "files")
        files = dict(zip(checksums, fetched, strict=True))
    else:
        require_whole_clone(source)
        files = local_sources(assets.existing(source, "published"))
    for name, file in files.items():
        if file.is_file():
            write_bytes(out / name, file.read_bytes())


def read_antonyms(folder: Path) -> pd.DataFrame:
    """An ANTONYMS table in the file's order. A pair may be listed one way round or both."""
    path = folder / ("adverbs.csv" if (folder / "adverbs.csv").exists() else "antonyms.csv")
    return ANTONYMS.of(antonyms_in(read_sheet(path, ["adverb", "antonym"])).items())


def read_labels(path: Path, antonyms: pd.DataFrame, adverbs_needed: bool = True) -> pd.DataFrame:
    """The rows of an annotation or split file, in its order and with its repeats."""
    required = ["clip_id", "clustered_action", "clustered_adverb"][: 3 if adverbs_needed else 2]
    columns = ["clustered_adverb", "youtube_id", "action", "adverb", "caption", *_TIMES]
    sheet = read_sheet(
        path, required, [name for name in columns if name not in required], _HEADINGS
    )
    refuse_mangled(sheet, "clip_id", "youtube_id")
    rows = sheet.rows
    adverb = lowercase(rows["clustered_adverb"])
    antonym = adverb.map(antonyms.set_index("adverb")["antonym"]).astype("str")
    sheet.refuse(adverb.notna() & antonym.isna(), "clustered_adverb", "has no antonym listed")

    start, end, narrated_at = read_seconds(sheet, *_TIMES)
    return rows[["clip_id", "caption"]].assign(
        video_id=rows["youtube_id"].fillna(rows["clip_id"]),
        url=youtube.WATCH + rows["youtube_id"],
        start_seconds=start.fillna((narrated_at - NARRATION_WINDOW_SECONDS / 2).clip(lower=0)),
        end_seconds=end.fillna(narrated_at + NARRATION_WINDOW_SECONDS / 2),
        verb=rows["action"],
        adverb_word=rows["adverb"],
        action=lowercase(rows["clustered_action"]),
        adverb=adverb,
        antonym=antonym,
    )


def _role_file(folder: Path, name: str) -> Path:
    as_in_air = folder / name.replace(".csv", "_df.csv")
    return as_in_air if as_in_air.exists() else folder / name


def read_split(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of a split's folder, each with its `role`, and the split's antonyms."""
    antonyms = read_antonyms(folder)
    parts = [
        read_labels(_role_file(folder, name), antonyms, role != "action_only").assign(role=role)
        for role, name in ROLE_FILES.items()
        if role != "action_only" or (folder / name).exists()
    ]
    return pd.concat(parts, ignore_index=True), antonyms


def read_annotations(folder: Path) -> pd.DataFrame:
    """A dataset's rows: its annotations.csv or, as for HowTo100M, all the rows of a split."""
    if not folder.is_dir():
        raise UserError(
            f"{folder} is a file. Name the folder with annotations.csv and adverbs.csv."
        )
    if _role_file(folder, "train.csv").exists() and not (folder / "annotations.csv").exists():
        return read_split(folder)[0].drop(columns="role").dropna(subset="adverb", ignore_index=True)
    return read_labels(folder / "annotations.csv", read_antonyms(folder))
