"""Table 1: what each dataset holds."""

import pandas as pd

from pipeline.reporting import quoted
from pipeline.reporting.export import TEXT_COLUMNS, ReportTable
from pipeline.storage.tables import kept, labelled

_ACCURACY = "Label accuracy (%)"
_QUOTED_COLUMNS = ("Adverbs", "Actions", "Pairs", "Rows", "Seconds", _ACCURACY)


def _wilson_interval(right: int, checked: int, z: float = 1.96) -> tuple[float, float]:
    """The 95% interval of a proportion, in percent."""
    middle = right + z**2 / 2
    margin = z * (right * (checked - right) / checked + z**2 / 4) ** 0.5
    return 100 * (middle - margin) / (checked + z**2), 100 * (middle + margin) / (checked + z**2)


def _statistics(all_rows: pd.DataFrame, clips_obtained: int) -> dict[str, float | None]:
    rows = labelled(all_rows)
    clips = all_rows["clip_id"].nunique()
    seconds = (rows["end_seconds"] - rows["start_seconds"]).mean()
    statistics = {
        "Adverbs": rows["adverb"].nunique(),
        "Actions": rows["action"].nunique(),
        "Pairs": len(rows.drop_duplicates(["action", "adverb"])),
        "Rows": len(rows),
        "Seconds": None if pd.isna(seconds) else float(seconds),
        "Clips": clips,
        "Obtained (%)": 100 * clips_obtained / clips,
    }
    if len(all_rows) > len(rows):
        statistics["Action-only rows"] = len(all_rows) - len(rows)
    return statistics


def dataset_table(
    annotations: pd.DataFrame,
    feature_status: pd.DataFrame,
    verdicts: pd.DataFrame,
    published: dict[str, str],
) -> ReportTable:
    """`published` has the authors' name for each dataset that is theirs."""
    verdicts = kept(verdicts)
    cells = []
    for name, rows in kept(annotations).groupby("dataset", sort=False):
        ours = _statistics(rows, int((kept(feature_status)["dataset"] == name).sum()))
        checked = verdicts.loc[verdicts["dataset"] == name, "is_right"].tolist()
        if checked:
            ours |= {"Checked": len(checked), _ACCURACY: 100 * sum(checked) / len(checked)}
        figures = quoted.DATASETS.get(published.get(name, ""), ())
        theirs = dict(zip(_QUOTED_COLUMNS, figures, strict=False))
        for column in ours | theirs:
            value = ours.get(column)
            text = "" if value is None else f"{round(value, 1):,}"
            low = high = None
            if column == _ACCURACY and checked:
                low, high = _wilson_interval(sum(checked), len(checked))
                text += f" ({low:.1f} to {high:.1f})"
            if column in theirs:
                text += f" [paper: {theirs[column]:,}]"
            cells.append((name, column, text.strip(), value, theirs.get(column), low, high))
    table = pd.DataFrame(cells, columns=[*TEXT_COLUMNS, "value", "quoted", "low", "high"])
    note = "A row is one clip, action and adverb; the paper counts rows as clips."
    if len(verdicts):
        note += (
            " Label accuracy is that of the checked rows before correction, with a 95% interval."
        )
    return ReportTable("table1_datasets", "Table 1: datasets", note, table)
