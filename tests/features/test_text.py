import random
from unittest.mock import patch

import pandas as pd
import pytest
import torch
import transformers

from pipeline.config.params import load_params
from pipeline.features import sentences
from pipeline.features.backbones.hub import load_hub_model, load_tokenizer
from pipeline.features.text import embed_annotations, find_encoder, known_vectors
from pipeline.learning.methods import METHODS
from pipeline.learning.phrases import BUILT_IN_READERS, declares_phrases, phrases_are_read
from tests.conftest import ROOT

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["fold", "gently", "pick", "up", "the", "whisk", "unevenly", "door"]


def labels(*actions):
    rows = {"action": actions, "adverb": "gently", "antonym": "firmly", "dropped": None}
    return pd.DataFrame(rows)


def test_a_vector_is_the_same_whatever_shares_its_batch():
    draw = random.Random(0)
    texts = [" ".join(draw.choices(WORDS, k=draw.randint(1, 3))) for _ in range(150)]
    together = known_vectors(texts, ENCODER)
    for others in (draw.sample(texts, count) for count in (1, 1, 7, 40)):
        for text, vector in known_vectors(others, ENCODER).items():
            assert vector.tobytes() == together[text].tobytes()


@pytest.mark.parametrize("kind", ["BERT", "another"])
def test_a_vector_is_the_one_that_transformers_gives(tmp_path, kind):
    folder = find_encoder(ENCODER)
    tokenizer = load_tokenizer(folder)
    if kind == "another":
        folder = tmp_path / "model"
        config = transformers.DistilBertConfig(dim=24, hidden_dim=24, n_layers=1, n_heads=2)
        transformers.DistilBertModel(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    model = load_hub_model(folder, "")
    texts = ["fold", "Sauté, GENTLY!", "轻轻 [SEP] 🙂", "stir " * 200, "whisk " * 600]
    for text, vector in known_vectors(texts, str(folder)).items():
        tokens = tokenizer(text, truncation=True, return_tensors="pt")
        with torch.no_grad():
            expected = model(**tokens).last_hidden_state.mean(dim=1)[0]
        assert vector == pytest.approx(expected.numpy(), abs=1e-5)


def test_an_edit_of_the_labels_encodes_only_its_new_texts(own_store, capsys):
    with patch.object(sentences, "encode_sentences", wraps=sentences.encode_sentences) as encode:
        first = embed_annotations(labels("fold"), ENCODER, with_phrases=False)
        assert first["action"].to_list() == ["fold", "firmly", "gently"]
        assert "Encoding: 100%" in capsys.readouterr().err
        assert embed_annotations(labels("fold"), ENCODER, with_phrases=False).equals(first)
        assert encode.call_count == 1

        more = embed_annotations(labels("fold", "stir"), ENCODER, with_phrases=True)
        new = ["fold firmly", "fold gently", "stir", "stir firmly", "stir gently"]
        assert encode.call_args.args[0] == new

        for file in own_store.rglob("*.parquet"):
            file.write_text("Damaged")
        assert embed_annotations(labels("fold", "stir"), ENCODER, with_phrases=True).equals(more)


def test_phrases_are_wanted_only_where_a_method_declares_them(tmp_path):
    params = load_params(ROOT / "params.yaml")
    assert {name for name in METHODS if declares_phrases(name, params.train)} == BUILT_IN_READERS

    def are_read(methods, task_methods=None, **sections):
        train = type(params.train)(methods=methods, epochs=1, learning_rate=1, **sections)
        task = params.tasks["seen"].model_copy(update={"methods": task_methods})
        return phrases_are_read(train, {"seen": task})

    assert not are_read(["regada", "manner_probe"])
    assert are_read(["regada"], ["action_changes_reg"])
    for parent, expected in {"Classification": False, "Regression": True}.items():
        (file := tmp_path / f"{parent}.py").write_text(
            "from pipeline.learning.methods import action_changes\n"
            f"class Mine(action_changes.{parent}): pass\n"
        )
        assert are_read(["mine"], mine={"file": str(file)}) == expected
