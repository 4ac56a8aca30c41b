"""Reads what a label table says about splitting: each row's side, and the groups it is in."""

import re
from pathlib import PurePath

import pandas as pd

from pipeline.datasets.cells import lowercase
from pipeline.errors import UserError
from pipeline.storage.schemas import CAPTIONS
from pipeline.storage.spreadsheets import Sheet
from pipeline.storage.tables import records

SIDES = {
    **dict.fromkeys(["train", "training", "trainval", "unlabelled", "unlabeled"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
LABEL_FILE_WORDS = {"label", "labels", "annotation", "annotations"}
_OTHER_SPLIT_HEADINGS = ("subset", "set", "partition", "fold")
_KINDS_OF_GROUP = {
    **dict.fromkeys(["subject", "person", "participant", "actor", "performer"], "person"),
    "scene": "scene",
}


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def side_of_file(name: PurePath) -> str | None:
    """Returns the side in a name such as train.csv, test_labels.xlsx or val/labels.csv.

    A name with other words, such as balance_test.csv, has no side.
    """
    for part in (name.stem, *reversed(name.parent.parts)):
        words = [word for word in words_in(part) if word not in {*LABEL_FILE_WORDS, "set", "df"}]
        if len(words) == 1 and words[0] in SIDES:
            return SIDES[words[0]]
    return None


def _sides_in(cells: pd.Series) -> pd.Series:
    return cells.str.lower().str.replace(r"[ _]set$", "", regex=True).map(SIDES).astype("str")


def read_sides(sheet: Sheet, headings: list[str], name: PurePath) -> tuple[pd.Series, list[str]]:
    """Returns each row's side, which may be missing, and which of `headings` was read."""
    if "split" in headings:
        used = ["split"]
    else:
        # A column called `set` or `fold` may hold something else, so its cells decide.
        likely = [h for h in headings if "split" in h.split("_") or h in _OTHER_SPLIT_HEADINGS]
        used = [heading for heading in likely if _sides_in(sheet.rows[heading]).notna().any()]
    file_side = pd.Series(side_of_file(name), sheet.rows.index, dtype="str")
    if not used:
        return file_side, []
    if len(used) > 1:
        raise UserError(
            f"{sheet.path} has the columns {' and '.join(used)}. Rename the one to use to `split`."
        )
    cells = sheet.rows[used[0]]
    sides = _sides_in(cells)
    sheet.refuse(cells.notna() & sides.isna(), used[0], "is none of train, validation and test")
    return sides.fillna(file_side), used


def read_groups(sheet: Sheet, headings: list[str]) -> tuple[pd.Series, list[str]]:
    """Returns each row's list of group names, and which of `headings` were read.

    If there is a `group` column, the columns for people and scenes are not read.
    """
    kinds = {heading: re.sub(r"_?(?:id|name|number|no)$", "", heading) for heading in headings}
    prefixes = {heading: "" for heading, kind in kinds.items() if kind == "group"}
    if not prefixes:
        prefixes = {h: f"{_KINDS_OF_GROUP[k]} " for h, k in kinds.items() if k in _KINDS_OF_GROUP}
    names = pd.DataFrame(
        {
            h: prefix + lowercase(sheet.rows[h].str.normalize("NFKC"))
            for h, prefix in prefixes.items()
        }
    )
    groups = [list(filter(None, row.values())) for row in records(names)] if prefixes else None
    list_type = pd.ArrowDtype(CAPTIONS.columns["groups"])
    return pd.Series(groups, sheet.rows.index, dtype=list_type), list(prefixes)
