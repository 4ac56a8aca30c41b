"""The errors that users can correct. Any other exception is a bug, and keeps its traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names what is wrong and says what to do."""


class BadClipError(Exception):
    """A clip cannot be used. `reason` is the code that goes in its row of a status table."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return BadClipError, (self.reason, str(self))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing when none is near."""
    nearest = get_close_matches(word, sorted(choices), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def unknown(what: str, word: str, choices: Iterable[str]) -> UserError:
    names = list(choices)
    return UserError(f"{what}: '{word}' is not one of {', '.join(names)}.{suggest(word, names)}")
