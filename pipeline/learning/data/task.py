"""A task's words, rows and features, with every name replaced by an index."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline import paths
from pipeline.features.rules.linear import rule_for, rule_matrix
from pipeline.learning.data.clips import Rows, RowsByRole
from pipeline.learning.data.features import Features, Streams
from pipeline.learning.data.vocabulary import Vocabulary
from pipeline.learning.data.words import Words
from pipeline.storage.schemas import ACTION_VECTORS, ANTONYMS, CLIP_KEY, SPLIT
from pipeline.storage.tables import kept

ROLES = ("labelled", "action_only", "validation", "test")
PREDICTED_ROLES = ("validation", "test")


class RowCounts(NamedTuple):
    labelled: int
    action_only: int


@dataclass(frozen=True)
class TaskOutline:
    """All that planning needs to know about a task's data."""

    rows: dict[str, RowCounts]  # By regime. With folds, the most that any one fit has.
    widths: dict[str, int]  # The number of channels of each stream.
    viewed_stream: str | None
    why_no_views: str | None
    still_streams: Streams = ()  # Those that see one frame in each second.
    folds: int = 0
    rule_streams: Streams = ()  # Those that the no-label rules read, for the task's adverbs.


class TaskData:
    def __init__(
        self, split: pd.DataFrame, antonyms: pd.DataFrame, vectors: pd.DataFrame, features: Path
    ) -> None:
        """From the SPLIT, ANTONYMS and ACTION_VECTORS tables, and the folder of features."""
        # Actions whose clips are all missing count too, as they do in the authors' checkpoints.
        actions = sorted(split["action"].unique())
        adverbs = antonyms["adverb"].to_list()
        self.antonyms = antonyms
        self.vocabulary = Vocabulary(actions, adverbs, antonyms["antonym"].to_list())
        texts = zip(vectors["action"], vectors["vector"], strict=True)
        self.words = Words({text: np.array(vector, np.float32) for text, vector in texts})

        self.split = kept(split)
        clips = pd.MultiIndex.from_frame(self.split[CLIP_KEY])
        sorted_clips = clips.unique().sort_values()
        self.features = Features(features, sorted_clips.to_list())
        rows = Rows(
            torch.tensor(sorted_clips.get_indexer(clips)),
            torch.tensor(pd.Index(actions).get_indexer(self.split["action"])),
            torch.tensor(pd.Index(adverbs).get_indexer(self.split["adverb"])),  # -1 if hidden.
        )

        def by_role(regime: str, in_fold: pd.Series) -> RowsByRole:
            chosen = {role: self._has(regime, role) & in_fold for role in ROLES}
            return {role: rows[torch.tensor(chosen[role].to_numpy(bool))] for role in ROLES}

        fold = self.split["fold"]
        names = split["regime"].unique()
        # In a cross-validated task these are the rows of the final fit, which holds out none.
        self.regimes = {regime: by_role(regime, fold.isna()) for regime in names}
        self.folds = {
            regime: [by_role(regime, fold.isin([number])) for number in range(fold.nunique())]
            for regime in names
        }

    @classmethod
    def read(cls, task: str) -> Self:
        """From the study in the current folder."""
        files = paths.TaskPaths(task)
        return cls(
            SPLIT.read(files.split_file),
            ANTONYMS.read(files.antonyms_file),
            ACTION_VECTORS.read(paths.ACTION_VECTORS_FILE),
            paths.FEATURES_DIR,
        )

    @cached_property
    def outline(self) -> TaskOutline:
        manifest = self.features.manifest
        counts = {}
        for regime, final in self.regimes.items():
            fits = [final, *self.folds[regime]]
            most = (max(len(rows[role]) for rows in fits) for role in RowCounts._fields)
            counts[regime] = RowCounts(*most)
        widths = self.features.widths(tuple(manifest.streams))
        return TaskOutline(
            counts,
            widths,
            manifest.viewed_stream,
            manifest.why_no_views,
            still_streams=tuple(filter(self.features.is_still, manifest.streams)),
            folds=self.split["fold"].nunique(),
            rule_streams=self._rule_streams,
        )

    @property
    def _rule_streams(self) -> Streams:
        streams = self.features.manifest.streams
        rules = [rule_for(pair, self.features.rules, streams) for pair in self.vocabulary.pairs]
        used = {name for rule in rules if rule for name in rule.weights}
        return tuple(name for name in streams if name in used)

    def rules(self, streams: Streams) -> Tensor:
        """Pairs x (channels + 1): the no-label rules on these streams, as in `rule_matrix`."""
        widths = self.features.widths(streams)
        return torch.from_numpy(rule_matrix(self.vocabulary.pairs, self.features.rules, widths))

    def rows(self, regime: str, fold: int | None) -> RowsByRole:
        return self.regimes[regime] if fold is None else self.folds[regime][fold]

    def predicted_rows(self, regime: str) -> RowsByRole:
        """The held-out rows of all folds together."""
        final = self.regimes[regime]
        return {
            role: sum((fold[role] for fold in self.folds[regime]), start=final[role])
            for role in PREDICTED_ROLES
        }

    def _has(self, regime: str, role: str) -> pd.Series:
        return (self.split["regime"] == regime) & (self.split["role"] == role)
