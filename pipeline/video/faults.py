"""Why a clip cannot be used."""


class BadClipError(Exception):
    """This clip cannot be used. `reason` goes in its row of a status table."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return BadClipError, (self.reason, str(self))
