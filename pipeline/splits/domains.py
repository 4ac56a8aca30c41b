"""Task III: labels come from one domain, and the action-only and test rows from another."""

import pandas as pd

from pipeline.config.params import UnseenDomains
from pipeline.splits.sides import hold_out, shuffled_groups, with_roles
from pipeline.storage.tables import drop, kept


def split_domains(rows: pd.DataFrame, task: UnseenDomains) -> dict[str, pd.DataFrame]:
    in_source = rows["dataset"].isin(task.source)
    # Datasets drawn from YouTube share some videos.
    shares_group = rows["group"].isin(rows.loc[~in_source, "group"])
    rows = drop(rows, in_source & shares_group, "video_in_target")
    # This task has no use for the source's test rows or the target's validation rows.
    unused_side = in_source.map({True: "test", False: "validation"})
    rows = drop(rows, rows["split"] == unused_side, "marked_as_held_out")

    source = kept(rows[in_source])
    target = kept(rows[~in_source])
    test, _ = hold_out("test", target, shuffled_groups(target, task.seed), len(target) / 2)
    # Validation rows come from the source, since the task is to do without the target's labels.
    validation, _ = hold_out(
        "validation", source, shuffled_groups(source, task.seed), task.validation * len(source)
    )
    return {task.regimes[0]: with_roles(rows, test, validation, is_labelled=in_source)}
