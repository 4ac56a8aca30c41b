"""Adverb-against-antonym accuracy, with a bootstrap that resamples whole source videos."""

from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.params import Evaluation

Array = NDArray[np.floating[Any]]
Metric = Literal["over_adverbs", "over_clips"]
METRICS: tuple[Metric, ...] = ("over_adverbs", "over_clips")


class Judge:
    """Scores predictions for one set of rows. All meet the same resamples, so they are paired."""

    def __init__(self, rows: pl.DataFrame, antonyms: pl.DataFrame, settings: Evaluation) -> None:
        adverbs = antonyms["adverb"].to_list()
        antonym = np.array([adverbs.index(name) for name in antonyms["antonym"]])
        self._adverb = np.array([adverbs.index(name) for name in rows["adverb"]])
        self._antonym = antonym[self._adverb]
        # Rows of one video rise and fall together, so the video is the unit that is drawn.
        self._video = rows["video_id"].rank("dense").to_numpy().astype(np.int64) - 1
        videos = int(self._video.max()) + 1
        self._shape = videos, len(adverbs)
        draws = np.random.default_rng(0).multinomial(
            videos, np.full(videos, 1 / videos), settings.resamples
        )
        self._weights = np.vstack([np.ones(videos), draws])  # The rows as they are come first.
        self._counts = self._totals(np.ones(rows.height))
        self._tails = 50 + 50 * settings.confidence * np.array([-1, 1])

    def _totals(self, values: Array) -> Array:
        by_video = np.zeros(self._shape)
        np.add.at(by_video, (self._video, self._adverb), values)
        return self._weights @ by_video

    def credit(self, scores: Array) -> Array:
        """From rows x adverbs: 1 where the adverb beats its antonym, and a half for a tie."""
        row = np.arange(len(self._adverb))
        return (np.sign(scores[row, self._adverb] - scores[row, self._antonym]) + 1) / 2

    def accuracies(self, credit: Array, metric: Metric) -> Array:
        """The percentage on the rows as they are, followed by that on each resample."""
        right = self._totals(credit)
        if metric == "over_clips":
            return 100 * right.sum(axis=1) / self._counts.sum(axis=1)
        return 100 * (right / self._counts.clip(min=1)).sum(axis=1) / (self._counts > 0).sum(axis=1)

    def estimate(self, accuracies: Array) -> tuple[float, float, float]:
        """The figure, and the ends of its interval."""
        low, high = np.percentile(accuracies[1:], self._tails)
        return float(accuracies[0]), float(low), float(high)
