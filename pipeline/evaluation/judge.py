"""The metrics, with a bootstrap that resamples whole source videos.

Each gives an array of percentages: for the rows as they are, and then for each resample.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
ACCURACIES = ("over_adverbs", "over_clips")
MEAN_PRECISIONS = ("map_w", "map_m")
FEW_TEST_ROWS = 30  # With fewer, a bootstrap can give an interval of no width.


def resampled_videos(video_ids: pl.Series, resamples: int) -> tuple[Array, Array]:
    """Each row's video as an index, and how often each is drawn: once, then in each resample."""
    # Rows of one video rise and fall together, so the video is the unit that is drawn.
    video = video_ids.rank("dense").to_numpy().astype(np.int64) - 1
    videos = int(video.max()) + 1
    draws = np.random.default_rng(0).multinomial(videos, np.full(videos, 1 / videos), resamples)
    return video, np.vstack([np.ones(videos), draws])


def average_precision(
    scores: Array, is_positive: Array, video: Array, weights: Array
) -> tuple[Array, Array]:
    """For each resample, with its number of positives. A score of -infinity is never retrieved."""
    drawn = weights.T.astype(np.float32)  # Whole numbers, so exact.
    # Rows that tie share the precision at the last of them, as in scikit-learn.
    levels = np.unique(-scores[is_positive & np.isfinite(scores)])
    level, shape = np.searchsorted(levels, -scores), (len(levels) + 1, len(drawn))
    rows, positives = np.zeros((2, *shape), np.float32)
    np.add.at(rows, (level, video), 1)
    np.add.at(positives, (level, video), is_positive)
    found, retrieved = positives @ drawn, (rows[:-1] @ drawn).cumsum(axis=0)
    precision = found[:-1].cumsum(axis=0) / retrieved.clip(min=1)
    count = found.sum(axis=0, dtype=np.float64)
    average = (precision * found[:-1]).sum(axis=0) / count.clip(min=1)
    return np.where(count > 0, average, average[0]), count  # No class drops out of a resample.


@dataclass(frozen=True)
class Judge:
    """Scores predictions for one set of rows. All meet the same resamples, so they are paired."""

    adverb: Array  # For each row, as indices,
    antonym: Array
    video: Array
    weights: Array  # and how often each resample draws each video.
    chosen: Array  # The rows that count.

    @classmethod
    def of(cls, rows: pl.DataFrame, antonyms: pl.DataFrame, resamples: int) -> Self:
        adverbs = antonyms["adverb"].to_list()
        adverb = np.array([adverbs.index(name) for name in rows["adverb"]])
        antonym = np.array([adverbs.index(name) for name in antonyms["antonym"]])
        video, weights = resampled_videos(rows["video_id"], resamples)
        return cls(adverb, antonym[adverb], video, weights, np.ones(rows.height, bool))

    def only(self, chosen: Array) -> Self:
        """For the accuracy on some of the rows."""
        return replace(self, chosen=chosen)

    def unresampled(self) -> Self:
        return replace(self, weights=self.weights[:1])

    def credit(self, scores: Array) -> Array:
        """From rows x adverbs: 1 where the adverb beats its antonym, and a half for a tie."""
        row = np.arange(len(self.adverb))
        return (np.sign(scores[row, self.adverb] - scores[row, self.antonym]) + 1) / 2

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array]:
        """The weights of the chosen rows' videos, and each row's video and adverb among those."""
        videos, video = np.unique(self.video[self.chosen], return_inverse=True)
        _, adverb = np.unique(self.adverb[self.chosen], return_inverse=True)
        return self.weights[:, videos], video, adverb

    def accuracy(self, credit: Array, metric: str) -> Array:
        """A resample moves the figure by its videos' residuals, in place of being scored afresh.

        Scored afresh, it would often lack the rarest adverbs, and so average something else.
        """
        weights, video, adverb = self._cells
        group = adverb if metric == "over_adverbs" else np.zeros_like(adverb)
        rows, right = np.zeros((2, weights.shape[1], group.max() + 1))
        np.add.at(rows, (video, group), 1)
        np.add.at(right, (video, group), credit[self.chosen])
        shares = right.sum(axis=0) / rows.sum(axis=0)
        # Few videos understate their own spread, and one shows none: it is measured from chance.
        videos = (rows > 0).sum(axis=0)
        residuals = right - rows * np.where(videos > 1, shares, 0.5)
        scale = np.sqrt(videos / (videos - 1).clip(min=1)) / rows.sum(axis=0)
        return 100 * (shares.mean() + (weights - 1) @ (residuals * scale).mean(axis=1))

    def mean_precisions(self, scores: Array) -> dict[str, Array]:
        """Each adverb ranks all rows, and counts once (M) or as often as it has rows (W)."""
        averages, counts = np.stack(
            [
                average_precision(
                    scores[:, adverb], self.adverb == adverb, self.video, self.weights
                )
                for adverb in np.unique(self.adverb)
            ],
            axis=1,
        )
        return {
            "map_w": 100 * np.average(averages, axis=0, weights=counts),
            "map_m": 100 * np.mean(averages, axis=0),
        }


def estimate(resampled: Array, confidence: float, least: float = 0) -> tuple[float, float, float]:
    """The figure, and the ends of its interval. A difference passes its own `least`."""
    low, high = np.percentile(resampled[1:], [50 - 50 * confidence, 50 + 50 * confidence])
    return float(resampled[0]), max(float(low), least), min(float(high), 100)
