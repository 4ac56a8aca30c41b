"""Training's tables, with awkward words, hidden adverbs and any index."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.features.shards import Manifest, ShardWriter
from pipeline.learning.data.task import ROLES, TaskData
from pipeline.learning.predictions import write_predictions
from pipeline.learning.runner import name_predictions
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, PREDICTIONS, SPLIT
from pipeline.storage.tables import records

ADVERBS = ["none", "null", "nan", "NA"]
CLIP_IDS = ["10", "9", "None", "Z", "é"]
ROW = st.fixed_dictionaries(
    {
        "role": st.sampled_from(ROLES),
        "clip_id": st.sampled_from(CLIP_IDS),
        "action": st.sampled_from(["nan", "null", "Cut"]),
        "adverb": st.sampled_from(ADVERBS),
        "dropped": st.sampled_from([None, None, "no_clip"]),
    }
)
TEST_ROW = {"role": "test", "clip_id": "9", "action": "nan", "adverb": "none", "dropped": None}


def open_task(rows, folder):
    writer = ShardWriter(folder, "s", {})
    for clip_id in CLIP_IDS:
        writer.add(("set", clip_id), np.ones((1, 2), np.float32))
    writer.finish()
    Manifest(["s"], None, {}, "why").write(folder)
    split = SPLIT.of(row | {"regime": "all", "dataset": "set"} for row in rows)
    split.index = split.index[::-1]
    antonyms = ANTONYMS.of((adverb, ADVERBS[n ^ 1]) for n, adverb in enumerate(ADVERBS))
    return TaskData(split, antonyms, ACTION_VECTORS.of([]), folder)


@given(st.lists(ROW, max_size=12))
def test_rows_become_indices_in_the_order_of_the_split(drawn):
    rows = [row | {"adverb": None} if row["role"] == "action_only" else row for row in drawn]
    rows.append(TEST_ROW)
    with tempfile.TemporaryDirectory() as folder:
        data = open_task(rows, Path(folder))
    actions = sorted({row["action"] for row in rows})
    kept = [row for row in rows if not row["dropped"]]
    clips = sorted({row["clip_id"] for row in kept})
    for role, indexed in data.regimes["all"].items():
        expected = [row for row in kept if row["role"] == role]
        assert indexed.clip.tolist() == [clips.index(row["clip_id"]) for row in expected]
        assert indexed.action.tolist() == [actions.index(row["action"]) for row in expected]
        assert indexed.adverb.tolist() == [
            ADVERBS.index(row["adverb"]) if row["adverb"] else -1 for row in expected
        ]


@given(st.lists(ROW, max_size=12), st.integers(0, 99))
def test_predictions_get_their_names_and_a_tie_predicts_nothing(drawn, seed):
    rows = [*drawn, TEST_ROW]
    scores = torch.randint(2, (5, 4), generator=torch.Generator().manual_seed(seed)).float()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = open_task(rows, folder)
        write_predictions(lambda rows: scores[rows.clip], data.regimes["all"], 5, 0, folder)
        name_predictions(data, "all", folder)
        predictions = records(PREDICTIONS.read(folder / "predictions.parquet"))
    kept = [row for row in rows if not row["dropped"]]
    held_out = [row for role in ("validation", "test") for row in kept if row["role"] == role]
    for row, prediction in zip(held_out, predictions, strict=True):
        assert all(prediction[key] == row[key] for key in ("role", "clip_id", "action", "adverb"))
        score_of = dict(zip(ADVERBS, prediction["scores"], strict=True))
        pair = [row["adverb"], ADVERBS[ADVERBS.index(row["adverb"]) ^ 1]]
        assert prediction["antonym"] == pair[1]
        assert [prediction["adverb_score"], prediction["antonym_score"]] == [
            *map(score_of.get, pair)
        ]
        is_tie = score_of[pair[0]] == score_of[pair[1]]
        assert prediction["predicted"] == (None if is_tie else max(pair, key=score_of.get))
