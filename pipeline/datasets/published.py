"""Fetches and reads published annotations and splits, and other files laid out like them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.compute.threads import in_threads
from pipeline.datasets.cells import antonyms_in, lowercase, read_seconds, refuse_mangled
from pipeline.errors import UserError
from pipeline.storage import assets
from pipeline.storage.files import write_bytes, write_text
from pipeline.storage.schemas import ANTONYMS
from pipeline.storage.spreadsheets import read_sheet
from pipeline.video import youtube


@dataclass(frozen=True)
class PublishedSource:
    """A GitHub repository of annotations. published.sha256 lists the files that we take from it."""

    repository: str
    commit: str
    credit: str
    folders: tuple[str, ...]  # These hold its files, both in the repository and in a study.
    clone: str  # Where a local clone is, relative to the folder that `published` names.
    is_required: bool  # Whether a local clone must exist. Only some studies use the others.
    split_suffix: str = ""  # This follows "train" and "test" in the names of its files.


SOURCES = (
    PublishedSource(
        repository="hazeld/PseudoAdverbs",
        commit="f96212ccb79a1f0d543119afb0a7d1dd81df1fa0",
        credit="By Hazel Doughty and Cees Snoek",
        folders=("datasets/", "splits/"),
        clone=".",
        is_required=True,
    ),
    PublishedSource(  # Adverbs in Recipes (AIR)
        repository="dmoltisanti/air-cvpr23",
        commit="4b09522b605a7000c9d7f1defe8229615a998c17",
        credit="air/ is by Davide Moltisanti et al.",
        folders=("air/",),
        clone="../air-cvpr23",
        is_required=False,
        split_suffix="_df",
    ),
)
GITHUB_FILES = "https://raw.githubusercontent.com"
MINED_DATASETS = ("VATEX_Adverbs", "MSR-VTT_Adverbs", "ActivityNet_Adverbs")
NARRATION_WINDOW_SECONDS = 20  # HowTo100M gives the time of a narration, and no span.
_CREDITS_FILE = "README.txt"
_ROLE_FILES = {"labelled": "train", "action_only": "unlabelled", "test": "test"}
_TIMES = ["start_time", "end_time", "weak_timestamp"]
# The headings that the sources use for each column.
_HEADINGS = {
    "clip_id": ["clip_id", "seg_id"],
    "clustered_action": ["clustered_action", "clustered_verb"],
    "action": ["action", "verb_pre_mapping"],
    "adverb": ["adverb", "adverb_pre_mapping"],
    "caption": ["caption", "sentence"],
}


def _checksums() -> dict[str, str]:
    listing = Path(__file__).with_suffix(".sha256").read_text().splitlines()[1:]
    return {name: checksum for checksum, name in map(str.split, listing)}


def _source_of(name: str) -> PublishedSource:
    return next(source for source in SOURCES if name.startswith(source.folders))


def local_sources(clone: Path) -> dict[str, Path]:
    """Returns where each published file would be, if `published` names the folder `clone`."""
    return {name: clone / _source_of(name).clone / name for name in _checksums()}


def require_whole_clone(published: str) -> dict[str, Path]:
    """Returns the `local_sources` of a clone, after checking that the required ones exist."""
    files = local_sources(assets.existing(published, "published"))
    for name, file in files.items():
        source = _source_of(name)
        if source.is_required and not file.is_file():
            raise UserError(
                f"{file} is missing. Set `published` to a clone of {source.repository}."
            )
    return files


def refuse_users_files(out: Path) -> None:
    """Refuses other files in `out`, because DVC may delete anything that lies in an output."""
    ours = {*_checksums(), _CREDITS_FILE}
    for file in sorted(path for path in out.rglob("*") if not path.is_dir()):
        is_disposable = file.name.startswith(".DS_") or ".partial-" in str(file)
        if file.relative_to(out).as_posix() not in ours and not is_disposable:
            raise UserError(
                f"{file} is not one of the published files, and {out} is an output. "
                "Move your files out of it. If they are a clone, set `published` to its new place."
            )


def _download_all() -> dict[str, Path]:
    checksums = _checksums()

    def download(name: str) -> Path:
        source = _source_of(name)
        url = f"{GITHUB_FILES}/{source.repository}/{source.commit}/{name}"
        advice = "Clone hazeld/PseudoAdverbs yourself and set `published` to its folder."
        return assets.fetch(assets.Pinned(url, checksums[name]), advice, progress=False)

    files = in_threads(download, list(checksums), 4, "Fetching annotations", "files")
    return dict(zip(checksums, files, strict=True))


def fetch_published(published: str | None, out: Path) -> None:
    """Copies the files to `out`, with their credits. `published` is "github", a clone or None."""
    if published is None:
        write_text(out / _CREDITS_FILE, "No published files were asked for.\n")
        return
    files = _download_all() if published == "github" else require_whole_clone(published)
    for name, file in files.items():
        if file.is_file():
            write_bytes(out / name, file.read_bytes())
    lines = [f"{source.credit}: https://github.com/{source.repository}\n" for source in SOURCES]
    write_text(out / _CREDITS_FILE, "".join(lines))


def read_antonyms(folder: Path) -> pd.DataFrame:
    """Returns an ANTONYMS table in the file's order. A pair may be listed once or twice."""
    path = folder / ("adverbs.csv" if (folder / "adverbs.csv").exists() else "antonyms.csv")
    return ANTONYMS.of(antonyms_in(read_sheet(path, ["adverb", "antonym"])).items())


def _read_labels(path: Path, antonyms: pd.DataFrame, needs_adverbs: bool = True) -> pd.DataFrame:
    """Returns the rows of an annotation or split file, in its order and with its repeats."""
    labels = ["clustered_action", "clustered_adverb"] if needs_adverbs else ["clustered_action"]
    others = ["clustered_adverb", "youtube_id", "action", "adverb", "caption", *_TIMES]
    sheet = read_sheet(
        path, ["clip_id", *labels], [c for c in others if c not in labels], _HEADINGS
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


def _role_file(folder: Path, role: str) -> Path:
    """Returns the file under any source's name for it, or under the plain name if there is none."""
    files = [folder / f"{_ROLE_FILES[role]}{source.split_suffix}.csv" for source in SOURCES]
    return next(filter(Path.exists, reversed(files)), files[0])


def read_split(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the rows in a split's folder, each with its `role`, and the split's antonyms."""
    antonyms = read_antonyms(folder)
    parts = []
    for role in _ROLE_FILES:
        file = _role_file(folder, role)
        needs_adverbs = role != "action_only"
        if needs_adverbs or file.exists():
            parts.append(_read_labels(file, antonyms, needs_adverbs).assign(role=role))
    return pd.concat(parts, ignore_index=True), antonyms


def read_annotations(folder: Path) -> pd.DataFrame:
    """Returns the rows of annotations.csv. Without that file, it returns those of a whole split."""
    if not folder.is_dir():
        raise UserError(
            f"{folder} is a file. Name the folder with annotations.csv and adverbs.csv."
        )
    if _role_file(folder, "labelled").exists() and not (folder / "annotations.csv").exists():
        return read_split(folder)[0].drop(columns="role").dropna(subset="adverb", ignore_index=True)
    return _read_labels(folder / "annotations.csv", read_antonyms(folder))
