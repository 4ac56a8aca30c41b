"""What a label table says about splitting: each row's side, and the groups that it is in."""

import re
from pathlib import PurePath

import polars as pl

from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

SIDES = {
    **dict.fromkeys(["train", "training", "trainval", "unlabelled", "unlabeled"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
SHEET_WORDS = {"label", "labels", "annotation", "annotations"}
_OTHER_SPLIT_HEADINGS = ("subset", "set", "partition", "fold")
_KINDS_OF_GROUP = {
    **dict.fromkeys(["subject", "person", "participant", "actor", "performer"], "person"),
    "scene": "scene",
}


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def side_of_file(name: PurePath) -> str | None:
    """From train.csv, test_labels.xlsx or val/labels.csv. balance_test.csv has none."""
    for part in (name.stem, *reversed(name.parent.parts)):
        words = [word for word in words_in(part) if word not in {*SHEET_WORDS, "set", "df"}]
        if len(words) == 1 and words[0] in SIDES:
            return SIDES[words[0]]
    return None


def read_sides(sheet: Sheet, headings: list[str], name: PurePath) -> tuple[pl.Expr, list[str]]:
    """Each row's side or null, and the heading that was read."""

    def side(heading: str) -> pl.Expr:
        cell = pl.col(heading).str.to_lowercase().str.replace(r"[ _]set$", "")
        return cell.replace_strict(SIDES, default=None, return_dtype=pl.String)

    def holds_sides(heading: str) -> bool:
        """A column called `set` or `fold` may as well count something."""
        return sheet.rows.select(side(heading).is_not_null().any()).item()

    of_file = pl.lit(side_of_file(name), pl.String)
    found = [h for h in headings if "split" in h.split("_") or h in _OTHER_SPLIT_HEADINGS]
    found = ["split"] if "split" in headings else list(filter(holds_sides, found))
    if not found:
        return of_file, []
    if len(found) > 1:
        raise UserError(f"{sheet.path} has {' and '.join(found)}. Head the one to use `split`.")
    unknown = pl.col(found[0]).is_not_null() & side(found[0]).is_null()
    sheet.refuse(unknown, found[0], "is none of train, validation and test")
    return pl.coalesce(side(found[0]), of_file), found


def read_groups(headings: list[str]) -> tuple[pl.Expr, list[str]]:
    """Each row's list of names, and the headings that were read. `group` replaces the others."""
    kinds = {heading: re.sub(r"_?(?:id|name|number|no)$", "", heading) for heading in headings}
    prefixes = {heading: "" for heading, kind in kinds.items() if kind == "group"}
    if not prefixes:
        prefixes = {h: f"{_KINDS_OF_GROUP[k]} " for h, k in kinds.items() if k in _KINDS_OF_GROUP}
    names = [
        prefix + pl.col(heading).str.normalize("NFKC").str.to_lowercase()
        for heading, prefix in prefixes.items()
    ]
    groups = pl.concat_list(names).list.drop_nulls() if names else pl.lit(None, pl.List(pl.String))
    return groups, list(prefixes)
