"""One run's answer for each test row, with a number that says how sure it was."""

import pandas as pd
import torch

from pipeline.evaluation.bootstrap import groups_of
from pipeline.inference.calibration import calibrate_pair, calibrated
from pipeline.learning.models.descriptions import SavedDescription
from pipeline.reporting.results import TaskResults
from pipeline.storage.schemas import CLIP_KEY

ROW_KEY = [*CLIP_KEY, "action", "adverb"]
_CALIBRATED = "Confidence is the probability that the prediction is right, calibrated on {}."
_MARGIN = (
    "This method is not calibrated, so it has a margin in place of a confidence: the score of the "
    "predicted adverb minus that of its antonym. A margin is not a probability."
)


def _saved_confidence(rows: pd.DataFrame, saved: SavedDescription) -> pd.Series:
    """What `adverbs predict` says of these rows."""
    pair_of = {adverb: index for index, pair in enumerate(saved.pairs) for adverb in pair}
    pairs = rows["adverb"].map(pair_of).tolist()
    slopes = [saved.slopes[pair] for pair in pairs]
    trusts = saved.trusts and [saved.trusts[pair] for pair in pairs]
    log_odds = calibrated(torch.tensor(rows["margin"].to_numpy()), slopes, trusts)
    return pd.Series(log_odds.sigmoid().numpy(), rows.index, float)


def _confidence_by_fold(rows: pd.DataFrame) -> pd.Series:
    """Calibrates each fold on the others, so that no row's label affects its own confidence."""
    is_first = rows["adverb"] < rows["antonym"]
    pair = rows["adverb"].where(is_first, rows["antonym"])
    signs = torch.tensor(2.0 * is_first.to_numpy() - 1).float()
    margins = signs * torch.tensor((rows["adverb_score"] - rows["antonym_score"]).to_numpy())
    groups = torch.tensor(groups_of(rows).factorize(sort=True)[0])
    folds = torch.tensor(rows["fold"].to_numpy(int))
    confidence = torch.empty(len(rows))
    for name in pair.unique():
        in_pair = torch.tensor((pair == name).to_numpy())
        typical_margin = float(margins[in_pair].square().mean().sqrt().clamp(min=1e-6))
        for fold in folds[in_pair].unique():
            tested, others = in_pair & (folds == fold), in_pair & (folds != fold)
            rarer = min(len(groups[others & (signs == sign)].unique()) for sign in (1, -1))
            slope, trust = calibrate_pair(
                margins[others], signs[others], groups[others], typical_margin, rarer
            )
            confidence[tested] = calibrated(margins[tested].abs(), [slope], [trust]).sigmoid()
    return pd.Series(confidence.numpy(), rows.index, float)


def answers_of(task: TaskResults, regime: str, method: str) -> tuple[pd.DataFrame, str]:
    """The first seed's answers, and a sentence that explains their `confidence` or `margin`.

    A row's `verdict` is right, wrong, or else a tie, which for an outside table is "no answer".
    """
    rows = task.test_predictions(regime, method)
    is_outside = method in task.outside
    verdict = (rows["predicted"] == rows["adverb"]).map({True: "right", False: "wrong"})
    rows["verdict"] = verdict.mask(rows["predicted"].isna(), "no answer" if is_outside else "tie")
    rows["margin"] = (rows["adverb_score"] - rows["antonym_score"]).abs()
    if is_outside:
        rows["margin"] = float("nan")
        meaning = "This table gives no confidences."
        if rows["confidence"].notna().any():
            meaning = "Confidence is as this table gave it."
    elif task.folds:
        rows["confidence"] = _confidence_by_fold(rows)
        meaning = (
            "Each row was predicted by the model of its fold, which had not trained on it. "
            + _CALIBRATED.format("the other folds")
        )
    elif task.saved and task.is_saved_run(regime, method) and task.saved.calibration_rows:
        rows["confidence"] = _saved_confidence(rows, task.saved)
        meaning = _CALIBRATED.format("rows outside the test set")
    else:
        meaning = _MARGIN
    numbers = rows[["confidence", "margin"]].astype(float).round(3)
    return rows[[*ROW_KEY, "predicted", "verdict"]].join(numbers), meaning
