"""Cross-validation: whole groups, every row tested once, and folds that are alike."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from pipeline.config.params import SeenCompositions, UnseenCompositions
from pipeline.errors import UserError
from pipeline.splits import folds as folds_module
from pipeline.splits.build import build_split
from pipeline.splits.folds import assign_folds
from pipeline.splits.summary import describe_split
from pipeline.storage.schemas import ANNOTATIONS
from pipeline.storage.tables import kept
from tests.annotations import ADVERBS, draw_annotations, status_of

SEEDS = st.integers(0, 10_000)
ROW = ["clip_id", "action", "adverb"]


def task_with(**changes):
    values = {"kind": "seen_compositions", "datasets": ["source", "target"], "labelled": [1]}
    return SeenCompositions(**values | {"folds": 5} | changes)


def split(annotations, missing=(), **changes):
    status = status_of(annotations, missing)
    return build_split("task", task_with(**changes), annotations, status, None)[0]


def labels(counts, **columns):
    """One clip for each row. `counts` maps an action and an adverb's index to a number of rows."""
    words = [key for key, count in counts.items() for _ in range(count)]
    rows = ANNOTATIONS.of(
        {"dataset": "source", "clip_id": f"c{n}", "video_id": f"v{n}", "action": action}
        | {"adverb": ADVERBS[adverb], "antonym": ADVERBS[adverb ^ 1]}
        for n, (action, adverb) in enumerate(words)
    )
    return rows.assign(**columns)


def by_fold(rows, folds, *columns):
    """Folds x values of `columns`: the number of rows in each fold."""
    dealt = assign_folds(rows.assign(group=rows["video_id"]), folds, seed=0)
    fold = rows["video_id"].map({group: n for n, groups in enumerate(dealt) for group in groups})
    return pd.crosstab(fold, [rows[column] for column in columns])


@settings(max_examples=15)
@given(SEEDS, st.integers(2, 6))
def test_every_row_is_tested_once_and_no_fold_sees_its_test_videos(seed, folds):
    labelled = draw_annotations(seed, rows=120)
    no_adverb = draw_annotations(seed + 1, rows=150).assign(action="extra", adverb=None)
    annotations = ANNOTATIONS.completed(pd.concat([labelled, no_adverb]))
    rows = split(annotations, ["c1"], folds=folds, seed=seed, labelled=[0.3, 1], validation=0.2)
    usable = labelled[labelled["clip_id"] != "c1"]
    assert set(rows["fold"].dropna()) == set(range(folds))
    for _, regime in rows.groupby("regime"):
        tested = kept(regime).query("role == 'test'")
        assert Counter(map(tuple, tested[ROW].values)) == Counter(map(tuple, usable[ROW].values))
        assert tested["fold"].notna().all()
        assert tested["fold"].is_monotonic_increasing  # Predictions are pooled in this order.
        for _, fold in regime.groupby("fold", dropna=False):
            assert Counter(fold["clip_id"]) == Counter(annotations["clip_id"])
            is_test = kept(fold)["role"] == "test"
            assert is_test.groupby(kept(fold)["video_id"]).nunique().max() == 1
            assert (kept(fold)["role"] == "labelled").any()
    assert "validation" not in set(rows["role"])
    assert rows["adverb"].isna().equals(rows["role"] == "action_only")
    final = kept(rows[rows["fold"].isna() & (rows["regime"] == "100%")])
    assert (final["role"] == "labelled").sum() == len(usable)
    assert len(final) == (annotations["clip_id"] != "c1").sum()
    few, all_ = (kept(regime).reset_index() for _, regime in list(rows.groupby("regime"))[::-1])
    assert (few["role"] == "test").equals(all_["role"] == "test")
    assert (few["role"] == "labelled").mean() < 0.5 * (all_["role"] == "labelled").mean()


