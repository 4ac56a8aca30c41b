"""Helpers for comparing tables in tests."""

import pandas as pd

from pipeline.storage.tables import records


def tuples(frame, *columns):
    """Returns the rows of those columns, or of all, as tuples with None for missing values."""
    return [tuple(row.values()) for row in records(frame[list(columns)] if columns else frame)]


def values(frame, column):
    return [value for (value,) in tuples(frame, column)]


def read_csv(path):
    """Reads every cell as text, so that words such as null stay words."""
    return pd.read_csv(path, dtype="str", keep_default_na=False)
