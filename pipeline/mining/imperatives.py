"""Finds pairs in commands like "peel potato slowly", whose verb the parser may tag as a noun."""

from collections.abc import Iterator
from itertools import groupby

from pipeline.mining.grammar import PARTICLES, Parse
from pipeline.mining.lexicon import Lexicon

MAX_COMMAND_WORDS = 9
_BETWEEN_CLAUSES = frozenset({",", ".", ";", ":", "!", "and", "then", "now", "next", "first"})


def _clauses(parse: Parse) -> Iterator[list[int]]:
    tokens = range(len(parse.words))
    for is_between, clause in groupby(tokens, lambda token: parse.words[token] in _BETWEEN_CLAUSES):
        if not is_between:
            yield list(clause)


def _is_statement(parse: Parse, verb: int, first: int, lexicon: Lexicon) -> bool:
    """Whether the parser is right about `verb`, so the clause is no command: "train moves fast"."""
    word = parse.words[verb]
    if word.endswith("ing") or parse.children(verb, "aux", "auxpass"):
        return True
    is_known = lexicon.lemma_of(word, parse.lemmas[verb]) in lexicon.action_of
    has_other_subject = any(subject != first for subject in parse.children(verb, "nsubj"))
    return is_known and (word not in lexicon.action_of or has_other_subject)


def imperative_pairs(parse: Parse, lexicon: Lexicon, parsed: dict[int, int]) -> dict[int, int]:
    """Maps each adverb in a command to its verb. `parsed` is the same map from the parser."""
    verbs: dict[int, int] = {}
    for number, clause in enumerate(_clauses(parse)):
        adverbs = [
            token
            for token in clause
            if parse.words[token] in lexicon.adverb_forms
            and parse.words[token] not in PARTICLES
            and (parse.words[token].endswith("ly") or token == clause[-1])
        ]
        first = next((token for token in clause if token not in adverbs), None)
        if first is None or parse.words[first] not in lexicon.action_of:
            if number == 0:
                break  # This is a description, so its later clauses only look like commands.
            continue
        if len(clause) > MAX_COMMAND_WORDS or any(parse.tags[token] == "AUX" for token in clause):
            continue
        for adverb in adverbs:
            verb = parsed.get(adverb, first)
            if verb == first or not _is_statement(parse, verb, first, lexicon):
                verbs[adverb] = first
    return verbs
