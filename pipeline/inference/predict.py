"""How the action in a video is done."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.extract import Job, extract_clips
from pipeline.features.streams.frame_rate import FrameRate
from pipeline.features.views import beside
from pipeline.inference.description import SAVED_MODEL
from pipeline.inference.saved import SavedModel
from pipeline.storage.tables import SLOWEST_TRUSTED_RATE
from pipeline.video.decode import Span
from pipeline.video.faults import BadClipError

ACTIONS_RANKED, SECONDS_NAMED = 5, 3
_RATE = "frame rate"
VideoPath = str | PathLike[str]


@dataclass(frozen=True)
class Verdict:
    adverbs: tuple[str, str]
    grounded: bool  # Whether training had a label of this pair for this action.
    winner: str | None  # None if not grounded or not familiar, unless a guess is asked for.
    confidence: float | None  # From 0.5 to 1.
    seconds: list[int]  # Those that counted most, from the start of the video.


@dataclass(frozen=True)
class Segment:
    start_seconds: int
    end_seconds: int
    action: str  # At which the pairs are judged.
    actions: dict[str, float]  # The likeliest, unless the action was given.
    pairs: list[Verdict]
    attention: list[float]  # Each second's share.
    familiar: bool  # Whether it is like the training clips.


@dataclass(frozen=True)
class Prediction(Segment):
    """The whole video."""

    video: str
    timeline: list[Segment]  # Empty unless it is at least twice as long as a training clip.
    calibrated: bool
    notes: list[str]


class Predictor:
    """Keeps its networks loaded from one call to the next."""

    def __init__(self, model: VideoPath = SAVED_MODEL, frame_rate: float | None = None) -> None:
        """With a `frame_rate`, a folder of numbered frames is a video too."""
        self.frame_rate = frame_rate
        self.model = SavedModel(Path(model))

    def predict(
        self, video: VideoPath, action: str | None = None, guess: bool = False
    ) -> Prediction:
        """Raises UserError if the video cannot be read."""
        (outcome,) = self.predict_each([video], [action], guess)
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def predict_each(
        self, videos: Sequence[VideoPath], actions: Sequence[str | None], guess: bool = False
    ) -> Iterator[Prediction | UserError]:
        """In order, with videos decoded side by side. One that cannot be read gives its error."""
        for video in (video for video in videos if not Path(video).exists()):
            raise UserError(f"{video} does not exist.")
        queries = {verb: self.model.terms.action(verb) for verb in set(actions) if verb is not None}
        views = self.model.views_with_contrast | {_RATE: beside(self.model.views, FrameRate())}
        jobs = [
            Job(str(video), Path(video).absolute(), Span(frame_rate=self.frame_rate), list(views))
            for video in videos
        ]
        for (video, features), verb in zip(extract_clips(views, jobs), actions, strict=True):
            if isinstance(features, BadClipError):
                yield UserError(f"{video} is {features.reason}: {features}.")
                continue
            action, notes = (
                (None, []) if verb is None else (queries[verb].action, queries[verb].notes)
            )
            if np.median(features[_RATE]) < SLOWEST_TRUSTED_RATE:
                slow = f"It has under {SLOWEST_TRUSTED_RATE} pictures a second, too few for motion."
                notes = [*notes, slow]
            yield self._prediction(video, features, action, guess, notes)

    def _prediction(
        self,
        video: str,
        features: dict[str, Any],
        action: str | None,
        guess: bool,
        notes: list[str],
    ) -> Prediction:
        seconds, familiar = self.model.joined(features), self.model.familiar_windows(features)
        windows = self.model.description.windows(len(seconds))
        timeline = [
            self._segment(seconds[start:end], start, action, guess, is_familiar)
            for (start, end), is_familiar in zip(windows, familiar, strict=True)
        ]
        if len(timeline) > 1:
            whole = self._segment(seconds, 0, action, guess, 2 * sum(familiar) > len(familiar))
        else:
            whole = timeline.pop()
        if not (calibrated := self.model.description.calibration_rows > 0):
            notes = [*notes, "Confidences are not calibrated: training had no validation rows."]
        if not whole.familiar:
            outcome = "these answers are guesses" if guess else "it gets no answer without --guess"
            notes = [*notes, f"It is unlike every training clip, so {outcome}."]
        return Prediction(
            **vars(whole), video=video, timeline=timeline, calibrated=calibrated, notes=notes
        )

    def _segment(
        self, seconds: Tensor, start: int, action: str | None, guess: bool, familiar: bool
    ) -> Segment:
        known, ranked = self.model.description, {}
        if action is None:
            best = self.model.action_chances([seconds])[0].topk(
                min(ACTIONS_RANKED, len(known.actions))
            )
            ranked = {
                known.actions[n]: round(float(chance), 4) for chance, n in zip(*best, strict=True)
            }
            action = next(iter(ranked))
        index = known.actions.index(action)
        log_odds = self.model.log_odds([seconds], torch.tensor([[index]]))[0, 0]
        shares, grounded = (
            self.model.scorer.attention(seconds, index),
            known.grounded[index].tolist(),
        )

        def verdict(pair: int) -> Verdict:
            adverbs = known.pairs[pair]
            if not ((grounded[pair] and familiar) or guess) or log_odds[pair] == 0:
                return Verdict(adverbs, grounded[pair], None, None, [])
            most = shares[pair].topk(min(SECONDS_NAMED, len(seconds)))
            counted = most.indices[most.values >= 0.999 / len(seconds)].sort().values + start
            confidence = round(float(log_odds[pair].abs().sigmoid()), 4)
            winner = adverbs[int(log_odds[pair] < 0)]
            return Verdict(adverbs, grounded[pair], winner, confidence, counted.tolist())

        attention = (shares[grounded] if any(grounded) else shares).mean(dim=0)
        pairs = list(map(verdict, range(len(known.pairs))))
        rounded = [round(share, 4) for share in attention.tolist()]
        return Segment(start, start + len(seconds), action, ranked, pairs, rounded, familiar)
