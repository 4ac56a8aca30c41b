"""Reads the captions or ready labels in a user's table."""

from dataclasses import replace

import pandas as pd

from pipeline.datasets.cells import antonyms_in, lowercase
from pipeline.datasets.label_table import LabelColumns
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

ADVERB_COLUMNS = LabelColumns(
    required=[("caption", "adverb")],
    optional=["action", "antonym"],
    headings={
        "caption": ["caption", "captions", "sentence", "narration", "text", "description"],
        "action": ["clustered_action", "action", "verb"],
        "adverb": ["clustered_adverb", "adverb", "manner"],
    },
)


def _normalised(cells: pd.Series) -> pd.Series:
    """Removes differences of spelling, so that "Fold." and "fold" are one action."""
    words = lowercase(cells.str.normalize("NFKC")).str.replace(r"\s+", " ", regex=True)
    return words.str.strip(" .").replace("", None)


def labels_in(sheet: Sheet, use_labels: bool) -> pd.DataFrame:
    """Returns columns of CAPTIONS. Without `use_labels`, a table with captions gives only those."""
    if "adverb" not in sheet.header or (not use_labels and "caption" in sheet.header):
        return sheet.rows[["caption"]].fillna("")
    if "action" not in sheet.header:
        raise UserError(f"{sheet.path}: the header has adverb but lacks action. Add it.")

    words = {name: _normalised(sheet.rows[name]) for name in ("action", "adverb", "antonym")}
    sheet = replace(sheet, rows=sheet.rows.assign(**words))
    action, adverb = words["action"], words["adverb"]
    needs_action = adverb.notna() | sheet.rows["caption"].isna()
    sheet.refuse(action.isna() & needs_action, "action", "a label needs. Fill it in")
    # An adverb with no antonym in the table gets its cluster and antonym from the lexicon later.
    antonym = adverb.map(antonyms_in(sheet)).astype("str")
    return sheet.rows[["caption"]].assign(
        verb=action,
        adverb_word=adverb,
        action=action,
        adverb=adverb.where(antonym.notna()),
        antonym=antonym,
    )
