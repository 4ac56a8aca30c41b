import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from pipeline.config.params import Evaluation, SeenCompositions
from pipeline.evaluation.accuracy import accuracy
from pipeline.evaluation.audit import overlaps
from pipeline.evaluation.blind import blind_scores
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.evaluation.scores import Evaluator
from pipeline.storage.schemas import PREDICTIONS, RUNS, SPLIT

ANTONYMS = pd.DataFrame({"adverb": ["in", "out"], "antonym": ["out", "in"]})


def rows(adverbs, videos=None, actions=None):
    videos = map(str, range(len(adverbs)) if videos is None else videos)
    return pd.DataFrame({"adverb": adverbs, "video_id": list(videos), "action": actions})


def test_a_tie_scores_a_half_in_both_averages():
    scorer = BootstrapScorer.of(rows(["in", "in", "in", "out"]), ANTONYMS, 0)
    credit = scorer.credit(np.array([[1, 0], [1, 0], [0, 0], [1, 0]]))
    assert credit.tolist() == [1, 1, 0.5, 0]
    assert scorer.accuracy(credit, "over_clips").value == 62.5
    assert scorer.accuracy(credit, "over_adverbs").value == pytest.approx(100 * 2.5 / 3 / 2)
    middle = np.array([False, True, True, False])
    assert scorer.only(middle).accuracy(credit[middle], "over_adverbs").value == 75


def test_an_adverb_with_no_rows_does_not_count():
    credit = np.array([1, 1, 0.5, 0])
    assert accuracy(credit, np.array([5, 5, 2, 2]), "over_adverbs") == 62.5


def test_a_missing_value_overlaps_with_nothing():
    split = SPLIT.of(
        {"role": role, "dataset": "d", "clip_id": clip, "action": "cut", "adverb": "in"}
        for role, clip in [("labelled", "a"), ("labelled", "a"), ("test", "a"), ("test", "b")]
    )
    assert overlaps(split) == {
        "test_rows_with_pair_in_train": 100,
        "test_rows_with_clip_in_train": 50,
        "test_rows_with_clip_in_unlabelled": 0,
        "test_rows_with_video_in_training": 0,
    }


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_binomial_in_videos_and_not_in_rows(copies):
    videos = np.arange(400).repeat(copies)
    scorer = BootstrapScorer.of(rows(["in"] * len(videos), videos), ANTONYMS, 2000)
    margin = 100 * 1.96 * (0.25 / 400) ** 0.5
    result = scorer.accuracy(videos % 2.0, "over_clips").with_interval(0.95)
    assert result == pytest.approx((50, 50 - margin, 50 + margin), abs=0.5)


def test_mean_precisions_match_a_worked_example():
    scorer = BootstrapScorer.of(rows(["in", "out", "in", "in"]), ANTONYMS, 0)
    result = scorer.mean_precisions(np.array([[4, 1], [3, 1], [2, 0], [1, 5]]))
    for_in = (1 + 2 / 3 + 3 / 4) / 3
    for_out = 1 / 3  # "out" ties for second place of three.
    assert result["map_m"].value == pytest.approx(100 * (for_in + for_out) / 2)
    assert result["map_w"].value == pytest.approx(100 * (3 * for_in + for_out) / 4)


@given(st.integers(0, 1000))
def test_a_resample_scores_as_scikit_learn_does_with_its_weights(seed):
    random = np.random.default_rng(seed)
    table = rows(["in", "out", *random.choice(["in", "out"], 10)], random.integers(5, size=12))
    scores = random.integers(4, size=(12, 2))
    scorer = BootstrapScorer.of(table, ANTONYMS, 2)
    first, second = (
        100 * average_precision_score(np.eye(2)[scorer.adverb], scores, sample_weight=weights)
        for weights in np.hstack(scorer.resamples.blocks())[1 + scorer.resamples.group].T
    )
    result = scorer.mean_precisions(scores)["map_m"].resampled
    assert result[0] - result[1] == pytest.approx(first - second, abs=1e-3)


@pytest.mark.parametrize(("right", "ends"), [(36, (90.3, 100)), (27, (57.8, 87.9)), (0, (0, 9.7))])
def test_groups_of_one_row_give_the_clopper_pearson_interval(right, ends):
    scorer = BootstrapScorer.of(rows(["in"] * 36), ANTONYMS, 20_000)
    result = scorer.accuracy(1.0 * (np.arange(36) < right), "over_clips").with_interval(0.95)
    assert result[1:] == pytest.approx(ends, abs=0.4)


