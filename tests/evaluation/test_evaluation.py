import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from pipeline.config.params import Evaluation, SeenCompositions
from pipeline.evaluation.blind import blind_scores
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.evaluation.scores import Evaluator
from pipeline.reporting.export import ReportTable
from pipeline.storage.schemas import PREDICTIONS, RUNS, SPLIT

ANTONYMS = pl.DataFrame({"adverb": ["in", "out"], "antonym": ["out", "in"]})


def rows(adverbs, videos=None, actions=None):
    videos = map(str, range(len(adverbs)) if videos is None else videos)
    return pl.DataFrame({"adverb": adverbs, "video_id": list(videos), "action": actions})


def test_the_two_averages_and_ties():
    judge = BootstrapScorer.of(rows(["in", "in", "in", "out"]), ANTONYMS, 0)
    credit = judge.credit(np.array([[1, 0], [1, 0], [0, 0], [1, 0]]))
    assert credit.tolist() == [1, 1, 0.5, 0]
    assert judge.accuracy(credit, "over_clips").value == 62.5
    assert judge.accuracy(credit, "over_adverbs").value == pytest.approx(100 * 2.5 / 3 / 2)
    assert (
        judge.only(np.array([False, True, True, False])).accuracy(credit, "over_adverbs").value
        == 75
    )


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_binomial_in_videos_and_not_in_rows(copies):
    videos = np.arange(400).repeat(copies)
    judge = BootstrapScorer.of(rows(["in"] * len(videos), videos), ANTONYMS, 2000)
    margin = 100 * 1.96 * (0.25 / 400) ** 0.5
    found = judge.accuracy(videos % 2.0, "over_clips").with_interval(0.95)
    assert found == pytest.approx((50, 50 - margin, 50 + margin), abs=0.5)


def test_mean_precisions():
    judge = BootstrapScorer.of(rows(["in", "out", "in", "in"]), ANTONYMS, 0)
    found = judge.mean_precisions(np.array([[4, 1], [3, 1], [2, 0], [1, 5]]))
    for_in, for_out = (1 + 2 / 3 + 3 / 4) / 3, 1 / 3  # "out" ties for second place of three.
    assert found["map_m"].value == pytest.approx(100 * (for_in + for_out) / 2)
    assert found["map_w"].value == pytest.approx(100 * (3 * for_in + for_out) / 4)


@given(st.integers(0, 1000))
def test_a_resample_scores_as_scikit_learn_does_with_its_weights(seed):
    random = np.random.default_rng(seed)
    table = rows(["in", "out", *random.choice(["in", "out"], 10)], random.integers(5, size=12))
    scores, judge = random.integers(4, size=(12, 2)), BootstrapScorer.of(table, ANTONYMS, 2)
    first, second = (
        100 * average_precision_score(np.eye(2)[judge.adverb], scores, sample_weight=weights)
        for weights in judge.resamples.weights[:, judge.resamples.group]
    )
    found = judge.mean_precisions(scores)["map_m"].resampled
    assert found[0] - found[1] == pytest.approx(first - second, abs=1e-3)


@pytest.mark.parametrize(("right", "ends"), [(36, (90.3, 100)), (27, (57.8, 87.9)), (0, (0, 9.7))])
def test_groups_of_one_row_give_the_clopper_pearson_interval(right, ends):
    judge = BootstrapScorer.of(rows(["in"] * 36), ANTONYMS, 20_000)
    found = judge.accuracy(1.0 * (np.arange(36) < right), "over_clips").with_interval(0.95)
    assert found[1:] == pytest.approx(ends, abs=0.4)


@pytest.mark.parametrize("groups", [1, 2, 3, 5])
@pytest.mark.parametrize("accuracy", [0.7, 0.97])
def test_intervals_hold_with_few_groups_and_equal_methods_do_not_differ(groups, accuracy):
    judge = BootstrapScorer.of(
        rows(["in", "out"] * 5 * groups, np.arange(groups).repeat(10)), ANTONYMS, 500
    )
    random, held, differed = np.random.default_rng(0), [], []
    for _ in range(200):
        skills = random.beta(2 * accuracy, 2 * (1 - accuracy), (2, groups)).repeat(10, axis=1)
        one, other = (
            judge.accuracy(1.0 * c, "over_adverbs") for c in random.random(skills.shape) < skills
        )
        _, low, high = one.with_interval(0.95)
        held.append(low <= 100 * accuracy <= high)
        _, low, high = (one - other).with_interval(0.95)
        differed.append(not low <= 0 <= high)
    assert np.mean(held) >= 0.93
    assert np.mean(differed) <= 0.05


