"""Scores the methods of a zero-shot task, and writes its tables and notes."""

from pathlib import Path

from pipeline.config.params import Evaluation, ZeroShot
from pipeline.evaluation.actions import missed_classes, score_actions
from pipeline.evaluation.caveats import RENDERED_NOTE, sample_note
from pipeline.evaluation.halves import compare_on_halves
from pipeline.storage.files import write_json
from pipeline.storage.schemas import ACTION_SCORES, HALVES, MISSED_CLASSES
from pipeline.zero_shot.backbones import overlap_note
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.training import Logits


def write_scores(
    data: ActionData,
    logits: dict[str, Logits],
    settings: ZeroShot,
    evaluation: Evaluation,
    is_rendered: bool,
    out: Path,
) -> None:
    test = data.test
    names = test.classes["action"].to_list()
    groups = data.groups.iloc[test.clips]
    scores = score_actions(
        logits, data.held_out.truth, test.truth, groups, evaluation.resamples, evaluation.confidence
    )
    ACTION_SCORES.write(scores, out / "action_scores.parquet")
    # These tables use only the order of the classes, so they leave out other temperatures.
    test_logits = {str(method): logits[method]["test"] for method in settings.methods}
    HALVES.write(compare_on_halves(test_logits, test.truth), out / "halves.parquet")
    missed = missed_classes(test_logits, test.truth, names)
    MISSED_CLASSES.write(missed, out / "missed_classes.parquet")

    caveats = [sample_note(len(test.clips), groups.nunique())]
    if is_rendered:
        caveats.append(RENDERED_NOTE)
    caveats.append(overlap_note(settings, names))
    too_close = data.classes[data.classes["role"] == "too_close"]
    notes = {
        "caveat": " ".join(caveats).strip(),
        "rows": data.row_counts,
        "too_close": too_close[["action", "nearest_test_class", "distance"]].to_numpy().tolist(),
    }
    write_json(out / "notes.json", notes)