def test_the_seed_chooses_the_folds_and_the_order_of_rows_does_not():
    annotations = labels({("a", 0): 20, ("a", 1): 20})
    assert split(annotations[::-1]).equals(split(annotations))
    assert not split(annotations, seed=1).equals(split(annotations))


@settings(max_examples=30)
@given(st.lists(st.integers(1, 12), min_size=12, max_size=12), st.integers(2, 6))
def test_single_rows_spread_each_adverb_evenly(counts, folds):
    rows = labels(dict(zip(product("abc", range(4)), counts, strict=True)))
    table = by_fold(rows, folds, "adverb")
    assert (table.max() - table.min()).max() <= 1


@pytest.mark.parametrize("block", [200, 30])
def test_an_action_has_as_many_rows_of_an_adverb_as_of_its_antonym_in_each_fold(monkeypatch, block):
    """Otherwise the commoner adverb in training would always be the rarer one in the test."""
    monkeypatch.setattr(folds_module, "GROUPS_PER_BLOCK", block)
    table = by_fold(labels(dict.fromkeys(product("abcde", (0, 1)), 7)), 5, "adverb", "action")
    assert table["quickly"].equals(table["slowly"])
    assert set(table.to_numpy().flat) == {1, 2}


@pytest.mark.parametrize("seed", range(5))
def test_large_groups_are_balanced_nearly_as_well_as_they_can_be(seed):
    random = np.random.default_rng(seed)
    videos = [f"v{n}" for n in random.integers(8, size=80)]
    rows = labels({("a", 0): 40, ("a", 1): 40}, video_id=videos)
    groups = pd.crosstab(rows["video_id"], rows["adverb"]).to_numpy()
    every_deal = np.eye(3)[list(product(range(3), repeat=len(groups)))]
    spreads = np.einsum("dgk,ga->dka", every_deal, groups).std(axis=1).mean(axis=1)
    assert by_fold(rows, 3, "adverb").std(ddof=0).mean() <= np.quantile(spreads, 0.03)


def test_a_pair_that_only_one_group_has_is_still_tested():
    rows = split(labels({("a", 0): 5, ("a", 1): 5, ("rare", 2): 1}))
    assert kept(rows).query("role == 'test' and action == 'rare'")["adverb"].tolist() == ["gently"]


def test_fewer_groups_give_fewer_folds_and_one_group_is_refused():
    counts = {("a", 0): 3, ("a", 1): 3}
    rows = split(labels(counts, video_id=list("xyzxyz")))
    assert rows.query("role == 'test'").groupby("fold")["group"].nunique().tolist() == [1, 1, 1]
    assert "6 rows in 3 groups are tested in 3 folds, since" in describe_split(task_with(), rows)
    with pytest.raises(UserError, match="all of its 6 labelled rows are in one group"):
        split(labels(counts, video_id="x"))


def test_a_given_split_wins_unless_it_is_switched_off():
    annotations = labels(
        {("a", 0): 10, ("a", 1): 10}, split=["train"] * 3 + ["test", "train"] * 8 + ["test"]
    )
    given_split = split(annotations)
    assert given_split.equals(split(annotations, folds=None))
    assert given_split["fold"].isna().all()
    assert "set the task's use_given_split to false" in describe_split(task_with(), given_split)
    unmarked = annotations.assign(split=pd.Series(dtype="str"))
    for folds in (5, None):
        ignored = split(annotations, folds=folds, use_given_split=False)
        assert ignored.equals(split(unmarked, folds=folds))
    assert split(annotations.assign(split="train")).equals(split(unmarked))  # It divides nothing.


def test_settings_that_cannot_go_with_folds_are_refused():
    with pytest.raises(ValidationError, match="as it was published, so remove `folds`"):
        task_with(published="vatex")
    with pytest.raises(ValidationError, match="remove `use_given_split`"):
        task_with(published="vatex", folds=None, use_given_split=False)
    with pytest.raises(ValidationError, match="only seen_compositions"):
        UnseenCompositions(kind="unseen_compositions", datasets=["source"], folds=5)