@pytest.mark.parametrize("groups", [1, 2, 3, 5])
@pytest.mark.parametrize("true_share", [0.7, 0.97])
def test_intervals_hold_with_few_groups_and_equal_methods_do_not_differ(groups, true_share):
    scorer = BootstrapScorer.of(
        rows(["in", "out"] * 5 * groups, np.arange(groups).repeat(10)), ANTONYMS, 500
    )
    random = np.random.default_rng(0)
    held = []
    differed = []
    for _ in range(200):
        skills = random.beta(2 * true_share, 2 * (1 - true_share), (2, groups)).repeat(10, axis=1)
        one, other = (
            scorer.accuracy(1.0 * c, "over_adverbs") for c in random.random(skills.shape) < skills
        )
        _, low, high = one.with_interval(0.95)
        held.append(low <= 100 * true_share <= high)
        _, low, high = (one - other).with_interval(0.95)
        differed.append(not low <= 0 <= high)
    assert np.mean(held) >= 0.93
    assert np.mean(differed) <= 0.05


@given(st.integers(0, 1000))
def test_mean_precision_lies_well_inside_its_interval(seed):
    random = np.random.default_rng(seed)
    names = [f"m{n}" for n in range(16)]
    antonyms = pd.DataFrame({"adverb": names, "antonym": [names[n ^ 1] for n in range(16)]})
    scorer = BootstrapScorer.of(rows(random.choice(names, 80).tolist()), antonyms, 200)
    for estimate in scorer.mean_precisions(random.normal(size=(80, 16))).values():
        value, low, high = estimate.with_interval(0.95)
        assert low + 1 < value < high - 1


def test_intervals_hold_the_truth_when_most_adverbs_are_rare():
    names = [f"m{n}" for n in range(20)]
    antonyms = pd.DataFrame({"adverb": names, "antonym": [names[n ^ 1] for n in range(20)]})
    adverbs = np.repeat(names, [200, 100, 50, 20] + [1, 2, 3, 5] * 4).tolist()
    scorer = BootstrapScorer.of(rows(adverbs), antonyms, 300)
    random = np.random.default_rng(0)
    credits = 1.0 * (random.random((500, len(adverbs))) < 0.7)
    intervals = [scorer.accuracy(credit, "over_adverbs").with_interval(0.95) for credit in credits]
    assert 0.93 < np.mean([low <= 70 <= high for _, low, high in intervals]) < 0.995


def test_the_blind_guess_suits_its_metric():
    labelled = rows(["in"] * 8 + ["out"], actions=["run"] * 2 + ["cut"] * 6 + ["run"])
    test = rows(["in", "in"], actions=["run", "unseen"])
    scorer = BootstrapScorer.of(test, ANTONYMS, 0)
    for metric, credit in {"over_adverbs": [0, 0.5], "over_clips": [1, 1]}.items():
        assert scorer.credit(blind_scores(labelled, test, ["in", "out"], metric)).tolist() == credit


def test_blind_mean_precisions_on_adverbs_in_recipes(real_data):
    folder = real_data / "published/air-cvpr23/air"
    columns = {"clustered_verb": "action", "clustered_adverb": "adverb"}
    train, test = (
        pd.read_csv(folder / f"{n}_df.csv")[list(columns)].rename(columns=columns)
        for n in ("train", "test")
    )
    antonyms = pd.read_csv(folder / "antonyms.csv")
    scores = blind_scores(train, test, antonyms["adverb"].to_list(), "map")
    result = BootstrapScorer.of(test.assign(video_id=""), antonyms, 0).mean_precisions(scores)
    assert (result["map_w"].value, result["map_m"].value) == pytest.approx((65.7, 32.4), abs=0.06)


