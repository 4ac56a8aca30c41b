"""Predicts how the action in a video is done.

Imports take most of the time for a short clip, so what only some calls need is imported there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline import paths
from pipeline.errors import BadClipError, UserError
from pipeline.features.run_streams import ClipFeatures, ClipJob, extract_clips
from pipeline.features.streams.quality import SLOWEST_TRUSTED_RATE
from pipeline.features.views import View
from pipeline.inference.saved import SavedModel
from pipeline.inference.terms import Query
from pipeline.inference.windows import Window, cut_into_windows, frame_rate_of, views_to_extract
from pipeline.learning.models.descriptions import PRETRAINED
from pipeline.video.decode import Span

ACTIONS_LISTED = 5
SECONDS_LISTED = 3
MIN_EXTRA_ACTION_CONFIDENCE = 0.5  # For each recognised action after a video's likeliest.
AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class PairPrediction:
    adverbs: tuple[str, str]
    grounded: bool  # Whether the pair has a rule, or a training label for this action.
    winner: str | None  # None if not grounded or not familiar, unless the caller asks to guess.
    confidence: float | None  # From 0.5 to 1.
    seconds: list[int]  # The seconds that counted most, from the start of the video.


@dataclass(frozen=True)
class Segment:
    start_seconds: int
    end_seconds: int
    action: str  # The action whose adverbs are predicted.
    actions: dict[str, float]  # The likeliest actions. Empty if the caller named the action.
    pairs: list[PairPrediction]
    attention: list[float]  # The share of each second.
    familiar: bool  # Whether the segment is like the training clips.


@dataclass(frozen=True)
class Prediction(Segment):
    """The prediction for a whole video."""

    video: str
    timeline: list[Segment]  # Empty unless the video is at least twice as long as a training clip.
    calibrated: bool
    notes: list[str]


class ExtractedVideo(NamedTuple):
    path: str
    windows: list[Window]
    frame_rate: float

    @property
    def whole(self) -> Window:
        features = torch.cat([window.features for window in self.windows])
        is_familiar = sum(window.familiar for window in self.windows) > len(self.windows) / 2
        return Window(0, len(features), features, is_familiar)


class Question(NamedTuple):
    """A video that has been read, and the action whose adverbs are wanted."""

    video: ExtractedVideo
    query: Query
    class_scores: dict[str, float] | None = None  # If the action was recognised among classes.


class Predictor:
    """Predicts adverbs with a saved model. Its networks stay loaded from one call to the next."""

    def __init__(
        self,
        model: AnyPath = paths.SAVED_MODEL_DIR,
        frame_rate: float | None = None,
        use_store: bool = False,
    ) -> None:
        """`model` is a saved model's folder, or the word "pretrained" for the no-label rules.

        With a `frame_rate`, a folder of numbered frames counts as a video.
        With `use_store`, features are kept for later calls, but no answer comes until all of a
        call's videos have been read.
        """
        self.frame_rate = frame_rate
        self.use_store = use_store
        self.model: SavedModel
        if model == PRETRAINED:
            from pipeline.inference.pretrained import describe_for_videos
            from pipeline.inference.pretrained_model import PretrainedModel

            self.model = PretrainedModel(describe_for_videos())
        else:
            self.model = SavedModel(Path(model))

    def predict(self, video: AnyPath, action: str | None = None, guess: bool = False) -> Prediction:
        """Raises UserError if the video cannot be read."""
        (outcome,) = self.predict_each([video], [action], guess)
        if isinstance(outcome, UserError):
            raise outcome
        return outcome

    def predict_each(
        self, videos: Sequence[AnyPath], actions: Sequence[str | None], guess: bool = False
    ) -> Iterator[Prediction | UserError]:
        """Yields a prediction for each video in order, or an error if it cannot be read."""
        for question in self.read_each(videos, actions):
            yield question if isinstance(question, UserError) else self.answer(question, guess)

    def predict_among(
        self, videos: Sequence[Path], classes: dict[str, str], guess: bool = False
    ) -> Iterator[Prediction | UserError]:
        """Recognises which of `classes` each video shows, and yields a prediction for each one."""
        for question in self.read_among(videos, classes):
            yield question if isinstance(question, UserError) else self.answer(question, guess)

    def read_each(
        self, videos: Sequence[AnyPath], actions: Sequence[str | None]
    ) -> Iterator[Question | UserError]:
        """The slow half of `predict_each`."""
        for video in videos:
            if not Path(video).exists():
                raise UserError(f"{video} does not exist.")
        queries = {verb: self.model.terms.action(verb) for verb in set(actions)}
        for extracted, verb in zip(self._extract(videos), actions, strict=True):
            if isinstance(extracted, UserError):
                yield extracted
            else:
                yield Question(extracted, queries[verb])

    def read_among(
        self, videos: Sequence[Path], classes: dict[str, str]
    ) -> Iterator[Question | UserError]:
        """The slow half of `predict_among`."""
        from pipeline.zero_shot.recognise import Recogniser

        recognised = Recogniser(classes, frame_rate=self.frame_rate).recognise_each(videos)
        for video, scores in zip(videos, recognised, strict=True):
            if isinstance(scores, UserError):
                yield scores
                continue
            (extracted,) = self._extract([video])
            if isinstance(extracted, UserError):
                yield extracted
                continue
            for rank, (verb, confidence) in enumerate(scores.items()):
                if rank == 0 or confidence >= MIN_EXTRA_ACTION_CONFIDENCE:
                    yield Question(extracted, self.model.terms.action(verb), scores)

    @cached_property
    def _views(self) -> dict[str, View]:
        return views_to_extract(self.model)

    def _features(self, videos: Sequence[AnyPath]) -> Iterator[ClipFeatures | BadClipError]:
        if not self.use_store:
            span = Span(frame_rate=self.frame_rate)
            names = list(self._views)
            jobs = [ClipJob(str(path), Path(path).absolute(), span, names) for path in videos]
            yield from (features for _, features in extract_clips(self._views, jobs))
            return
        from pipeline.features.extract import ExtractedClips
        from pipeline.video.clips import whole_clip

        clips = [whole_clip(Path(video), self.frame_rate) for video in videos]
        extracted = ExtractedClips(clips, self._views)
        for clip in clips:
            try:
                yield extracted.features_of(clip)
            except BadClipError as error:
                yield error

    def _extract(self, videos: Sequence[AnyPath]) -> Iterator[ExtractedVideo | UserError]:
        for path, features in zip(videos, self._features(videos), strict=True):
            if isinstance(features, BadClipError):
                yield UserError(f"{path} is {features.reason}: {features}.")
            else:
                frame_rate = frame_rate_of(features)
                yield ExtractedVideo(str(path), cut_into_windows(self.model, features), frame_rate)

    def answer(self, question: Question, guess: bool = False) -> Prediction:
        video, query, class_scores = question
        withheld = self.model.withheld(video.frame_rate)
        whole = self._predict_window(video.whole, query, guess, withheld)
        if class_scores:
            whole = replace(whole, actions=class_scores)
        timeline = []
        if len(video.windows) > 1:
            timeline = [
                self._predict_window(part, query, guess, withheld) for part in video.windows
            ]

        description = self.model.description
        notes = list(query.notes)
        if video.frame_rate < SLOWEST_TRUSTED_RATE:
            outcome = " The pairs that need motion get no answer." if any(withheld) else ""
            notes.append(
                f"The video has under {SLOWEST_TRUSTED_RATE} frames a second, "
                f"which is too few to measure motion.{outcome}"
            )
        calibrated = description.calibration_rows > 0
        if not calibrated:
            notes.append("Confidences are not calibrated, because training had no validation rows.")
        if not whole.familiar:
            outcome = "these answers are guesses" if guess else "it gets no answer without --guess"
            notes.append(f"The video is {description.why_unfamiliar}, so {outcome}.")
        return Prediction(
            **vars(whole), video=video.path, timeline=timeline, calibrated=calibrated, notes=notes
        )

    def _predict_window(
        self, window: Window, query: Query, guess: bool, withheld: list[bool]
    ) -> Segment:
        description = self.model.description
        start, end, features, is_familiar = window
        likeliest = {}
        if query.action is None:
            scores = self.model.action_probabilities([features])[0]
            for score, n in zip(*scores.topk(min(ACTIONS_LISTED, len(scores))), strict=True):
                likeliest[description.actions[n]] = round(float(score), 4)
        action = query.action or next(iter(likeliest))
        index = description.action_index(action)
        log_odds = self.model.log_odds([features], torch.tensor([[index]]))[0, 0]
        attention = self.model.adverb_model.second_shares(features, index)  # Pairs x seconds
        grounded = description.grounded[index].tolist()

        pairs = []
        for pair, adverbs in enumerate(description.pairs):
            may_answer = guess or (grounded[pair] and is_familiar)
            if not may_answer or withheld[pair] or log_odds[pair] == 0:
                pairs.append(PairPrediction(adverbs, grounded[pair], None, None, []))
                continue
            winner = adverbs[1] if log_odds[pair] < 0 else adverbs[0]
            confidence = round(float(log_odds[pair].abs().sigmoid()), 4)
            seconds = [start + second for second in _top_seconds(attention[pair])]
            pairs.append(PairPrediction(adverbs, grounded[pair], winner, confidence, seconds))

        if any(grounded):
            attention = attention[grounded]
        shares = [round(share, 4) for share in attention.mean(dim=0).tolist()]
        return Segment(start, end, action, likeliest, pairs, shares, is_familiar)


def _top_seconds(attention: Tensor) -> list[int]:
    """Returns the seconds with the most attention, among those with at least an even share."""
    top = attention.topk(min(SECONDS_LISTED, len(attention)))
    even_share = 0.999 / len(attention)  # A little less, to allow for rounding.
    return sorted(top.indices[top.values >= even_share].tolist())
