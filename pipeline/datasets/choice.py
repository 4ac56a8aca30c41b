"""Which tables in a folder hold labels. Beside them lie predictions, old copies and lists."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.datasets.label_table import LabelColumns
from pipeline.datasets.marks import LABEL_FILE_WORDS, side_of_file, words_in
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import TABLE_SUFFIXES
from pipeline.video.folder import files_under, is_video

Say = Callable[[str], object]  # Tells the user what was read.
FILES_LISTED = 10


def listed(files: Sequence[Path], folder: Path) -> str:
    names = ", ".join(file.relative_to(folder).as_posix() for file in files[:FILES_LISTED])
    return (
        names if len(files) <= FILES_LISTED else f"{names} and {len(files) - FILES_LISTED:,} more"
    )


def tables_among(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]


def _named(folder: Path, names: Sequence[str], setting: str) -> list[Path]:
    chosen = []
    for name in names:
        matches = [folder / name] if (folder / name).is_file() else []
        if not matches and not Path(name).is_absolute():
            matches = sorted(set(folder.glob(name)) & set(files_under(folder)))
        if not matches:
            raise UserError(f"{setting} names '{name}', which is not in {folder}. Correct it.")
        chosen += matches
    return list(dict.fromkeys(chosen))


def _in_use(tables: list[Path], files: list[Path]) -> list[Path]:
    """The topmost, and those in a folder of videos. One that lies apart is likely a backup."""
    with_videos = {parent for file in files if is_video(file) for parent in file.parents}
    top = min((len(table.parts) for table in tables), default=0)
    return [table for table in tables if len(table.parts) == top or table.parent in with_videos]


def _usual(folder: Path, files: list[Path], with_labels: list[Path], setting: str) -> list[Path]:
    """Those called labels, or those called train, validation and test, or else the only one."""
    tables = tables_among(files)
    called_labels = [table for table in tables if set(words_in(table.stem)) <= LABEL_FILE_WORDS]
    called_sides = [table for table in tables if side_of_file(Path(table.name))]
    usual = [own for own in (called_labels, called_sides) if set(own) & set(with_labels)]
    if not usual and len(with_labels) <= 1:
        return with_labels
    if len(usual) == 1:
        chosen = _in_use(usual[0], files)
        # labels.csv beside labels.xlsx may be its export, and out of date.
        places = {(table.parent, side_of_file(Path(table.name))) for table in chosen}
        if len(places) == len(chosen):
            return chosen
    example = with_labels[0].relative_to(folder).as_posix()
    raise UserError(
        f"{folder} has several tables that could be its labels: {listed(with_labels, folder)}. "
        f"Name the right ones in params.yaml, as in `{setting}: [{example}]`."
    )


def choose_sheets(
    folder: Path,
    names: Sequence[str] | None,
    labels: LabelColumns,
    setting: str,
    say: Say,
    besides: Sequence[Path] = (),
) -> list[Path]:
    """Those that `setting` names, perhaps by a pattern, or else the usual ones.

    `besides` are files that the caller reads in another way.
    """
    files = sorted(set(files_under(folder)) - set(besides))
    with_labels = list(filter(labels.are_in, tables_among(files)))
    chosen = (
        _named(folder, names, setting) if names else _usual(folder, files, with_labels, setting)
    )
    if unchosen := [table for table in with_labels if table not in chosen]:
        say(f"Not read, unless you add them to {setting}: {listed(unchosen, folder)}.")
    if unrelated := sorted(set(tables_among(files)) - {*chosen, *with_labels}):
        say(f"Not read, since they lack the columns of labels: {listed(unrelated, folder)}.")
    return chosen
