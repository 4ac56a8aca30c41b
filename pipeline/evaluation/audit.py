"""What a split gives away before any video is watched."""

import polars as pl

from pipeline.errors import UserError
from pipeline.evaluation.blind import blind_scores
from pipeline.evaluation.bootstrap import BootstrapScorer, groups_of

MEANINGS = {
    "blind_macro": "Video-blind accuracy, over adverbs",
    "blind_micro": "Video-blind accuracy, over clips",
    "test_rows_with_pair_in_train": "Test rows whose action and adverb are labelled together",
    "test_rows_with_clip_in_train": "Test rows whose clip is in the labelled set",
    "test_rows_with_clip_in_unlabelled": "Test rows whose clip is in the action-only set",
    "test_rows_with_video_in_training": "Test rows whose source video is in either set",
}


def overlaps(rows: pl.DataFrame) -> dict[str, float]:
    """Percentages of the test rows, for rows with a `role` each."""
    rows = rows.with_columns(group=groups_of(rows))
    test = rows.filter(role="test")

    def share(columns: list[str], *roles: str) -> float:
        training = rows.filter(pl.col("role").is_in(roles))
        return 100 * test.join(training, columns, how="semi").height / test.height

    clip = [column for column in ("dataset", "clip_id") if column in rows]
    return {
        "test_rows_with_pair_in_train": share(["action", "adverb"], "labelled"),
        "test_rows_with_clip_in_train": share(clip, "labelled"),
        "test_rows_with_clip_in_unlabelled": share(clip, "action_only"),
        "test_rows_with_video_in_training": share(["group"], "labelled", "action_only"),
    }


def audit(rows: pl.DataFrame, antonyms: pl.DataFrame) -> dict[str, float]:
    labelled, test = rows.filter(role="labelled"), rows.filter(role="test")
    if test.is_empty():
        raise UserError("test.csv has no rows, so there is nothing to audit.")
    judge, adverbs = BootstrapScorer.of(test, antonyms, resamples=0), antonyms["adverb"].to_list()

    def blind(metric: str) -> float:
        credit = judge.credit(blind_scores(labelled, test, adverbs, metric))
        return judge.accuracy(credit, metric).value

    return {"blind_macro": blind("over_adverbs"), "blind_micro": blind("over_clips")} | overlaps(
        rows
    )