@given(st.integers(0, 1000))
def test_mean_precision_lies_well_inside_its_interval(seed):
    random = np.random.default_rng(seed)
    names = [f"m{n}" for n in range(16)]
    antonyms = pl.DataFrame({"adverb": names, "antonym": [names[n ^ 1] for n in range(16)]})
    judge = BootstrapScorer.of(rows(random.choice(names, 80).tolist()), antonyms, 200)
    for estimate in judge.mean_precisions(random.normal(size=(80, 16))).values():
        value, low, high = estimate.with_interval(0.95)
        assert low + 1 < value < high - 1


def test_intervals_hold_the_truth_when_most_adverbs_are_rare():
    names = [f"m{n}" for n in range(20)]
    antonyms = pl.DataFrame({"adverb": names, "antonym": [names[n ^ 1] for n in range(20)]})
    adverbs = np.repeat(names, [200, 100, 50, 20] + [1, 2, 3, 5] * 4).tolist()
    judge, random = BootstrapScorer.of(rows(adverbs), antonyms, 300), np.random.default_rng(0)
    credits = 1.0 * (random.random((500, len(adverbs))) < 0.7)
    intervals = [judge.accuracy(credit, "over_adverbs").with_interval(0.95) for credit in credits]
    assert 0.93 < np.mean([low <= 70 <= high for _, low, high in intervals]) < 0.995


def test_the_blind_guess():
    labelled = rows(["in"] * 8 + ["out"], actions=["run"] * 2 + ["cut"] * 6 + ["run"])
    test = rows(["in", "in"], actions=["run", "unseen"])
    judge = BootstrapScorer.of(test, ANTONYMS, 0)
    for metric, credit in {"over_adverbs": [0, 0.5], "over_clips": [1, 1]}.items():
        assert judge.credit(blind_scores(labelled, test, ["in", "out"], metric)).tolist() == credit


def test_blind_mean_precisions_on_adverbs_in_recipes(real_data):
    folder = real_data / "published/air-cvpr23/air"
    columns = {"action": "clustered_verb", "adverb": "clustered_adverb", "video_id": pl.lit("")}
    train, test = (
        pl.read_csv(folder / f"{n}_df.csv", infer_schema=False).select(**columns)
        for n in ("train", "test")
    )
    antonyms = pl.read_csv(folder / "antonyms.csv")
    scores = blind_scores(train, test, antonyms["adverb"].to_list(), "map")
    found = BootstrapScorer.of(test, antonyms, 0).mean_precisions(scores)
    assert (found["map_w"].value, found["map_m"].value) == pytest.approx((65.7, 32.4), abs=0.06)


def test_a_task_with_seeds_fractions_parts_and_paired_differences(tmp_path):
    task = SeenCompositions(
        kind="seen_compositions", datasets=["d"], labelled=[0.1, 0.2], metric="over_clips"
    )
    test = rows(["in"] * 80 + ["out"] * 20, actions="cut").with_columns(role=pl.lit("test"))
    table = pl.concat([test, test[:1].with_columns(role=pl.lit("labelled"))])
    split = SPLIT.of(
        {**row, "regime": regime} for regime in task.regimes for row in table.to_dicts()
    )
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
        return scores.filter(regime=regime, method="a", metric="over_clips", part=part).row(
            0, named=True
        )

    assert (
        score("10%")["score"],
        score("10%")["shuffled"],
        score("mean")["score"],
    ) == pytest.approx((55, 50, 65))
    assert score("10%")["seed_spread"] == pytest.approx(50**0.5)
    assert score("20%", "long_tail/adverbs, middle")["score"] == 100 * 75 / 80
    assert score("20%", "long_tail/adverbs, tail")["score"] == 0
    assert score("20%", "long_tail/actions, head")["rows"] == 100
    gain, low, high = differences.filter(regime="10%", method="b", other="a").row(0)[3:6]
    assert gain == pytest.approx(2)
    assert low < 2 < high
    assert high - low < (score("10%")["high"] - score("10%")["low"]) / 1.5  # Since it is paired.
    assert score("10%")["groups"] == 100


def test_words_stay_words_in_every_format(tmp_path):
    word = "=<b>x|y</b> [z](u) _i_ a_b 5% \\input{a}"
    cells = pl.DataFrame({"row": word, "column": "c", "text": "1 ±2", "score": -1.0})
    ReportTable("t", "Title", "Note", cells).write(tmp_path)
    assert r"=\<b\>x\|y\</b\> \[z\](u) \_i\_ a_b 5% \\input{a}" in (tmp_path / "t.md").read_text()
    assert r"a\_b 5\% \textbackslash{}input\{a\} & 1 $\pm$2" in (tmp_path / "t.tex").read_text()
    assert pl.read_csv(tmp_path / "t.csv").row(0) == (f"'{word}", "c", -1.0)
