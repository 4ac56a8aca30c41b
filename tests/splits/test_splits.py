from collections import Counter
from itertools import compress, product

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import SeenCompositions, UnseenCompositions, UnseenDomains
from pipeline.errors import UserError
from pipeline.splits.build import build_split
from pipeline.splits.compositions import choose_seen, halve_cells
from pipeline.storage.tables import kept, records
from tests.annotations import ADVERBS, draw_annotations, status_of

BOTH = ["source", "target"]
SEEN = SeenCompositions(
    kind="seen_compositions", datasets=BOTH, labelled=[0.1, 0.5, 1], validation=0.1
)
COMPOSITIONS = UnseenCompositions(kind="unseen_compositions", datasets=BOTH, validation=0.1)
DOMAINS = UnseenDomains(kind="unseen_domains", source=["source"], target=["target"], validation=0.1)
WITH_BOUNDS = [task.model_copy(update={"bounds": True}) for task in (COMPOSITIONS, DOMAINS)]
SEEDS = st.integers(0, 10_000)


def split(task, seed, **sizes):
    annotations = draw_annotations(seed, **sizes)
    task = task.model_copy(update={"seed": seed})
    return annotations, build_split(
        "task", task, annotations, status_of(annotations, ["c1"]), None
    )[0]


def values(rows, *columns, **wanted):
    """The distinct values of `columns` in the kept rows that have the `wanted` values."""
    rows = kept(rows)
    for column, value in wanted.items():
        rows = rows[rows[column] == value]
    return {tuple(row.values()) for row in records(rows[list(columns)])}


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_every_row_is_accounted_for_and_no_video_is_on_two_sides(task, seed):
    annotations, rows = split(task, seed)
    for _, regime in rows.groupby("regime"):
        assert Counter(regime["clip_id"]) == Counter(annotations["clip_id"])
        assert set(regime.query("clip_id == 'c1'")["dropped"]) <= {"no_clip"}
        sides = kept(regime).replace({"role": {"action_only": "labelled"}})
        assert sides.groupby("video_id")["role"].nunique(dropna=False).max() == 1
        assert regime["adverb"].isna().equals(regime["role"] == "action_only")


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_the_order_of_the_annotations_does_not_matter(task, seed):
    annotations = draw_annotations(seed)
    ordered, _ = build_split("task", task, annotations, status_of(annotations), None)
    backwards, _ = build_split("task", task, annotations[::-1], status_of(annotations), None)
    assert backwards.equals(ordered)


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_the_index_of_the_annotations_does_not_matter(task, seed):
    annotations, plain = split(task, seed)
    annotations.index = [0] * len(annotations)
    task = task.model_copy(update={"seed": seed})
    rows, _ = build_split("task", task, annotations, status_of(annotations, ["c1"]), None)
    assert rows.equals(plain)


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), st.sampled_from(["none", "null", "nan", "NA"]), SEEDS)
def test_words_that_look_like_missing_values_stay_words(task, word, seed):
    annotations = draw_annotations(seed).replace({"a0": word, "v0": word, "quickly": word})
    rows, antonyms = build_split("task", task, annotations, status_of(annotations), None)
    assert Counter(rows["action"])[word] == len(task.regimes) * Counter(annotations["action"])[word]
    assert rows[["action", "video_id", "group", "role"]].notna().all(axis=None)
    assert {"adverb": "slowly", "antonym": word} in records(antonyms)


@given(st.sampled_from([SEEN, *WITH_BOUNDS]), SEEDS)
def test_rows_with_no_adverb_train_as_action_only_and_show_no_held_out_video(task, seed):
    annotations, plain = split(task, seed)
    extra = annotations.assign(action="extra").drop(columns=["adverb", "antonym"])
    both = pd.concat([annotations, extra])
    task = task.model_copy(update={"seed": seed})
    rows, _ = build_split("task", task, both, status_of(both, ["c1"]), None)
    assert rows[rows["action"] != "extra"].reset_index(drop=True).equals(plain)
    assert values(rows, "role", action="extra") == {("action_only",)}
    held_out = values(rows, "video_id", role="test") | values(rows, "video_id", role="validation")
    assert held_out.isdisjoint(values(rows, "video_id", action="extra"))


