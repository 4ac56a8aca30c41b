"""The captions or ready labels in a user's table."""

from dataclasses import replace

import polars as pl

from pipeline.datasets.cells import antonyms_in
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


def labels_in(sheet: Sheet, use_labels: bool) -> pl.DataFrame:
    """Columns of CAPTIONS. Without `use_labels`, captions are mined even where there are labels."""
    if "adverb" not in sheet.header or (not use_labels and "caption" in sheet.header):
        return sheet.rows.select(pl.col("caption").fill_null(""))
    if "action" not in sheet.header:
        raise UserError(f"{sheet.path}: the header has adverb but lacks action. Add it.")

    sheet = replace(sheet, rows=sheet.rows.with_columns(_tidied("action", "adverb", "antonym")))
    action, adverb = pl.col("action"), pl.col("adverb")
    needs_action = adverb.is_not_null() | pl.col("caption").is_null()
    sheet.refuse(action.is_null() & needs_action, "action", "a label needs. Fill it in")
    # The lexicon supplies the antonyms that the table does not.
    antonym = adverb.replace_strict(antonyms_in(sheet), default=None, return_dtype=pl.String)
    return sheet.rows.select(
        "caption",
        verb=action,
        adverb_word=adverb,
        action=action,
        adverb=pl.when(antonym.is_not_null()).then(adverb),
        antonym=antonym,
    )


def _tidied(*columns: str) -> pl.Expr:
    """So that "Fold." is no second action beside "fold"."""
    words = pl.col(columns).str.normalize("NFKC").str.to_lowercase()
    return words.str.replace_all(r"\s+", " ").str.strip_chars(" .").replace("", None)
