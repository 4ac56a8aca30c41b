"""Clips ranked by an action and a manner. Only filling the index needs torch.

Sizes: N clips, K likeliest actions of each, P antonym pairs.
"""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.inference.description import SAVED_MODEL, Description
from pipeline.inference.terms import Query, Terms
from pipeline.storage.files import file_sha256, fingerprint, store
from pipeline.storage.schemas import CLIP_KEY, CLIPS, FEATURE_STATUS, SEARCH_INDEX
from pipeline.storage.tables import kept, records
from pipeline.video.folder import videos_under
from pipeline.video.frame_folders import frames_in

Array = NDArray[Any]
Place = str | PathLike[str]
UNUSUAL_BELOW = 1 / 3  # The share of an action's training clips that have the adverb.


@dataclass(frozen=True)
class Hit:
    video: str | None  # None for a clip that has features alone.
    clip_id: str | None  # In a study.
    start_seconds: float | None  # None if the video is the clip.
    end_seconds: float | None
    action: str
    adverb: str | None
    score: float  # The chance of the action, times that of the adverb.
    grounded: bool
    familiar: bool  # Whether it is like the training clips.


@dataclass(frozen=True)
class Results:
    action: str | None
    adverb: str | None
    notes: list[str]
    hits: list[Hit]


def _sigmoid(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _stamp(video: Path, frame_rate: float | None) -> str:
    if video.is_dir():
        return fingerprint(frame_rate, [_stamp(frame, None) for frame in frames_in(video)])
    status = video.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Index:
    def __init__(self, model: Place, table: pd.DataFrame) -> None:
        """From a SEARCH_INDEX table of that model's."""
        self._folder, self._known = Path(model), Description.read(Path(model))
        self._terms, self._places = Terms(self._known, self._folder), kept(table)
        self.unreadable: list[str] = table.dropna(subset="dropped")["video"].to_list()
        if self._places.empty:
            raise UserError(f"None of the videos can be read; {self.unreadable[0]}, for one.")
        self._actions, self._chances, log_odds = (
            self._places[column].list.flatten().to_numpy().reshape(len(self), -1)
            for column in ("actions", "chances", "log_odds")
        )
        self._log_odds = log_odds.reshape(*self._actions.shape, -1)  # N x K x P
        self._familiar = self._places["familiar"].to_numpy(bool)

    def __len__(self) -> int:
        return len(self._places)

    @staticmethod
    def _cache(model: Place, source: Path) -> Path:
        key = fingerprint(
            Description.read(Path(model)).key, str(source.resolve()), SEARCH_INDEX.version
        )
        return store("indices") / f"{key}.parquet"

    @classmethod
    def of_folder(
        cls, videos: Place, model: Place = SAVED_MODEL, frame_rate: float | None = None
    ) -> Self:
        """Only videos that are new or changed since the last call are read."""
        folder = Path(videos).resolve()
        cache = cls._cache(model, folder)
        stamps = {
            str(video): _stamp(video, frame_rate) for video in videos_under(folder, frame_rate)
        }
        if not stamps:
            raise UserError(f"{videos} is not a folder with videos in it.")
        earlier = SEARCH_INDEX.read_or_empty(cache)
        table = earlier[earlier["stamp"] == earlier["video"].map(stamps)]
        indexed = set(table["video"])
        if new := {video: stamp for video, stamp in stamps.items() if video not in indexed}:
            from pipeline.inference.indexing import index_videos
            from pipeline.inference.saved import SavedModel

            table = pd.concat([table, index_videos(SavedModel(Path(model)), new, frame_rate)])
        table = table.sort_values(["video", "start_seconds"], ignore_index=True)
        if new or len(table) != len(earlier):
            SEARCH_INDEX.write(table, cache)
        return cls(model, table)

    @classmethod
    def of_study(cls, study: Place = ".", model: Place | None = None) -> Self:
        """All of its clips that have features, whatever their role in training."""
        data, model = Path(study, "data"), model or Path(study, SAVED_MODEL)
        cache = cls._cache(model, data)
        if not (status_file := data / "features/status.parquet").exists():
            raise UserError("There are no features here. Run this in a study, or give --in DIR.")
        with_features = kept(FEATURE_STATUS.read(status_file))[CLIP_KEY]
        files = [data / f"clips/{name}.parquet" for name in sorted(set(with_features["dataset"]))]
        sources = [*files, status_file, *sorted(data.glob("features/*/stream.json"))]
        stamp = fingerprint(list(map(file_sha256, sources)))
        table = SEARCH_INDEX.read_or_empty(cache)
        if not (table["stamp"] == stamp).any():
            from pipeline.inference.indexing import index_features
            from pipeline.inference.saved import SavedModel
            from pipeline.video.places import file_of

            clips = with_features.merge(CLIPS.read_all(files), on=CLIP_KEY)
            videos = [
                clip["path"] and str(file_of(clip["origin"], clip["path"], Path(study)))
                for clip in records(clips[["origin", "path"]])
            ]
            places = clips[[*CLIP_KEY, "start_seconds", "end_seconds"]]
            places = places.assign(stamp=stamp, video=videos)
            table = index_features(SavedModel(Path(model)), data / "features", places)
            SEARCH_INDEX.write(table, cache)
        return cls(model, table)

    def _rows_of(self, action: str | None) -> tuple[Array, Array]:
        """The clips that may show it, and its rank in each. With none, each clip's likeliest."""
        if action is None:
            return np.arange(len(self)), np.zeros(len(self), int)
        clip, rank = np.nonzero(self._actions == self._known.actions.index(action))
        return clip, rank

    def _hit(self, clip: int, rank: int, adverb: str | None, score: float) -> Hit:
        action = self._actions[clip, rank]
        grounded = adverb is None or self._known.grounded[action, self._known.place_of(adverb)[0]]
        (place,) = records(self._places.iloc[[clip]])
        video, clip_id, start, end = (
            place[c] for c in ("video", "clip_id", "start_seconds", "end_seconds")
        )
        name = self._known.actions[action]
        return Hit(
            video,
            clip_id,
            start,
            end,
            name,
            adverb,
            round(float(score), 4),
            bool(grounded),
            bool(self._familiar[clip]),
        )

    @staticmethod
    def _best(scores: Array, top: int) -> Array:
        if top < 1:
            raise UserError(f"{top} hits were asked for. Ask for at least one.")
        least = np.partition(scores, -top)[-top] if top < len(scores) else 0
        chosen = np.flatnonzero((scores >= least) & (scores > 0))
        return chosen[np.argsort(-scores[chosen], kind="stable")][:top]

    def _eligible(self, guess: bool) -> tuple[Array, list[str]]:
        """Whether each clip may be a hit, and a note on those that may not."""
        if guess or self._familiar.all():
            return np.ones(len(self), bool), []
        count = f"{np.count_nonzero(~self._familiar):,} of the {len(self):,}"
        return self._familiar, [
            f"Left out as unlike every training clip: {count}. --guess ranks them too."
        ]

    def _ranked(self, query: Query, top: int, guess: bool) -> Results:
        clip, rank = self._rows_of(query.action)
        eligible, left_out = self._eligible(guess)
        clip, rank = clip[eligible[clip]], rank[eligible[clip]]
        notes = query.notes
        scores = self._chances[clip, rank]
        if query.adverb:
            pair, sign = self._known.place_of(query.adverb)
            sureness = _sigmoid(sign * self._log_odds[clip, rank, pair])
            grounded = self._known.grounded[self._actions[clip, rank], pair]
            scores = scores * sureness if query.action else sureness * grounded
            if query.action and not grounded.all():
                both = " or ".join(self._known.pairs[pair])
                notes = [*notes, f"Training gives no ground for '{query.action}' done {both}."]
        hits = [
            self._hit(clip[n], rank[n], query.adverb, scores[n]) for n in self._best(scores, top)
        ]
        return Results(query.action, query.adverb, notes + left_out, hits)

    def search(self, query: str, top: int = 10, guess: bool = False) -> Results:
        """For "fold gently", "fold" or "gently"."""
        return self._ranked(self._terms.query(query), top, guess)

    @cached_property
    def _sureness(self) -> Array:
        """N x P x 2: the chance of each adverb, at each clip's likeliest action."""
        first = _sigmoid(self._log_odds[:, 0])
        return np.stack([first, 1 - first], axis=2)

    @cached_property
    def _usual(self) -> Array:
        """Actions x P x 2"""
        first = np.array(self._known.usual, np.float32)
        return np.stack([first, 1 - first], axis=2)

    def unusual(self, action: str | None = None, top: int = 10, guess: bool = False) -> Results:
        """Supplement F: clips surely done in a way that few training clips of their action are."""
        query = self._terms.action(action) if action else Query(None, None, [])
        is_rare = (self._usual < UNUSUAL_BELOW) & self._known.grounded[..., None]
        if query.action:
            is_rare[np.arange(len(is_rare)) != self._known.actions.index(query.action)] = False
        surprise = (is_rare * (1 - self._usual))[self._actions[:, 0]] * self._sureness
        surprise = (surprise * (self._sureness > 0.5)).reshape(len(self), -1)
        eligible, left_out = self._eligible(guess)
        scores = surprise.max(axis=1) * self._chances[:, 0] * eligible
        adverbs = np.ravel(self._known.pairs)
        hits = [
            self._hit(n, 0, str(adverbs[surprise[n].argmax()]), scores[n])
            for n in self._best(scores, top)
        ]
        return Results(query.action, None, query.notes + left_out, hits)

    def describe(self, name: str | None = None, top: int = 10, guess: bool = False) -> Results:
        """Section 5.5: an unseen action as a known one and an adverb, and the nearest clips.

        With no name, the action is that of the indexed clips, and the adverb is the one that sets
        them furthest apart from its training clips.
        """
        if name:
            from pipeline.inference.saved import SavedModel

            action, adverb = SavedModel(self._folder).nearest_composition(name)
        else:
            eligible, left_out = self._eligible(guess)
            if not eligible.any():
                return Results(None, None, left_out, [])
            index = np.bincount(
                self._actions[eligible].ravel(), self._chances[eligible].ravel()
            ).argmax()
            action = self._known.actions[index]
            clip, rank = self._rows_of(action)
            first = _sigmoid(self._log_odds[clip, rank][eligible[clip]]).mean(axis=0)
            departure = np.stack([first, 1 - first], axis=1) - self._usual[index]
            departure[~self._known.grounded[index]] = -1
            adverb = str(np.ravel(self._known.pairs)[departure.argmax()])
        subject = f"'{name}' is" if name else "These clips are"
        return self._ranked(
            Query(action, adverb, [f"{subject} nearest to '{action} {adverb}'."]), top, guess
        )
