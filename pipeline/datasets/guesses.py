"""Reads the verdicts in a table of a model's guesses, as `predict --out` and `search --out` write.

A guess is never a label until someone has checked it.
"""

from pathlib import Path

import pandas as pd

from pipeline.datasets.cells import NEITHER, RIGHT, VERDICT_WORDS, WRONG, as_words
from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet, has_columns

CORRECTIONS = ["correct_action", "correct_adverb"]
ANSWER_COLUMNS = ["verdict", *CORRECTIONS]  # The user fills these in.
_MODEL_SCORES = ["confidence", "score"]
# Any of these sets marks a table of guesses, so a user may delete a column that they do not need.
# A `verdict` alone is not enough, because a user's own sheet may have one for something else.
_MARKS = [
    ("verdict", "correct_adverb"),
    *((score, "correct_adverb") for score in _MODEL_SCORES),
    *((score, "verdict", "antonym") for score in _MODEL_SCORES),
]


def holds_guesses(sheet: Sheet) -> bool:
    return any(set(columns) <= set(sheet.header) for columns in _MARKS)


def is_table_of_guesses(path: Path) -> bool:
    """Like `holds_guesses`, for a file that has not been read."""
    return any(has_columns(path, columns) for columns in _MARKS)


def _column(sheet: Sheet, name: str) -> pd.Series:
    if sheet.header.count(name) > 1:
        raise UserError(f"{sheet.path} has two columns named {name}. Keep one.")
    return as_words(sheet.rows.get(name, pd.Series(index=sheet.rows.index, dtype="str")))


def refuse_unclear_verdicts(sheet: Sheet) -> None:
    """Refuses a `verdict` column that may or may not be about the adverbs beside it."""
    if "verdict" not in sheet.header:
        return
    verdicts = _column(sheet, "verdict").dropna()
    if verdicts.empty or verdicts.isin(VERDICT_WORDS).any():
        raise UserError(
            f"{sheet.path} has a verdict column, but not the other columns that `adverbs predict "
            "--out` writes. If the verdicts say whether each adverb is right, add an empty column "
            "named correct_adverb. If they are about something else, rename it note_verdict."
        )


def _verdicts(sheet: Sheet) -> pd.Series:
    """Returns RIGHT, WRONG or NEITHER for each row that has been checked."""
    words = _column(sheet, "verdict")
    verdicts = words.map(VERDICT_WORDS).astype("str")
    if "verdict" in sheet.header:
        sheet.refuse(words.notna() & verdicts.isna(), "verdict", "is not right, wrong or neither")
        place = sheet.header.index("verdict")
        if any(len(row) > place and row[place] in VERDICT_WORDS for row in sheet.rows_above):
            raise UserError(
                f"{sheet.path} has checked rows above its header, as if the header had been "
                "sorted with them. Move it back to the top."
            )
    # A model gives each of its rows a score, so rows without one were typed or pasted in.
    has_score = sheet.rows.filter(_MODEL_SCORES).notna().any(axis="columns")
    is_typed = ~has_score & has_score.any()
    is_corrected = _column(sheet, "correct_action").notna()
    is_corrected |= _column(sheet, "correct_adverb").notna()
    verdicts = verdicts.mask(verdicts.isna() & is_corrected, WRONG)
    return verdicts.mask(verdicts.isna() & is_typed, RIGHT)


def checked_labels(sheet: Sheet, antonym_of: dict[str, str]) -> pd.DataFrame:
    """Returns the `action` and `adverb` that each row's verdict gives, and why it is `dropped`."""
    verdicts = _verdicts(sheet)
    action, adverb = sheet.rows["action"], sheet.rows["adverb"]
    new_action, new_adverb = (_column(sheet, name) for name in CORRECTIONS)
    antonym = adverb.map(antonym_of).astype("str")

    is_contradicted = (verdicts == RIGHT) & new_adverb.notna() & (new_adverb != adverb)
    sheet.refuse(is_contradicted, "correct_adverb", "contradicts the verdict. Keep one")
    is_reversed = (verdicts == WRONG) & adverb.notna() & new_adverb.isna()
    sheet.refuse(
        is_reversed & new_action.notna(),
        "correct_action",
        "does not say whether the adverb is wrong too. If the adverb is right, set the verdict to "
        "right. Otherwise, fill in correct_adverb",
    )
    sheet.refuse(is_reversed & antonym.isna(), "antonym", "the verdict wrong needs. Fill it in")

    is_wrong_action = (verdicts == WRONG) & adverb.isna() & new_action.isna()
    dropped = pd.Series(index=sheet.rows.index, dtype="str").case_when(
        [
            (verdicts.isna(), "unchecked"),
            ((verdicts == NEITHER) & new_adverb.isna(), "neither"),
            (is_wrong_action, "checked_wrong"),
        ]
    )
    return pd.DataFrame(
        {
            "action": new_action.fillna(action),
            "adverb": new_adverb.fillna(adverb.mask(is_reversed, antonym)),
            "dropped": dropped.astype("str"),
        }
    )
