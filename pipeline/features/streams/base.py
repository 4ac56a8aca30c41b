"""What a feature stream provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pipeline.config.sections import Section
from pipeline.video.snippet import Snippet

Rows = NDArray[np.float32]  # seconds x width


class Stream(ABC):
    """Making one finds its weights, so that a missing model stops the run before any work."""

    Settings: ClassVar[type[Section]]
    # All that decides the numbers: settings, weight hashes and a version, which is raised when
    # the same snippet would give other features. Stored features are keyed by it.
    identity: dict[str, Any]
    # A stream that gains nothing from a batch takes fewer, and its clip is shared among the cores.
    snippets_per_call = 8
    is_loaded = False
    samples_whole = False  # The setting `sampling`, which every stream has.

    @abstractmethod
    def __init__(self, settings: Any, key: str) -> None:
        """`key` is the place of `settings` in params.yaml, for messages."""

    def earlier_identity(self) -> dict[str, Any]:
        """Under which release 0.1.0 stored the same features."""
        return self.identity

    def load(self) -> None:  # noqa: B027
        """Slow preparation, on the machine that extracts. Until then a stream is small to send."""

    def ensure_loaded(self) -> None:
        if not self.is_loaded:
            self.load()
            self.is_loaded = True

    @abstractmethod
    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        """A row for each snippet. Several threads call this at once."""
