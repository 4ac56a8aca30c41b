"""Measures what a split gives away without any video: blind scores, and overlap with training."""

import numpy as np
import pandas as pd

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


def overlaps(rows: pd.DataFrame) -> dict[str, float]:
    """The percentages of test rows that share something with training. Rows need a `role`.

    With cross-validation, a test row is compared with the training rows of its own fold.
    """
    rows = rows.assign(group=groups_of(rows), fold=rows["fold"].fillna(-1) if "fold" in rows else 0)
    role = rows["role"].to_numpy(str)

    def percent_shared(columns: list[str], *roles: str) -> float:
        # A row with a missing value gets the key NaN, which matches no other.
        key = rows.groupby(["fold", *columns], sort=False).ngroup().to_numpy()
        is_shared = np.isin(key[role == "test"], key[np.isin(role, roles)])
        return 100 * int(is_shared.sum()) / len(is_shared)

    clip = [column for column in ("dataset", "clip_id") if column in rows]
    return {
        "test_rows_with_pair_in_train": percent_shared(["action", "adverb"], "labelled"),
        "test_rows_with_clip_in_train": percent_shared(clip, "labelled"),
        "test_rows_with_clip_in_unlabelled": percent_shared(clip, "action_only"),
        "test_rows_with_video_in_training": percent_shared(["group"], "labelled", "action_only"),
    }


def audit(rows: pd.DataFrame, antonyms: pd.DataFrame) -> dict[str, float]:
    """The percentages that MEANINGS explains."""
    labelled = rows[rows["role"] == "labelled"]
    test = rows[rows["role"] == "test"]
    if test.empty:
        raise UserError("test.csv has no rows, so there is nothing to audit.")
    scorer = BootstrapScorer.of(test, antonyms, resamples=0)
    accuracies = {}
    for name, metric in {"blind_macro": "over_adverbs", "blind_micro": "over_clips"}.items():
        scores = blind_scores(labelled, test, antonyms["adverb"].tolist(), metric)
        accuracies[name] = scorer.accuracy(scorer.credit(scores), metric).value
    return accuracies | overlaps(rows)
