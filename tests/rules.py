"""No-label rules for tests, in place of those in rules.yaml."""

from pipeline.features.rules import definitions
from pipeline.features.streams import open_streams
from pipeline.storage.files import write_json


def source(settings):
    (stream,) = open_streams({"stream": settings}).values()
    return {"settings": settings, "identity": stream.identity}


def pair(adverbs, cues, *versions, **others):
    """Without `versions`, there is one that passed, with every cue at a scale of 1."""
    versions = versions or [{"scales": dict.fromkeys(cues, 1), "passed": True}]
    return {"adverbs": adverbs.split("/"), "cues": cues, "versions": list(versions), **others}


def use(monkeypatch, folder, sources, pairs):
    write_json(folder / "rules.yaml", {"sources": sources, "pairs": pairs})  # JSON is YAML.
    monkeypatch.setattr(definitions, "DEFINITIONS_FILE", folder / "rules.yaml")
