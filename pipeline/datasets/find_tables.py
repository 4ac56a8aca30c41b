"""Chooses the tables in a folder that hold its labels, and not predictions, copies or lists."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pipeline.datasets.guesses import is_table_of_guesses
from pipeline.datasets.label_table import LabelColumns
from pipeline.datasets.sides_and_groups import LABEL_FILE_WORDS, side_of_file, words_in
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import TABLE_SUFFIXES
from pipeline.video.folder import files_under, is_video

Log = Callable[[str], object]  # It tells the user what was read.
MAX_FILES_LISTED = 10
ROUNDS_DIR = "rounds"


def listed(files: Sequence[Path], folder: Path) -> str:
    """Names the first few files, relative to `folder`, for a message."""
    names = ", ".join(file.relative_to(folder).as_posix() for file in files[:MAX_FILES_LISTED])
    remaining = len(files) - MAX_FILES_LISTED
    return f"{names} and {remaining:,} more" if remaining > 0 else names


def tables_among(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]


def rounds_in(folder: Path) -> list[Path]:
    """The tables of guesses that a user has saved for checking. The params need not name them."""
    return list(filter(is_table_of_guesses, tables_among(files_under(folder / ROUNDS_DIR))))


def _named_tables(folder: Path, names: Sequence[str], setting: str) -> list[Path]:
    chosen = []
    for name in names:
        matches = [folder / name] if (folder / name).is_file() else []
        if not matches and not Path(name).is_absolute():
            matches = sorted(set(folder.glob(name)) & set(files_under(folder)))
        if not matches:
            raise UserError(f"{setting} names '{name}', which is not in {folder}. Correct it.")
        chosen += matches
    return list(dict.fromkeys(chosen))


def _without_backups(tables: list[Path], files: list[Path]) -> list[Path]:
    """Keeps the topmost tables, and those in a folder with videos. Others are likely backups."""
    with_videos = {parent for file in files if is_video(file) for parent in file.parents}
    top = min((len(table.parts) for table in tables), default=0)
    return [table for table in tables if len(table.parts) == top or table.parent in with_videos]


def _default_tables(
    folder: Path, files: list[Path], with_labels: list[Path], setting: str
) -> list[Path]:
    """Returns the tables called labels, or those called train and test, or else the only one."""
    tables = tables_among(files)
    called_labels = [table for table in tables if set(words_in(table.stem)) <= LABEL_FILE_WORDS]
    called_sides = [table for table in tables if side_of_file(Path(table.name))]
    options = [group for group in (called_labels, called_sides) if set(group) & set(with_labels)]
    if not options and len(with_labels) <= 1:
        return with_labels
    if len(options) == 1:
        chosen = _without_backups(options[0], files)
        # A labels.csv beside a labels.xlsx may be an old export of it, so the user must choose.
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
    log: Log,
    excluded: Iterable[Path] = (),
) -> list[Path]:
    """Returns the tables that match `names`, or the default ones if there are no names.

    `setting` is the param that holds the names. `excluded` are files that the caller reads itself.
    It also reads the rounds.
    """
    files = sorted(set(files_under(folder)) - {*excluded, *rounds_in(folder)})
    with_labels = list(filter(labels.are_in, tables_among(files)))
    if names:
        chosen = _named_tables(folder, names, setting)
    else:
        chosen = _default_tables(folder, files, with_labels, setting)
    if unchosen := [table for table in with_labels if table not in chosen]:
        log(f"Not read, unless you add them to {setting}: {listed(unchosen, folder)}.")
    if unrelated := sorted(set(tables_among(files)) - {*chosen, *with_labels}):
        log(f"Not read, since they lack the columns of labels: {listed(unrelated, folder)}.")
    return chosen
