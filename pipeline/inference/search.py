"""Ranks clips by an action and an adverb. Searching an existing index does not import torch.

Sizes: N clips, K likeliest actions of each clip, P antonym pairs, A actions.
"""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline import paths
from pipeline.errors import UserError
from pipeline.features.streams.quality import SLOWEST_TRUSTED_RATE
from pipeline.inference import pretrained
from pipeline.inference.terms import Query, Terms
from pipeline.learning.models.descriptions import PRETRAINED, SavedDescription
from pipeline.storage.files import file_sha256, fingerprint, store
from pipeline.storage.schemas import CLIP_KEY, CLIPS, FEATURE_STATUS, SEARCH_INDEX
from pipeline.storage.tables import kept, records
from pipeline.video.folder import frames_in, videos_under

if TYPE_CHECKING:
    from pipeline.inference.saved import SavedModel

Array = NDArray[Any]
AnyPath = str | PathLike[str]
# An adverb is unusual for an action if less than this share of its training clips get it.
UNUSUAL_BELOW = 1 / 3


@dataclass(frozen=True)
class Hit:
    video: str | None  # None for a clip that has features but no video.
    clip_id: str | None  # None outside a study.
    start_seconds: float | None  # None if the clip is the whole video.
    end_seconds: float | None
    action: str
    adverb: str | None
    score: float  # The probability of the action times that of the adverb.
    grounded: bool  # Whether the adverb's pair has a rule, or a training label for this action.
    familiar: bool  # Whether the clip is like the training clips.


@dataclass(frozen=True)
class Results:
    action: str | None
    adverb: str | None
    notes: list[str]
    hits: list[Hit]


