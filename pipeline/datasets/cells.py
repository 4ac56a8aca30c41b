"""Reads the kinds of cell that all label tables share: ids, words, verdicts, times and antonyms."""

import math
import re

import pandas as pd

from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

RIGHT, WRONG, NEITHER = "right", "wrong", "neither"
VERDICT_WORDS = {
    **dict.fromkeys([RIGHT, "correct", "yes", "y", "ok", "true", "1"], RIGHT),
    **dict.fromkeys([WRONG, "incorrect", "no", "n", "false", "0"], WRONG),
    **dict.fromkeys([NEITHER, "none", "n/a"], NEITHER),
}
_MANGLED_ID = r"#[A-Z/0]+[?!]|#N/A|=-.*|\d(?:[.,]\d+)?E\+\d+"
_SECONDS = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?) ?s?", re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
# Matches 1,200.5 and 1.200,5 and 1 200.
_WITH_THOUSANDS = re.compile(r"^(\d{1,3})(?:,(\d{3}\.\d+)|\.(\d{3},\d+)|\s(\d{3}(?:[.,]\d+)?))$")
_THOUSANDS_OR_DECIMAL = r"[1-9]\d{0,2},\d{3}"


def lowercase(cells: pd.Series) -> pd.Series:
    """Lowers text as Python does. `Series.str.lower` misspells a Greek word's final sigma."""
    return cells.map(str.lower, na_action="ignore").astype("str")


def as_words(cells: pd.Series) -> pd.Series:
    """Removes differences of spelling, so that "Fold." and "fold" are one action."""
    words = lowercase(cells.str.normalize("NFKC")).str.replace(r"\s+", " ", regex=True)
    return words.str.strip(" .").replace("", None)


def refuse_mangled(sheet: Sheet, *columns: str) -> None:
    """Refuses ids that a spreadsheet has read as a formula ("-a1b") or rounded as a number."""
    for column in columns:
        sheet.refuse(
            sheet.rows[column].str.fullmatch(_MANGLED_ID),
            column,
            "a spreadsheet has mangled. Open the original with ids as text",
        )


def _parse_seconds(text: str) -> float:
    """Returns NaN if the text is not a time."""
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    number = _SECONDS.fullmatch(text) or _SECONDS.fullmatch(_WITH_THOUSANDS.sub(r"\1\2\3\4", text))
    return float(number[1].replace(",", ".")) if number else math.nan


def read_seconds(sheet: Sheet, *columns: str) -> list[pd.Series]:
    """Returns each column in seconds. A cell may hold seconds, m:ss or h:mm:ss."""
    cells = pd.concat([sheet.rows[column] for column in columns]).dropna().drop_duplicates()
    seconds_of = {cell: _parse_seconds(cell) for cell in cells.tolist()}
    may_be_thousands = cells.str.fullmatch(rf"{_THOUSANDS_OR_DECIMAL}(?:\.\d+)?")
    comma_is_decimal = (cells.str.contains(",") & ~may_be_thousands).any()
    # A spreadsheet reads a typed 1:30 as an hour and a half, and saves it as 1:30:00.
    clocks_lack_seconds = cells[cells.str.contains(":")].str.fullmatch(r"\d+:\d+:00").all()

    times = []
    for column in columns:
        text = sheet.rows[column]
        seconds = text.map(seconds_of).astype(float)
        is_finite = seconds.abs() < math.inf
        sheet.refuse(text.notna() & ~is_finite, column, "is not seconds, m:ss or h:mm:ss")
        if not comma_is_decimal:
            fault = "could be thousands or a decimal. Write it without a comma"
            sheet.refuse(text.str.fullmatch(_THOUSANDS_OR_DECIMAL), column, fault)
        if clocks_lack_seconds:
            fault = "may be minutes and seconds that a spreadsheet took for hours. Write seconds"
            sheet.refuse(text.str.contains(":") & (seconds > 0), column, fault)
        times.append(seconds)
    return times


def antonyms_in(sheet: Sheet) -> dict[str, str]:
    """Maps `adverb` to `antonym` and the reverse, in the order of the sheet's rows."""
    antonym_of: dict[str, str] = {}
    pairs = sheet.rows[["adverb", "antonym", "row"]].dropna().drop_duplicates(["adverb", "antonym"])
    for first, second, row in pairs.itertuples(index=False):
        pair = first.lower(), second.lower()
        place = f"{sheet.path}, row {row}"
        for adverb, antonym in (pair, pair[::-1]):
            if adverb == antonym:
                raise UserError(f"{place}: '{adverb}' is its own antonym. Correct it.")
            if antonym_of.setdefault(adverb, antonym) != antonym:
                both = f"'{antonym_of[adverb]}' and '{antonym}'"
                raise UserError(f"{place}: '{adverb}' has two antonyms, {both}. Keep one.")
    return antonym_of
