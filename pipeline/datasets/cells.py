"""The cells that label sheets share: ids, times and antonyms. A fault is named by its row."""

import polars as pl

from pipeline.errors import UserError
from pipeline.storage.spreadsheets import Sheet

_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"^(\d{1,3})(?:,(\d{3}\.\d+)|\.(\d{3},\d+)|\s(\d{3}(?:[.,]\d+)?))$"  # 1,200.5
_CLOCK = r"^(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$"


def refuse_mangled(sheet: Sheet, *columns: str) -> None:
    """Spreadsheets take "-a1b" for a formula, and round long numbers."""
    for column in columns:
        mangled = pl.col(column).str.contains(r"^(?:#[A-Z/0]+[?!]|#N/A|=-.*|\d([.,]\d+)?E\+\d+)$")
        sheet.refuse(
            mangled, column, "a spreadsheet has mangled. Open the original with ids as text"
        )


def read_seconds(sheet: Sheet, *columns: str) -> list[pl.Expr]:
    """Those columns as numbers, from seconds, m:ss or h:mm:ss."""

    def number(text: pl.Expr) -> pl.Expr:
        return text.str.replace(",", ".").cast(pl.Float64, strict=False)

    cells = pl.concat([sheet.rows[column] for column in columns]).drop_nulls()
    thousands = r"^[1-9]\d{0,2},\d{3}$"
    comma_is_decimal = (cells.str.contains(",") & ~cells.str.contains(thousands)).any()
    clocks = cells.filter(cells.str.contains(":"))
    # A spreadsheet takes a typed 1:30 for an hour and a half, and saves 1:30:00.
    no_seconds = clocks.str.contains(r"^\d+:\d+:00$").all()

    seconds = []
    for column in columns:
        text = pl.col(column)
        hours, minutes, rest = (number(text.str.extract(_CLOCK, part)) for part in (1, 2, 3))
        ungrouped = text.str.replace(_GROUPED, "${1}${2}${3}${4}")
        plain = number(ungrouped.str.extract(rf"^({_NUMBER}) ?s?$"))
        value = pl.coalesce(plain, 3600 * hours.fill_null(0) + 60 * minutes + rest)
        unreadable = text.is_not_null() & ~value.is_finite().fill_null(False)
        sheet.refuse(unreadable, column, "is not seconds, m:ss or h:mm:ss")
        if not comma_is_decimal:
            fault = "could be thousands or a decimal. Write it without a comma"
            sheet.refuse(text.str.contains(thousands), column, fault)
        if no_seconds:
            fault = "may be minutes and seconds that a spreadsheet took for hours. Write seconds"
            sheet.refuse(text.str.contains(":") & (value > 0), column, fault)
        seconds.append(value.alias(column))
    return seconds


def antonyms_in(sheet: Sheet) -> dict[str, str]:
    """Both ways round, in the sheet's order, from its `adverb` and `antonym` columns."""
    antonym_of: dict[str, str] = {}
    pairs = sheet.rows.select(pl.col("adverb", "antonym").str.to_lowercase(), "row").drop_nulls()
    for *words, row in pairs.unique(
        ["adverb", "antonym"], keep="first", maintain_order=True
    ).rows():
        for adverb, antonym in (words, words[::-1]):
            place = f"{sheet.path}, row {row}"
            if adverb == antonym:
                raise UserError(f"{place}: '{adverb}' is its own antonym. Correct it.")
            if antonym_of.setdefault(adverb, antonym) != antonym:
                both = f"'{antonym_of[adverb]}' and '{antonym}'"
                raise UserError(f"{place}: '{adverb}' has two antonyms, {both}. Keep one.")
    return antonym_of
