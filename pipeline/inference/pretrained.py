"""Describes the no-label rules as a saved model. Importing this module does not import torch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline import paths
from pipeline.config.study import shipped
from pipeline.errors import UserError
from pipeline.features.identity import read_identity
from pipeline.features.rules.definitions import read_definitions
from pipeline.features.rules.linear import RULES_FILE, read_rules, rule_for
from pipeline.features.shards import Manifest
from pipeline.inference.terms import Query, Terms, checked_words
from pipeline.learning.models.descriptions import PRETRAINED, SavedDescription
from pipeline.mining.lexicon import load_lexicon
from pipeline.storage.files import file_sha256, fingerprint

NOTE = "These answers come from pretrained models alone, with no labels."
ANY_ACTION = "move"  # The rules are the same for every action. This stands in if none is named.
WINDOW_SECONDS = 4  # The rules were calibrated on clips of about this length, or shorter.
TRUST = 0.96  # The rules were measured on few kinds of footage, so confidence stops at 98%.


def _description(ruled_pairs: list[tuple[str, str]], **inputs: Any) -> SavedDescription:
    """It lists every pair of the lexicon, so that an answer can say which ones have no rule."""
    lexicon = load_lexicon(shipped() / paths.LEXICON_FILE)
    pairs = list(lexicon.antonym_of.items())[::2]
    adverbs = {form: lexicon.adverb_of[word] for form, word in lexicon.adverb_forms.items()}
    definitions = read_definitions().pairs
    for definition in definitions:
        adverbs |= {word: words[0] for words in definition.words for word in words}
    return SavedDescription(
        method=PRETRAINED,
        encoder="",
        task="",
        regime="",
        actions=[ANY_ACTION],
        pairs=pairs,
        ruled_pairs=ruled_pairs,
        labels={},
        verbs={},
        adverbs=adverbs,
        clip_seconds=WINDOW_SECONDS,
        slopes=[1] * len(pairs),
        trusts=[TRUST] * len(pairs),
        calibration_rows=sum(pair.calibration_rows for pair in definitions),
        first_adverb_shares=[[0.5] * len(pairs)],
        **inputs,
    )


def describe_for_videos(query: str | None = None) -> SavedDescription:
    """Every pair that has a rule or, given a query, its pair and only the streams of that."""
    definitions = read_definitions()
    pairs = [pair for pair in definitions.pairs if pair.passed]
    if query is not None:
        adverb = PretrainedTerms(describe_for_videos(), Path()).query(query).adverb
        pairs = [pair for pair in pairs if adverb in pair.adverbs]
    sources = {name: definitions.sources[name] for pair in pairs for name in pair.passed[0].scales}
    return _description(
        [pair.adverbs for pair in pairs],
        streams={name: source.settings for name, source in sources.items()},
        identities={name: source.identity for name, source in sources.items()},
        sha256={"definitions": fingerprint(definitions.model_dump())},
    )


def describe_for_features(folder: Path) -> SavedDescription:
    """The pairs that have a rule for the streams in a study's folder of features."""
    rules = read_rules(folder)
    streams = Manifest.read(folder).streams
    pairs = [pair.adverbs for pair in read_definitions().pairs]
    chosen = {pair: rule for pair in pairs if (rule := rule_for(pair, rules, streams))}
    if not chosen:
        raise UserError("This study's streams have no rules. Search its videos with --in.")
    names = [name for rule in chosen.values() for name in rule.weights]
    return _description(
        list(chosen),
        streams={name: {} for name in names},
        identities={name: read_identity(folder / name) for name in names},
        sha256={RULES_FILE: file_sha256(folder / RULES_FILE)},
    )


def _caveats(pairs: list[tuple[str, str]]) -> list[str]:
    """What must be said beside the answers for these pairs."""
    definitions = read_definitions().pairs
    return [pair.caveat for pair in definitions if pair.caveat and pair.adverbs in pairs]


def closing_notes(description: SavedDescription) -> list[str]:
    """What holds for all the predictions of a command, and so is said once."""
    pairs = ("/".join(pair) for pair in description.pairs if pair not in description.ruled_pairs)
    unanswered = (
        f"Not answered, because nothing was shown to work without labels: {', '.join(pairs)}."
    )
    return [*_caveats(description.ruled_pairs), unanswered]


class PretrainedTerms(Terms):
    """Takes any verb as it is, because no rule depends on the action."""

    def action(self, verb: str | None) -> Query:
        return Query(ANY_ACTION if verb is None else checked_words(verb), None, [NOTE])

    def query(self, text: str) -> Query:
        description = self.description
        answered = ", ".join(map("/".join, description.ruled_pairs))
        advice = f"Here they answer for {answered}. For other adverbs, label clips in a study."
        query = self.find_adverb(text)
        if query is None or query.adverb is None:
            raise UserError(f"'{text}' has no adverb that the pretrained models know. {advice}")
        pair, _ = description.pair_and_sign(query.adverb)
        if description.pairs[pair] not in description.ruled_pairs:
            adverbs = " from ".join(description.pairs[pair])
            raise UserError(f"Pretrained models have not been shown to tell {adverbs}. {advice}")
        notes = [*query.notes, *_caveats([description.pairs[pair]])]
        if query.action != ANY_ACTION:
            notes.append(f"They rank clips by the adverb only, so '{query.action}' has no effect.")
        return replace(query, notes=notes)
