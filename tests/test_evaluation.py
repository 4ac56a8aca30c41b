import numpy as np
import polars as pl
import pytest

from pipeline.evaluation.accuracy import Judge
from pipeline.evaluation.blind import blind_scores
from pipeline.params import Evaluation
from pipeline.reporting.markdown import table

SETTINGS = Evaluation(resamples=2000, confidence=0.95)
ANTONYMS = pl.DataFrame({"adverb": ["in", "out"], "antonym": ["out", "in"]})


def rows(adverbs, videos=None, actions=None):
    videos = map(str, range(len(adverbs)) if videos is None else videos)
    return pl.DataFrame({"adverb": adverbs, "video_id": list(videos), "action": actions})


def test_the_two_averages_and_ties():
    judge = Judge(rows(["in", "in", "in", "out"]), ANTONYMS, SETTINGS)
    credit = judge.credit(np.array([[1, 0], [1, 0], [0, 0], [1, 0]]))
    assert credit.tolist() == [1, 1, 0.5, 0]
    assert judge.accuracies(credit, "over_clips")[0] == 62.5
    assert judge.accuracies(credit, "over_adverbs")[0] == pytest.approx(100 * 2.5 / 3 / 2)


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_binomial_in_videos_and_not_in_rows(copies):
    videos = np.arange(400).repeat(copies)
    judge = Judge(rows(["in"] * len(videos), videos), ANTONYMS, SETTINGS)
    margin = 100 * 1.96 * (0.25 / 400) ** 0.5
    estimate = judge.estimate(judge.accuracies(videos % 2.0, "over_clips"))
    assert estimate == pytest.approx((50, 50 - margin, 50 + margin), abs=0.5)


def test_the_blind_guess():
    labelled = rows(["in"] * 8 + ["out"], actions=["run"] * 2 + ["cut"] * 6 + ["run"])
    test = rows(["in", "in"], actions=["run", "unseen"])
    judge = Judge(test, ANTONYMS, SETTINGS)
    assert judge.credit(blind_scores(labelled, test, ["in", "out"], True)).tolist() == [0, 0.5]
    assert judge.credit(blind_scores(labelled, test, ["in", "out"], False)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("split", "metric", "expected"),
    [("vatex_adverbs_5", "over_adverbs", 59.7), ("howto100m_adverbs_10", "over_clips", 78.2)],
)
def test_the_blind_guess_on_published_splits(real_data, split, metric, expected):
    folder = real_data / "published/PseudoAdverbs/splits/with_unlabelled/seen_compositions" / split
    columns = {"action": "clustered_action", "adverb": "clustered_adverb"}
    train, test = (
        pl.read_csv(folder / name, infer_schema=False).select(**columns, video_id=pl.lit(""))
        for name in ("train.csv", "test.csv")
    )
    antonyms = pl.read_csv(folder / "antonyms.csv")
    judge = Judge(test, antonyms, SETTINGS)
    scores = blind_scores(train, test, antonyms["adverb"].to_list(), metric == "over_adverbs")
    assert judge.accuracies(judge.credit(scores), metric)[0] == pytest.approx(expected, abs=0.05)


def test_words_stay_words_in_markdown():
    last_line = table(["a"], [["<b>x|y</b>\n[z](u) _i_ a_b"]]).splitlines()[-1]
    assert last_line == r"| \<b\>x\|y\</b\> \[z\](u) \_i\_ a_b |"
