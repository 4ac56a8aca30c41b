"""Reads the captions or ready labels in a user's table."""

from dataclasses import replace

import pandas as pd

from pipeline.datasets.cells import antonyms_in, as_words
from pipeline.datasets.guesses import (
    checked_labels,
    holds_guesses,
    refuse_unclear_verdicts,
)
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


def labels_in(sheet: Sheet, use_labels: bool) -> pd.DataFrame:
    """Returns columns of CAPTIONS. Without `use_labels`, a table with captions gives only those."""
    if "adverb" not in sheet.header or (not use_labels and "caption" in sheet.header):
        return sheet.rows[["caption"]].fillna("")
    if "action" not in sheet.header:
        raise UserError(f"{sheet.path}: the header has adverb but lacks action. Add it.")

    words = {name: as_words(sheet.rows[name]) for name in ("action", "adverb", "antonym")}
    sheet = replace(sheet, rows=sheet.rows.assign(**words))
    needs_action = words["adverb"].notna() | sheet.rows["caption"].isna()
    sheet.refuse(words["action"].isna() & needs_action, "action", "a label needs. Fill it in")
    antonym_of = antonyms_in(sheet)
    if holds_guesses(sheet):
        labels = checked_labels(sheet, antonym_of)
    else:
        refuse_unclear_verdicts(sheet)
        labels = sheet.rows[["action", "adverb"]].assign(dropped=None)
    # An adverb with no antonym in the table gets its cluster and antonym from the lexicon later.
    antonym = labels["adverb"].map(antonym_of).astype("str")
    return labels.assign(
        caption=sheet.rows["caption"],
        verb=labels["action"],
        adverb_word=labels["adverb"],
        adverb=labels["adverb"].where(antonym.notna()),
        antonym=antonym,
    )
