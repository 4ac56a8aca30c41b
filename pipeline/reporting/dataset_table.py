"""Table 1: what each dataset holds."""

import polars as pl

from pipeline.reporting import quoted
from pipeline.reporting.export import Exhibit
from pipeline.tables import CLIP_KEY, kept

_QUOTED_COLUMNS = ("Adverbs", "Actions", "Pairs", "Rows", "Seconds", "Label accuracy (%)")


def dataset_table(
    annotations: pl.DataFrame, feature_status: pl.DataFrame, published: dict[str, str]
) -> Exhibit:
    """`published` has the authors' name for each dataset that is theirs."""
    cells = []
    for (name,), rows in kept(annotations).group_by("dataset", maintain_order=True):
        clips = rows.select(CLIP_KEY).n_unique()
        ours = {
            "Adverbs": rows["adverb"].n_unique(),
            "Actions": rows["action"].n_unique(),
            "Pairs": rows.select("action", "adverb").n_unique(),
            "Rows": rows.height,
            "Seconds": rows.select((pl.col("end_seconds") - pl.col("start_seconds")).mean()).item(),
            "Clips": clips,
            "Obtained (%)": 100 * kept(feature_status).filter(dataset=name).height / clips,
        }
        figures = quoted.DATASETS.get(published.get(name, ""), ())
        theirs = dict(zip(_QUOTED_COLUMNS, figures, strict=False))
        for column in ours | theirs:
            value, paper = ours.get(column), theirs.get(column)
            text = "" if value is None else f"{round(value, 1):,}"
            text += "" if paper is None else f" [paper: {paper:,}]"
            cells.append((name, column, text.strip(), value, paper))
    schema = dict.fromkeys(["row", "column", "text"], pl.String)
    table = pl.DataFrame(cells, {**schema, "value": pl.Float64, "quoted": pl.Float64}, orient="row")
    note = "A row is one clip, action and adverb; the paper counts rows as clips."
    return Exhibit("table1_datasets", "Table 1: datasets", note, table)
