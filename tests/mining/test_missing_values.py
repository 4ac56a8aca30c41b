"""Mining and the filters give the same answers as plain Python when values are missing."""

from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import Filter, Mining
from pipeline.mining.filters import cluster, filter_pairs
from pipeline.mining.pairs import Miner, drop_unpaired_captions
from pipeline.mining.uncovered import uncovered_words
from pipeline.mining.verdicts import apply_verdicts
from pipeline.storage.schemas import CAPTIONS, PAIRS, UNCOVERED, VERDICTS
from tests.conftest import ROOT
from tests.datasets.frames import tuples, values
from tests.mining.test_filters import LEXICON

NAMES = st.sampled_from(["none", "nan"])
ADVERBS = st.sampled_from([None, "gently", "quickly"])


@given(st.lists(st.tuples(NAMES, st.none() | NAMES, st.sampled_from([None, 1.0]), ADVERBS)))
def test_typed_labels_repeat_only_at_the_same_place(labels):
    labels = [("first", None, None, "gently"), *labels]
    table = PAIRS.of(
        {"dataset": "set", "clip_id": clip_id, "url": url and f"file:{url}", "end_seconds": end}
        | {"action": "null", "adverb_word": adverb, "origin": "labels.csv"}
        for clip_id, url, end, adverb in labels
    )
    table.index = table.index[::-1]
    settings = Filter(lexicon="", min_uses=9, min_actions=9)
    rows, _ = filter_pairs(table, LEXICON, settings, ROOT / "no_reviews")
    keys = [((url and f"file:{url}") or clip_id, *rest) for clip_id, url, *rest in labels]
    assert values(rows, "dropped") == [
        "repeated" if key in keys[:number] else None for number, key in enumerate(keys)
    ]


@given(st.lists(st.tuples(st.none() | NAMES, st.sampled_from(["be", "run"]), ADVERBS)))
def test_stale_verdicts_change_no_row(words):
    table = PAIRS.of({"clip_id": c, "verb": verb, "adverb_word": word} for c, verb, word in words)
    rows = cluster(table, LEXICON)
    stale = VERDICTS.of([{"is_right": False, "correct_action": "cut", "dropped": "stale"}] * 2)
    assert tuples(apply_verdicts(rows, stale)) == tuples(rows)


@given(st.lists(st.tuples(st.none() | NAMES, NAMES), unique=True), st.integers(0, 6))
def test_a_caption_with_a_pair_is_kept_even_without_a_dataset_or_video(keys, paired):
    rows = [{"video_id": video_id, "caption": caption} for video_id, caption in keys]
    outcomes = drop_unpaired_captions(CAPTIONS.of(rows), PAIRS.of(rows[:paired] * 2))
    assert values(outcomes, "dropped") == [
        None if number < paired else "no_pair" for number in range(len(rows))
    ]


def test_ready_labels_need_no_parser_and_keep_their_types():
    captions = CAPTIONS.of([{"dataset": "set", "clip_id": "a", "action": "fold"}])
    miner = Miner(captions, LEXICON, Mining(model="absent", action_only_rows=5))
    assert miner.find_pairs().equals(PAIRS.completed(captions))
    assert uncovered_words(miner, LEXICON).equals(UNCOVERED.of([]))