@given(SEEDS)
def test_seen_compositions_share_a_test_set_and_nest_their_labels(seed):
    _, rows = split(SEEN, seed, actions=20)
    tests = [
        values(rows, "clip_id", "action", "adverb", regime=r, role="test") for r in ("10%", "100%")
    ]
    assert tests[0] == tests[1]
    pool = values(rows, "action", "adverb", regime="100%", role="labelled")
    assert values(rows, "action", "adverb", role="test") <= pool
    labelled = kept(rows).query("role == 'labelled'")
    few, half, every = (labelled[labelled["regime"] == name] for name in ("10%", "50%", "100%"))
    assert set(few["clip_id"]) < set(half["clip_id"]) < set(every["clip_id"])
    assert len(few) / len(every) == pytest.approx(0.1, abs=0.03)
    assert len(half) / len(every) == pytest.approx(0.5, abs=0.03)


@given(SEEDS)
def test_unseen_compositions_test_every_word_but_no_labelled_pair(seed):
    _, rows = split(COMPOSITIONS, seed, rows=900)
    labelled, test = (values(rows, "action", "adverb", role=role) for role in ("labelled", "test"))
    opposites = {(action, ADVERBS[ADVERBS.index(adverb) ^ 1]) for action, adverb in labelled}
    assert not test & (labelled | opposites)
    for side in (labelled, test):
        assert len({action for action, _ in side}) == 6
        assert {adverb for _, adverb in side} == set(ADVERBS)
    counts = Counter(kept(rows)["role"])
    assert counts["test"] == pytest.approx(counts["action_only"] + counts["validation"], rel=0.1)


@given(st.sets(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcde"))), SEEDS)
def test_halving_is_fair_to_every_action_and_antonym_pair(cells, seed):
    half = halve_cells(sorted(cells), seed)
    assert half <= cells
    assert abs(2 * len(half) - len(cells)) <= 1
    for side in (0, 1):
        taken = Counter(cell[side] for cell in half)
        for name, total in Counter(cell[side] for cell in cells).items():
            assert abs(2 * taken[name] - total) <= 1


@given(SEEDS)
def test_unseen_domains_label_the_source_and_halve_the_target(seed):
    _, rows = split(DOMAINS, seed)
    assert values(rows, "dataset", "role", regime="source") == {
        ("source", "labelled"),
        ("source", "validation"),
        ("target", "action_only"),
        ("target", "test"),
    }
    counts = Counter(kept(rows)["role"])
    assert abs(counts["test"] - counts["action_only"]) <= 14  # The largest video.


@given(st.sampled_from(WITH_BOUNDS), SEEDS)
def test_a_bound_labels_the_action_only_rows_and_keeps_the_test(task, seed):
    _, rows = split(task, seed)

    def clips(regime, *roles):
        return set().union(
            *(values(rows, "clip_id", "action", regime=regime, role=r) for r in roles)
        )

    first, both, *target_only = task.regimes
    assert clips(both, "labelled") == clips(first, "labelled", "action_only")
    for regime in target_only:
        assert clips(regime, "labelled") == clips(first, "action_only")
    assert all(clips(regime, "test") == clips(first, "test") for regime in task.regimes)


@given(SEEDS)
def test_rare_words_are_on_both_sides_whenever_any_choice_of_pairs_allows_it(seed):
    rows = records(draw_annotations(seed, rows=14, actions=3))
    for row in rows:
        row["cell"] = row["action"], min(row["adverb"], row["antonym"])
    cells = sorted({row["cell"] for row in rows})

    def words_on_both_sides(seen):
        one, other = (
            {
                row[kind]
                for row in rows
                for kind in ("action", "adverb")
                if (row["cell"] in seen) == side
            }
            for side in (True, False)
        )
        return len(one & other)

    choices = (set(compress(cells, mask)) for mask in product([0, 1], repeat=len(cells)))
    ours = choose_seen(draw_annotations(seed, rows=14, actions=3), seed)
    assert words_on_both_sides(ours) == max(map(words_on_both_sides, choices))


def test_too_little_data_is_explained():
    annotations = draw_annotations(0, rows=6)
    with pytest.raises(UserError, match=r"tasks\.task .* Add clips"):
        build_split("task", SEEN, annotations, status_of(annotations), None)
