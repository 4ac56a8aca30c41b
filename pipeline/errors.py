"""The failures that users can mend. Anything else is a bug, and keeps its traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names what is wrong and says what to do."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing when none is near."""
    nearest = get_close_matches(word, sorted(choices), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def unknown(what: str, word: str, choices: Iterable[str]) -> UserError:
    names = list(choices)
    return UserError(f"{what}: '{word}' is not one of {', '.join(names)}.{suggest(word, names)}")
