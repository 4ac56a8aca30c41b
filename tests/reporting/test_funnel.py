"""The account of dropped rows, from captions to labels."""

import re

from pipeline.reporting.funnel import funnel
from pipeline.reporting.reasons import MEANINGS, UNKNOWN, explain
from pipeline.storage.schemas import ANNOTATIONS, CAPTIONS
from tests.annotations import status_of
from tests.conftest import ROOT
from tests.reporting.made_up import PARAMS


def codes_in(page, heading, column):
    section = (
        (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    )
    cells = [line.split("|")[column] for line in section.splitlines() if line.startswith("|")]
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_every_documented_reason_is_explained():
    reasons = codes_in("reference/formats.md", "Dropped rows", 2)
    reasons |= codes_in("how-to/download-clips.md", "Read the status", 1) - {"ok"}
    assert len(reasons) > 40
    assert reasons - MEANINGS.keys() == set()


def test_a_threshold_is_the_one_in_the_params():
    settings = PARAMS.filter.model_copy(update={"min_uses": 37})
    params = PARAMS.model_copy(update={"filter": settings})
    assert explain("too_few_uses", params).threshold == "Under 37 rows (filter.min_uses)"


def test_the_steps_add_up_and_each_reason_has_an_example_from_the_study():
    def row(clip, dropped=None, **words):
        return {"dataset": "d", "clip_id": clip, "dropped": dropped, **words}

    captions = CAPTIONS.of(
        [row("a"), row("b"), row("c", "no_pair", caption="A man\ntalks"), row("d", "brand_new")]
    )
    pairs = ANNOTATIONS.of(
        [
            row("a", "negated", verb="run", adverb_word="fast", caption="He does not run fast"),
            row("a", action="run", adverb="slowly"),
            row("b", action="cut", adverb="gently"),
            row("b", action="cut", adverb="slowly"),
        ]
    )
    clips = status_of(pairs, missing=["b"]).assign(detail="It is private")
    steps = list(funnel({"captions": captions, "pairs": pairs, "clips": clips}, [], PARAMS))
    assert [(step.read, step.kept) for step in steps] == [(4, 2), (4, 3), (3, 1)]
    drops = {drop.reason: drop for step in steps for drop in step.drops}
    assert {reason: (drop.rows, drop.example) for reason, drop in drops.items()} == {
        "no_pair": (1, '"A man talks", c'),
        "brand_new": (1, "d"),
        "negated": (1, 'run fast, "He does not run fast", a'),
        "gone": (2, "cut gently, b, It is private"),
    }
    assert (drops["brand_new"].meaning, drops["gone"].meaning) == (UNKNOWN, MEANINGS["gone"])
