"""Which clips the gallery holds, and what its confidences are."""

from dataclasses import replace

import pytest

from pipeline.reporting import gallery
from pipeline.reporting.answers import answers_of
from pipeline.reporting.gallery import choose_clips, gallery_runs
from pipeline.storage.schemas import CLIP_KEY
from tests.reporting.made_up import FOLDED, PROBE, SEEN, SUPERVISED, results_of


def test_the_clips_hold_all_saved_mistakes_and_every_methods_worst_adverbs(report):
    runs = list(gallery_runs(report.tasks))
    clips = choose_clips(runs)
    mistakes = next(run for run in runs if run.is_saved).mistakes
    assert len(mistakes.merge(clips)) == len(mistakes) > 16
    assert len(clips) == len(mistakes.drop_duplicates(CLIP_KEY)) + gallery.MAX_OTHER_CLIPS
    for run in runs:
        assert set(run.worst_adverbs["adverb"]) <= set(run.mistakes.merge(clips)["adverb"])


def test_a_small_study_gets_all_of_its_clips(tmp_path):
    task = results_of(FOLDED, [PROBE], tmp_path, rows=300)
    clips = choose_clips(list(gallery_runs([task])))
    assert len(clips) == len(task.annotations.drop_duplicates(CLIP_KEY)) > 100


def test_a_large_study_gets_a_bounded_number_of_clips_from_all_adverbs(tmp_path):
    task = results_of(SEEN, [SUPERVISED], tmp_path, rows=6000)
    runs = list(gallery_runs([task]))
    clips = choose_clips(runs)
    assert len(clips) == gallery.MAX_CLIPS_OF_SAVED_MISTAKES + gallery.MAX_OTHER_CLIPS
    assert runs[0].mistakes.merge(clips.head(16))["adverb"].nunique() == 8


def test_a_folds_confidence_does_not_depend_on_its_own_labels(tmp_path):
    task = results_of(FOLDED, [PROBE, SUPERVISED], tmp_path)
    before, meaning = answers_of(task, "100%", "manner_probe")
    assert "calibrated on the other folds" in meaning
    # With 380 rows, accuracy has a standard error of 0.02, and calibration is cautious.
    accuracy = (before["verdict"] == "right").mean()
    assert before["confidence"].mean() == pytest.approx(accuracy, abs=0.07)
    assert answers_of(task, "100%", "supervised")[0]["confidence"].mean() < 0.56

    is_test = (task.split["fold"] == 0).fillna(False) & (task.split["role"] == "test")
    antonyms = task.split["adverb"].map(task.antonyms.set_index("adverb")["antonym"])
    in_fold = task.test_predictions("100%", "manner_probe")["fold"] == 0
    task = replace(
        task, split=task.split.assign(adverb=task.split["adverb"].mask(is_test, antonyms))
    )
    after, _ = answers_of(task, "100%", "manner_probe")
    assert after["confidence"][in_fold].equals(before["confidence"][in_fold])
    assert after["confidence"][~in_fold].mean() < before["confidence"][~in_fold].mean() - 0.05


def test_a_model_that_is_not_calibrated_has_no_confidence(tmp_path):
    rows, meaning = answers_of(results_of(SEEN, [PROBE], tmp_path), "50%", "manner_probe")
    assert rows["confidence"].isna().all()
    assert rows["margin"].gt(0).all()
    assert "not a probability" in meaning
