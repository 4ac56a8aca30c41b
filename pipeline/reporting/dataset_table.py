"""Table 1: what each dataset holds."""

import polars as pl

from pipeline.reporting import quoted
from pipeline.reporting.export import ReportTable
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import kept, labelled

_ACCURACY = "Label accuracy (%)"
_QUOTED_COLUMNS = ("Adverbs", "Actions", "Pairs", "Rows", "Seconds", _ACCURACY)


def _wilson_interval(right: int, checked: int, z: float = 1.96) -> tuple[float, float]:
    """At 95%, in percent."""
    middle = right + z**2 / 2
    reach = z * (right * (checked - right) / checked + z**2 / 4) ** 0.5
    return 100 * (middle - reach) / (checked + z**2), 100 * (middle + reach) / (checked + z**2)


def dataset_table(
    annotations: pl.DataFrame,
    feature_status: pl.DataFrame,
    verdicts: pl.DataFrame,
    published: dict[str, str],
) -> ReportTable:
    """`published` has the authors' name for each dataset that is theirs."""
    cells = []
    for (name,), all_rows in kept(annotations).group_by("dataset", maintain_order=True):
        rows, clips = labelled(all_rows), all_rows.select(CLIP_KEY).n_unique()
        ours = {
            "Adverbs": rows["adverb"].n_unique(),
            "Actions": rows["action"].n_unique(),
            "Pairs": rows.select("action", "adverb").n_unique(),
            "Rows": rows.height,
            "Seconds": rows.select((pl.col("end_seconds") - pl.col("start_seconds")).mean()).item(),
            "Clips": clips,
            "Obtained (%)": 100 * kept(feature_status).filter(dataset=name).height / clips,
        }
        if all_rows.height > rows.height:
            ours["Action-only rows"] = all_rows.height - rows.height
        if checked := kept(verdicts).filter(dataset=name)["is_right"].to_list():
            ours |= {"Checked": len(checked), _ACCURACY: 100 * sum(checked) / len(checked)}
        figures = quoted.DATASETS.get(published.get(name, ""), ())
        theirs = dict(zip(_QUOTED_COLUMNS, figures, strict=False))
        for column in ours | theirs:
            value, paper = ours.get(column), theirs.get(column)
            text = "" if value is None else f"{round(value, 1):,}"
            if column == _ACCURACY and checked:
                text += " ({:.1f} to {:.1f})".format(*_wilson_interval(sum(checked), len(checked)))
            text += "" if paper is None else f" [paper: {paper:,}]"
            cells.append((name, column, text.strip(), value, paper))
    schema = dict.fromkeys(["row", "column", "text"], pl.String)
    table = pl.DataFrame(cells, {**schema, "value": pl.Float64, "quoted": pl.Float64}, orient="row")
    note = "A row is one clip, action and adverb; the paper counts rows as clips."
    if kept(verdicts).height:
        note += (
            " Label accuracy is that of the checked rows before correction, with a 95% interval."
        )
    return ReportTable("table1_datasets", "Table 1: datasets", note, table)