def test_a_task_with_seeds_fractions_parts_and_paired_differences(tmp_path):
    task = SeenCompositions(
        kind="seen_compositions", datasets=["d"], labelled=[0.1, 0.2], metric="over_clips"
    )
    test = rows(["in"] * 80 + ["out"] * 20, actions="cut").assign(role="test")
    table = pd.concat([test, test[:1].assign(role="labelled")])
    split = SPLIT.completed(pd.concat(table.assign(regime=regime) for regime in task.regimes))
    rows_right = {"10%": {"a": [50, 60], "b": [52, 62]}, "20%": {"a": [70, 80], "b": [70, 80]}}
    runs = []
    for regime, method, seed in ((r, m, s) for r in task.regimes for m in "ab" for s in (0, 1)):
        says_in = (np.arange(100) < rows_right[regime][method][seed]) == (np.arange(100) < 80)
        scores = [{"role": "test", "scores": [x, 0.5], "shuffled": [0, 0]} for x in 1.0 * says_in]
        folder = tmp_path / f"{regime}{method}{seed}"
        PREDICTIONS.write(PREDICTIONS.of(scores), folder / "predictions.parquet")
        runs.append({"regime": regime, "method": method, "folder": str(folder)})
    bands = dict.fromkeys(["adverbs", "actions", "pairs"], {"least": 21, "most": 80})  # noqa: RUF024
    settings = Evaluation(resamples=500, confidence=0.95, long_tail=bands)
    scores, differences = Evaluator(task, ANTONYMS, test, settings).evaluate(split, RUNS.of(runs))

    def score(regime, part="all"):
        by_key = scores.set_index(["regime", "method", "metric", "part"])
        return by_key.loc[regime, "a", "over_clips", part]

    assert (
        score("10%")["score"],
        score("10%")["shuffled"],
        score("mean")["score"],
    ) == pytest.approx((55, 50, 65))
    assert score("10%")["seed_spread"] == pytest.approx(50**0.5)
    assert score("20%", "long_tail/adverbs, middle")["score"] == 100 * 75 / 80
    assert score("20%", "long_tail/adverbs, tail")["score"] == 0
    assert score("20%", "long_tail/actions, head")["rows"] == 100
    differences = differences.set_index(["regime", "method", "other"])
    gain, low, high = differences.loc[("10%", "b", "a"), ["score", "low", "high"]]
    assert gain == pytest.approx(2)
    assert low < 2 < high
    assert high - low < (score("10%")["high"] - score("10%")["low"]) / 1.5  # Since it is paired.
    assert score("10%")["groups"] == 100


def cross_validated(labels):
    """A SPLIT table from each row's action, adverb and fold. Its last part is the final fit."""
    table = pd.DataFrame(labels, columns=["action", "adverb", "tested_in"])
    table = table.assign(regime="100%", dataset="d", clip_id=table.index.astype(str))
    parts = [
        table.assign(fold=fold, role=np.where(table["tested_in"] == fold, "test", "labelled"))
        for fold in [*sorted(table["tested_in"].unique()), None]
    ]
    return SPLIT.completed(pd.concat(parts).assign(video_id=lambda rows: rows["clip_id"]))


def blind_score(split):
    task = SeenCompositions(kind="seen_compositions", datasets=["d"], labelled=[1], folds=2)
    bands = dict.fromkeys(["adverbs", "actions", "pairs"], {"least": 1, "most": 2})  # noqa: RUF024
    settings = Evaluation(resamples=100, confidence=0.95, long_tail=bands)
    scores, _ = Evaluator(task, ANTONYMS, split, settings).evaluate(split, RUNS.of([]))
    return scores.set_index(["metric", "part"]).loc["over_adverbs", "all"]


def test_the_blind_guess_of_a_fold_does_not_see_that_folds_labels():
    labels = [(a, adverb, f) for a, adverb in [("cut", "in"), ("run", "out")] for f in (0, 1)]
    # Counts over all folds would give these away, since each action occurs only once.
    labels += [(f"rare {n}", adverb, n // 2) for n, adverb in enumerate(["in", "out"] * 2)]
    split = cross_validated(labels)
    assert blind_score(split)[["score", "rows", "groups"]].tolist() == [75, 8, 8]
    assert set(overlaps(split).values()) == {50, 0}


def test_unbalanced_folds_do_not_push_the_blind_guess_below_chance():
    # Each pair is equally common, so the commoner adverb of one fold is the rarer in the other.
    fold_of = {("cut", "in"): 0, ("cut", "out"): 1, ("run", "in"): 1, ("run", "out"): 0}
    labels = [(*pair, f) for pair, fold in fold_of.items() for f in (fold, fold, 1 - fold)]
    assert blind_score(cross_validated(labels))["score"] == 50
