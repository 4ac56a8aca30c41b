"""How the no-label rules become weights, and which streams get them."""

import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from pipeline.config.sections import read_yaml
from pipeline.errors import UserError
from pipeline.features.rules import linear, terms
from pipeline.features.rules.definitions import read_definitions
from pipeline.features.rules.linear import Rule, read_rules, rule_matrix
from pipeline.features.rules.weights import rules_for, store_rules
from pipeline.features.sample import sample_snippet
from pipeline.features.streams import open_streams
from pipeline.features.streams.motion import CHANNELS
from pipeline.mining.lexicon import load_lexicon
from pipeline.storage import assets
from pipeline.storage.files import write_json
from tests import rules, tiny_models
from tests.conftest import ROOT

UP = ("upwards", "downwards")
RULE = Rule([["upwards", "up"], ["downwards", "down"]], {"a": [1, 2], "b": [3]}, 0.5)


def log_odds(streams, pair=UP):
    """Of the sample snippet. Also returns its features."""
    for stream in streams.values():
        stream.ensure_loaded()
    rows = {name: stream([sample_snippet()])[0] for name, stream in streams.items()}
    widths = {name: len(row) for name, row in rows.items()}
    (weights,) = rule_matrix([pair], rules_for(streams), widths)
    features = np.concatenate(list(rows.values()))
    return features @ weights[:-1] + weights[-1], torch.from_numpy(features)


@pytest.fixture
def video_model(tmp_path):
    model = tiny_models.save("vjepa_classifier", tmp_path / "video")
    model.config.id2label = {0: "Moving down", 1: "Moving up"}
    model.config.save_pretrained(tmp_path / "video")
    return model, {"kind": "video_model", "model": str(tmp_path / "video"), "size_px": 32}


def test_a_cue_of_classes_gives_the_classifiers_logits(video_model, tmp_path, monkeypatch):
    model, settings = video_model
    first, second = model.config.id2label.values()
    version = {"scales": {"video": 2}, "bias": 0.25, "passed": True}
    pair = rules.pair("upwards/downwards", {"video": {second: 1, first: -0.5}}, version)
    rules.use(monkeypatch, tmp_path, {"video": rules.source(settings)}, [pair])
    found, features = log_odds(open_streams({"any_name": settings}))
    logits = model.classifier(features[: model.config.hidden_size])  # The pooler's half.
    assert found == pytest.approx(2 * float(logits[1] - 0.5 * logits[0]) + 0.25, abs=1e-4)


def test_a_cue_of_prompts_gives_siglips_cosines_and_encodes_them_once(tmp_path, monkeypatch):
    torch.manual_seed(0)
    sizes = tiny_models.SMALL | {"intermediate_size": 8}
    text = sizes | {"vocab_size": 4, "max_position_embeddings": 5, "projection_size": 48}
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 32})
    model = transformers.SiglipModel(config).eval().requires_grad_(False)
    folder = tmp_path / "siglip"
    model.save_pretrained(folder)
    write_json(folder / "preprocessor_config.json", {"image_mean": [0] * 3, "image_std": [1] * 3})
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "</s>": 1, "room": 2, "field": 3}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"kind": "image_model", "model": str(folder), "size_px": 32, "pooling": "trained"}
    pair = rules.pair("indoors/outdoors", {"image": {"a room": 1, "field": -1}})
    rules.use(monkeypatch, tmp_path, {"image": rules.source(settings)}, [pair])

    streams = open_streams({"image": settings})
    found, features = log_odds(streams, ("indoors", "outdoors"))
    tokens = torch.tensor([[0, 2, 1, 1, 1], [3, 1, 1, 1, 1]])
    room, field = model(input_ids=tokens, pixel_values=torch.zeros(1, 3, 32, 32)).text_embeds
    assert found == pytest.approx(float(features @ (room - field)), abs=1e-5)
    monkeypatch.setattr(terms, "load_hub_model", None)
    assert log_odds(streams, ("indoors", "outdoors"))[0] == found
    assert rules_for(open_streams({"image": settings | {"pooling": "mean"}})) == []


def test_a_study_gets_the_versions_that_passed_on_its_exact_streams(
    video_model, tmp_path, monkeypatch
):
    model, video = video_model
    motion = {"kind": "motion"}
    versions = [
        {"scales": {"video": 1, "motion": 1}, "passed": True},
        {"scales": {"video": 1}, "passed": False},
        {"scales": {"motion": 1}, "passed": True},
    ]
    cues = {"video": {model.config.id2label[0]: 1}, "motion": {CHANNELS[1]: 1}}
    sources = {"video": rules.source(video), "motion": rules.source(motion)}
    rules.use(monkeypatch, tmp_path, sources, [rules.pair("upwards/downwards", cues, *versions)])

    def streams_of_rules(**settings):
        store_rules(open_streams(settings), tmp_path)
        return [list(rule.weights) for rule in read_rules(tmp_path)]

    assert streams_of_rules(v=video, m=motion) == [["v", "m"], ["m"]]
    assert streams_of_rules(v=video) == []
    assert streams_of_rules(v=video, m=motion | {"version": 2}) == []
    model.classifier.bias += 1
    model.save_pretrained(video["model"])
    assert streams_of_rules(v=video, m=motion) == [["m"]]
    found, features = log_odds(open_streams({"m": motion}))
    assert found == features[1]


@given(st.permutations(["a", "b", "c"]), st.booleans(), st.sampled_from([UP, ("Up", "down")]))
def test_a_rule_holds_in_any_order_of_streams_and_adverbs(order, is_reversed, pair):
    means = {"a": [10, 100], "b": [1000], "c": [7, 7, 7]}
    pairs = [("up", "out"), pair[::-1] if is_reversed else pair]
    matrix = rule_matrix(pairs, [RULE], {name: len(means[name]) for name in order})
    inputs = np.concatenate([*(means[name] for name in order), [1]])
    assert (matrix @ inputs).tolist() == [0, -3210.5 if is_reversed else 3210.5]


def test_a_rule_is_never_used_without_one_of_its_streams():
    assert not rule_matrix([UP], [RULE], {"a": 2}).any()


def test_earlier_features_have_no_rules_and_later_rules_are_refused(tmp_path):
    assert read_rules(tmp_path) == []
    (tmp_path / linear.RULES_FILE).write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="later release"):
        read_rules(tmp_path)


def test_the_shipped_rules_agree_with_the_lexicon_and_the_card():
    lexicon = load_lexicon(ROOT / "data/lexicon.yaml")
    card = (ROOT / "docs/reference/pretrained.md").read_text()
    pairs = list(lexicon.antonym_of.items())[::2]
    assert [pair for pair in pairs if "/".join(pair) not in card] == []
    for pair in read_definitions().pairs:
        assert pair.adverbs in pairs
        assert set(pair.cues.get("motion", ())) <= set(CHANNELS)
        assert all(version.scales.keys() <= pair.cues.keys() for version in pair.versions)
        for name, *others in pair.words:
            assert {lexicon.adverb_of.get(word, name) for word in others} <= {name}


@pytest.mark.parametrize("name", read_definitions().sources)
def test_the_own_preset_has_the_streams_that_were_measured(name):
    """If a stream's numbers change, the rules must be calibrated and measured again."""
    source = read_definitions().sources[name]
    assert source.settings in read_yaml(ROOT / "data/presets/own.yaml")["streams"].values()
    if "model" in source.settings and not assets.is_cached(source.settings["model"]):
        pytest.skip(f"{source.settings['model']} has not been downloaded")
    (stream,) = open_streams({name: source.settings}).values()
    assert source.identity.items() <= stream.identity.items()
