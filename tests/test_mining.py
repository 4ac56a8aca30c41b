import pytest

from pipeline.captions import parsing
from pipeline.captions.mining import mine_pairs
from pipeline.tables import CAPTIONS

# A minus marks a negated pair. These also guard parsing.ALGORITHM_VERSION.
CASES = {
    "A man slowly folds a shirt.": ["fold slowly"],
    "She stirred quickly and then poured gently.": ["stir quickly", "pour then", "pour gently"],
    "He cuts the bread slowly and carefully.": ["cut slowly", "cut carefully"],
    "TWO PEOPLE ARE RUNNING QUICKLY.": ["run quickly"],
    "A very tall man holds a fast car.": [],
    "The ball does not bounce quickly.": ["-bounce quickly"],
    "A disc never rolls upwards.": ["-roll upwards"],
    "He dances outdoors without moving fast.": ["dance outdoors", "-move fast"],
    "A man does not run or jump quickly.": ["-jump quickly"],
    "The box rolls not quickly but slowly.": ["-roll quickly", "roll slowly"],
    "He is no longer walking slowly.": ["-walk longer", "-walk slowly"],
}


def captions(texts):
    return CAPTIONS.of({"clip_id": str(n), "caption": text} for n, text in enumerate(texts))


def test_pairs_from_the_roberta_model():
    found = {text: [] for text in CASES}
    for row in mine_pairs(captions(CASES), "en_core_web_trf").to_dicts():
        sign = "-" if row["dropped"] == "negated" else ""
        found[row["caption"]].append(f"{sign}{row['verb']} {row['adverb_word']}")
    assert found == CASES


def test_no_caption_is_parsed_twice(monkeypatch):
    old, new = "A man walks slowly.", "A dog runs quickly."
    mine_pairs(captions([old, "Something else."]), "en_core_web_sm")
    parsed, parse = [], parsing._parse
    monkeypatch.setattr(parsing, "_parse", lambda t, model: parsed.extend(t) or parse(t, model))
    pairs = mine_pairs(captions([new, old, new]), "en_core_web_sm")
    assert parsed == [new]
    assert pairs.select("clip_id", "verb").rows() == [("0", "run"), ("1", "walk"), ("2", "run")]


def test_a_stopped_run_keeps_its_shards(monkeypatch, own_store):
    monkeypatch.setattr(parsing, "CAPTIONS_PER_SHARD", 2)
    shards = parsing.parse_captions(captions("abcde")["caption"], "en_core_web_sm")
    next(shards)
    with pytest.raises(KeyboardInterrupt):
        shards.throw(KeyboardInterrupt)
    assert len(list(own_store.rglob("*.parquet"))) == 1
