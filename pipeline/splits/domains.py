"""Task III: labels come from one domain, and the action-only and test rows from another."""

import polars as pl

from pipeline.params import UnseenDomains
from pipeline.splits.videos import deal, role, shuffled_videos
from pipeline.tables import drop, kept


def split_domains(rows: pl.DataFrame, task: UnseenDomains) -> dict[str, pl.DataFrame]:
    in_source = pl.col("dataset").is_in(task.source)
    # Datasets drawn from YouTube share some videos.
    rows = drop(rows, in_source & (~in_source).any().over("video_id"), "video_in_target")
    source, target = kept(rows).filter(in_source), rows.filter(~in_source)
    is_test, _ = deal(shuffled_videos(target, task.seed), target.height / 2)
    # Validation rows come from the source, since the task is to do without the target's labels.
    is_validation, _ = deal(shuffled_videos(source, task.seed), task.validation * source.height)
    roles = role("action_only", test=is_test, validation=is_validation, labelled=in_source)
    return {task.regimes[0]: rows.with_columns(roles)}