def _sigmoid(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _for_both_adverbs(of_first: Array) -> Array:
    """Adds a last axis, with the probabilities of each pair's first and second adverb."""
    return np.stack([of_first, 1 - of_first], axis=-1)


def _top_positions(scores: Array, top: int) -> Array:
    """Returns the positions of the highest positive scores. Ties keep their order."""
    if top < 1:
        raise UserError(f"The number of hits must be at least 1, not {top}.")
    lowest = np.partition(scores, -top)[-top] if top < len(scores) else 0
    positions = np.flatnonzero((scores >= lowest) & (scores > 0))
    return positions[np.argsort(-scores[positions], kind="stable")][:top]


def _stamp(video: Path, frame_rate: float | None) -> str:
    """Returns a text that changes when the video does, without reading the video."""
    if video.is_dir():
        return fingerprint(frame_rate, [_stamp(frame, None) for frame in frames_in(video)])
    status = video.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _index_file(description: SavedDescription, source: Path) -> Path:
    key = fingerprint(description.key, str(source.resolve()), SEARCH_INDEX.version)
    return store("indices") / f"{key}.parquet"


def require_training(is_pretrained: bool) -> None:
    if is_pretrained:
        raise UserError(
            "--unusual and --describe compare clips with a model's training clips, and the "
            "pretrained models have none. Run this in a study, or name its model with --model."
        )


def _load_model(
    model: AnyPath, description: SavedDescription, features: Path | None = None
) -> "SavedModel":
    """This imports torch, so it is called only if there are clips to score."""
    from pipeline.inference.pretrained_model import PretrainedModel
    from pipeline.inference.saved import SavedModel

    if description.is_pretrained:
        return PretrainedModel(description, features)
    return SavedModel(Path(model))


class Index:
    """One model's scores for a set of clips. Open it with `of_folder` or `of_study`.

    Their `model` is a saved model's folder, or the word "pretrained" for the no-label rules.
    """

    def __init__(self, model: Path, description: SavedDescription, table: pd.DataFrame) -> None:
        """`table` is a SEARCH_INDEX table from the model in the folder `model`."""
        self._model = model
        self._description = description
        terms_class = pretrained.PretrainedTerms if description.is_pretrained else Terms
        self._terms = terms_class(description, model)
        self.pairs = description.pairs
        self.unreadable: list[str] = table.dropna(subset="dropped")["video"].to_list()
        rows = kept(table)
        if rows.empty:
            raise UserError(f"None of the videos can be read. The first is {self.unreadable[0]}.")

        def matrix(column: str) -> Array:
            return rows[column].list.flatten().to_numpy().reshape(len(rows), -1)

        self._clips = rows[["video", "clip_id", "start_seconds", "end_seconds", "familiar"]]
        self._familiar = rows["familiar"].to_numpy(bool)
        self._actions = matrix("actions")  # N x K
        self._action_probabilities = matrix("chances")  # N x K
        self._log_odds = matrix("log_odds").reshape(*self._actions.shape, -1)  # N x K x P
        # A x P x 2: the share of an action's training clips that the model gives each adverb.
        first_shares = np.array(description.first_adverb_shares, np.float32)
        self._training_shares = _for_both_adverbs(first_shares)

    def __len__(self) -> int:
        return len(self._clips)

    @classmethod
    def of_folder(
        cls,
        videos: AnyPath,
        model: AnyPath = paths.SAVED_MODEL_DIR,
        frame_rate: float | None = None,
        for_query: str | None = None,
    ) -> Self:
        """Indexes a folder. Only videos that are new or changed since the last call are read.

        With `for_query`, the no-label rules run only the streams that its adverb needs.
        """
        if model == PRETRAINED:
            description = pretrained.describe_for_videos(for_query)
        else:
            description = SavedDescription.read(Path(model))
        folder = Path(videos).resolve()
        stamps = {str(file): _stamp(file, frame_rate) for file in videos_under(folder, frame_rate)}
        if not stamps:
            raise UserError(f"{videos} is not a folder with videos in it.")
        index_file = _index_file(description, folder)
        stored = SEARCH_INDEX.read_or_empty(index_file)
        table = stored[stored["stamp"] == stored["video"].map(stamps)]
        indexed = set(table["video"])
        new_stamps = {video: stamp for video, stamp in stamps.items() if video not in indexed}
        if new_stamps:
            from pipeline.inference.indexing import index_videos

            new_rows = index_videos(_load_model(model, description), new_stamps, frame_rate)
            table = pd.concat([table, new_rows]).sort_values(["video", "start_seconds"])
        if new_stamps or len(table) != len(stored):
            SEARCH_INDEX.write(table, index_file)
        return cls(Path(model), description, table)

    @classmethod
    def of_study(cls, study: AnyPath = ".", model: AnyPath | None = None) -> Self:
        """Indexes all of a study's clips that have features, whatever their role in training."""
        root = Path(study)
        model = model or root / paths.SAVED_MODEL_DIR
        saved = None if model == PRETRAINED else SavedDescription.read(Path(model))
        features_dir = root / paths.FEATURES_DIR
        status_file = root / paths.FEATURE_STATUS_FILE
        if not status_file.exists():
            raise UserError("There are no features here. Run this in a study, or give --in DIR.")
        description = saved or pretrained.describe_for_features(features_dir)
        keys = kept(FEATURE_STATUS.read(status_file))[[*CLIP_KEY, "frame_rate"]]
        clips_files = [root / paths.clips_file(name) for name in sorted(keys["dataset"].unique())]
        sources = [*clips_files, status_file, *sorted(features_dir.glob("*/stream.json"))]
        stamp = fingerprint(list(map(file_sha256, sources)))
        index_file = _index_file(description, features_dir)
        table = SEARCH_INDEX.read_or_empty(index_file)
        if not (table["stamp"] == stamp).any():
            from pipeline.inference.indexing import index_features
            from pipeline.video.clips import file_of

            clips = keys.merge(CLIPS.read_all(clips_files), on=CLIP_KEY)
            videos = [
                str(file_of(clip["origin"], clip["path"], root)) if clip["path"] else None
                for clip in records(clips[["origin", "path"]])
            ]
            clips = clips[[*CLIP_KEY, "start_seconds", "end_seconds", "frame_rate"]]
            clips = clips.assign(stamp=stamp, video=videos)
            table = index_features(
                _load_model(model, description, features_dir), features_dir, clips
            )
            SEARCH_INDEX.write(table, index_file)
        return cls(Path(model), description, table)

    def search(self, query: str, top: int = 10, guess: bool = False) -> Results:
        """Returns the best clips for a query such as "fold gently", "fold" or "gently"."""
        return self._rank(self._terms.query(query), top, guess)

    def unusual(self, action: str | None = None, top: int = 10, guess: bool = False) -> Results:
        """Returns clips whose adverb is rare for their action (the paper's supplement F)."""
        require_training(self._description.is_pretrained)
        description = self._description
        query = self._terms.action(action or None)
        is_rare = (self._training_shares < UNUSUAL_BELOW) & description.grounded[..., None]
        if query.action:
            is_rare[np.array(description.actions) != query.action] = False
        rarity = (is_rare * (1 - self._training_shares))[self._actions[:, 0]]  # N x P x 2
        probabilities = self._adverb_probabilities
        surprise = (rarity * probabilities * (probabilities > 0.5)).reshape(len(self), -1)
        is_eligible, notes = self._eligible_clips(guess)
        scores = surprise.max(axis=1) * self._action_probabilities[:, 0] * is_eligible
        best = _top_positions(scores, top)
        adverbs = np.ravel(description.pairs)[surprise[best].argmax(axis=1)].tolist()
        actions = [description.actions[action] for action in self._actions[best, 0]]
        hits = self._hits(best, actions, adverbs, scores[best])
        return Results(query.action, None, query.notes + notes, hits)

    def describe(self, name: str | None = None, top: int = 10, guess: bool = False) -> Results:
        """Describes an unseen action as a known action and an adverb (the paper's section 5.5).

        With no name, it describes the indexed clips. The hits are those for that description.
        """
        require_training(self._description.is_pretrained)
        if name:
            model = _load_model(self._model, self._description)
            action, adverb = model.nearest_composition(name)
            note = f"'{name}' is nearest to '{action} {adverb}'."
        else:
            is_eligible, notes = self._eligible_clips(guess)
            if not is_eligible.any():
                return Results(None, None, notes, [])
            action, adverb = self._composition_of(is_eligible)
            note = f"These clips are nearest to '{action} {adverb}'."
        return self._rank(Query(action, adverb, [note]), top, guess)

    @cached_property
    def _adverb_probabilities(self) -> Array:
        """N x P x 2: the probability of each adverb, if a clip shows its likeliest action."""
        return _for_both_adverbs(_sigmoid(self._log_odds[:, 0]))

    def _composition_of(self, is_eligible: Array) -> tuple[str, str]:
        """Returns the clips' likeliest action, and the adverb furthest above its training share."""
        weights = self._action_probabilities[is_eligible].ravel()
        action = np.bincount(self._actions[is_eligible].ravel(), weights).argmax()
        log_odds = self._log_odds[(self._actions == action) & is_eligible[:, None]]
        excess = _for_both_adverbs(_sigmoid(log_odds).mean(axis=0)) - self._training_shares[action]
        excess[~self._description.grounded[action]] = -1
        adverb = np.ravel(self._description.pairs)[excess.argmax()]
        return self._description.actions[action], str(adverb)

    def _eligible_clips(self, guess: bool) -> tuple[Array, list[str]]:
        """Returns whether each clip may be a hit, and a note if any clips are left out."""
        if guess or self._familiar.all():
            return np.ones(len(self), bool), []
        note = (
            f"Clips left out because they are {self._description.why_unfamiliar}: "
            f"{np.count_nonzero(~self._familiar):,} of the {len(self):,}. Add --guess to rank them."
        )
        return self._familiar, [note]

    def _rank(self, query: Query, top: int, guess: bool) -> Results:
        description = self._description
        is_eligible, notes = self._eligible_clips(guess)
        if query.action:
            has_action = self._actions == description.action_index(query.action)
            clips, ranks = np.nonzero(has_action & is_eligible[:, None])
        else:  # Each clip is scored for its likeliest action.
            clips = np.flatnonzero(is_eligible)
            ranks = np.zeros_like(clips)
        actions = self._actions[clips, ranks]
        scores = self._action_probabilities[clips, ranks]
        if query.adverb:
            pair, sign = description.pair_and_sign(query.adverb)
            probabilities = _sigmoid(sign * self._log_odds[clips, ranks, pair])
            if withheld := np.isnan(probabilities).sum():
                notes.append(
                    f"Clips left out because they have under {SLOWEST_TRUSTED_RATE} frames a "
                    f"second, which is too few to measure motion: {withheld:,}."
                )
                probabilities = np.nan_to_num(probabilities)
            grounded = description.grounded[actions, pair]
            scores = probabilities * (scores if query.action else grounded)
            if query.action and not grounded.all():
                adverbs = "/".join(description.pairs[pair])
                notes = [f"No training labels for '{query.action}' with: {adverbs}", *notes]
        best = _top_positions(scores, top)
        names = [query.action or description.actions[action] for action in actions[best]]
        hits = self._hits(clips[best], names, [query.adverb] * len(best), scores[best])
        return Results(query.action, query.adverb, query.notes + notes, hits)

    def _hits(
        self, clips: Array, actions: list[str], adverbs: list[str | None], scores: Array
    ) -> list[Hit]:
        description = self._description
        rows = records(self._clips.iloc[clips])
        hits = []
        for row, action, adverb, score in zip(rows, actions, adverbs, scores.tolist(), strict=True):
            pair = description.pair_and_sign(adverb)[0] if adverb else None
            index = description.action_index(action)
            grounded = pair is None or bool(description.grounded[index, pair])
            hit = Hit(**row, action=action, adverb=adverb, score=round(score, 4), grounded=grounded)
            hits.append(hit)
        return hits
