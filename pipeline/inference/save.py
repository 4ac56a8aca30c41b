"""Turns one run into a saved model: a folder that works without the rest of the study.

Sizes: N rows, P antonym pairs.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor

from pipeline.config.params import Text
from pipeline.evaluation.bootstrap import groups_of
from pipeline.features.recorded import record_streams
from pipeline.inference.action_head import ActionHead
from pipeline.inference.calibration import (
    GROUPS_FOR_EVEN_ODDS,
    Calibration,
    calibrate_pair,
    calibrated,
    reliability,
)
from pipeline.inference.directions import Directions
from pipeline.inference.familiarity import Familiarity
from pipeline.inference.terms import plain
from pipeline.learning.checkpoints import load_model
from pipeline.learning.data.clips import Rows, RowsByRole
from pipeline.learning.data.features import Streams
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import ConfiguredMethod
from pipeline.learning.methods.base import Setup, SharedSettings
from pipeline.learning.models.base import AdverbModel
from pipeline.learning.models.descriptions import HEADS_FILE, MODEL_FILE, SavedDescription
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.names import names_by_word
from pipeline.paths import PREDICTIONS_FILE
from pipeline.storage.files import file_sha256, write_bytes
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS

FOLDS = 4  # Of a probe's labelled rows, in a task that is not cross-validated.
# A rule worked on other footage, so it is about as likely as not to hold on this one.
GROUPS_WORTH_A_RULE = GROUPS_FOR_EVEN_ODDS


class HeldOut(NamedTuple):
    """A model's answers on rows that it did not train on."""

    margins: Tensor  # N x P
    signs: Tensor  # N x P. A row that says nothing about its pair has 0.
    groups: Tensor  # N


@dataclass(frozen=True)
class Saver:
    task: str
    data: TaskData
    run: dict[str, Any]  # A row of RUNS.
    method: ConfiguredMethod
    shared: SharedSettings

    def save(
        self, streams: dict[str, dict[str, Any]], text: Text, lexicon: Lexicon, out: Path
    ) -> SavedDescription:
        out.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(self.run["folder"], MODEL_FILE), out / MODEL_FILE)
        write_bytes(out / HEADS_FILE, save(self._heads()))
        held_out = self._tested_folds or list(self._held_out_in_training())
        calibrations = self._calibrations(held_out)
        vocabulary = self.data.vocabulary
        features = self.data.features
        lengths = features.lengths(self._streams[0])[self._rows["labelled"].clip]
        description = SavedDescription(
            method=self.method.name,
            method_file=self.method.file,
            encoder=text.encoder,
            **record_streams({name: streams[name] for name in self._streams}, features.folder),
            task=self.task,
            regime=self.run["regime"],
            actions=vocabulary.actions,
            pairs=vocabulary.pairs,
            ruled_pairs=self._ruled_pairs,
            labels=self._label_counts,
            verbs=_names_by_word(vocabulary.actions, lexicon.action_of, lexicon.verb_forms),
            adverbs=_names_by_word(vocabulary.adverbs, lexicon.adverb_of, lexicon.adverb_forms),
            clip_seconds=int(lengths.median()),
            slopes=[calibration.slope for calibration in calibrations],
            trusts=[calibration.trust for calibration in calibrations],
            calibration_rows=sum(int(part.signs.any(dim=1).sum()) for part in held_out),
            first_adverb_shares=self._first_adverb_shares().double().round(decimals=3).tolist(),
            sha256={name: file_sha256(out / name) for name in (MODEL_FILE, HEADS_FILE)},
        )
        description.write(out)
        return description

    def reliability(self, description: SavedDescription) -> list[tuple[str, int, float, float]]:
        """How well confidences hold on test rows that had no part in their calibration."""
        test = self.data.predicted_rows(self.run["regime"])["test"]
        if folds := self._tested_folds:
            # The saved calibration has seen all of these rows, so each fold gets the others' one.
            parts = []
            for fold in folds:
                others = self._calibrations([other for other in folds if other is not fold])
                parts.append(calibrated(fold.margins, *map(list, zip(*others, strict=True))))
            log_odds = torch.cat(parts)
        else:
            margins = self._margins(self._model, test)
            log_odds = calibrated(margins, description.slopes, description.trusts)
        return reliability(log_odds, self.data.vocabulary.signs(test.adverb))

    @cached_property
    def _model(self) -> AdverbModel:
        return load_model(Path(self.run["folder"], MODEL_FILE))

    @property
    def _streams(self) -> Streams:
        return tuple(self._model.streams)

    @property
    def _rows(self) -> RowsByRole:
        return self.data.regimes[self.run["regime"]]

    @property
    def _folds(self) -> list[RowsByRole]:
        return self.data.folds[self.run["regime"]]

    @cached_property
    def _means(self) -> Tensor:
        return self.data.features.means(self._streams)

    @cached_property
    def _rules(self) -> Tensor | None:
        return self.data.rules(self._streams) if self.method.method_class.reads_rules else None

    @property
    def _ruled_pairs(self) -> list[tuple[str, str]]:
        pairs = self.data.vocabulary.pairs
        return [] if self._rules is None else list(compress(pairs, self._rules.any(dim=1)))

    @cached_property
    def _groups(self) -> Tensor:
        """The index of each clip's group."""
        clips = self.data.split.drop_duplicates(CLIP_KEY).sort_values(CLIP_KEY)
        indices, _ = groups_of(clips).factorize(sort=True)
        return torch.tensor(indices)

    @cached_property
    def _training_rows(self) -> Rows:
        """Each training clip, once for each of its actions."""
        rows = self._rows["labelled"] + self._rows["action_only"]
        clip, action = torch.stack([rows.clip, rows.action]).unique(dim=1)
        return Rows(clip, action, torch.full_like(clip, -1))

    @cached_property
    def _training_margins(self) -> Tensor:
        return self._margins(self._model, self._training_rows)

    @cached_property
    def _label_counts(self) -> dict[str, dict[str, int]]:
        vocabulary = self.data.vocabulary
        _, actions, adverbs = self._rows["labelled"].listed()
        counts: dict[str, dict[str, int]] = {}
        for (action, adverb), rows in sorted(Counter(zip(actions, adverbs, strict=True)).items()):
            counts.setdefault(vocabulary.actions[action], {})[vocabulary.adverbs[adverb]] = rows
        return counts

    def _margins(self, model: AdverbModel, rows: Rows) -> Tensor:
        """N x P, at each row's own action."""
        blocks = self.data.features.by_clip(self._streams, rows.clip)
        if model.uses_means_only and len(rows):
            blocks = iter([self._means[rows.clip].split(1)])  # Each mean is a one-second clip.
        margins = torch.empty(len(rows), len(model.vocabulary.pairs))
        start = 0
        for clips in blocks:
            end = start + len(clips)
            scores = model.score_clips(clips, rows.action[start:end, None])
            margins[start:end] = model.vocabulary.margins(scores[:, 0])
            start = end
        return margins

    def _refit(self, labelled: Rows) -> AdverbModel | None:
        vocabulary = self.data.vocabulary
        method_class = self.method.method_class
        setup = Setup(
            vocabulary=vocabulary,
            streams=self._model.streams,
            words=self.data.words.only(method_class.texts(vocabulary, labelled)),
            labelled=labelled,
            shared=self.shared.only(method_class.reads),
            settings=self.method.settings,
            rules=self._rules,
        )
        torch.manual_seed(self.run["seed"])
        return method_class.refit(setup, self._means, self._rows["action_only"])

    def _held_out_fold(self, margins: Tensor, rows: Rows, training: Rows) -> HeldOut:
        """A fold that trained on only one adverb of a pair says nothing about that pair."""
        signs_of = self.data.vocabulary.signs
        training_signs = signs_of(training.adverb)
        has_both = (training_signs > 0).any(dim=0) & (training_signs < 0).any(dim=0)
        return HeldOut(margins, signs_of(rows.adverb) * has_both, self._groups[rows.clip])

    @cached_property
    def _tested_folds(self) -> list[HeldOut]:
        """The run's own predictions for each fold, if its task is cross-validated."""
        if not self._folds:
            return []
        predictions = PREDICTIONS.read(Path(self.run["folder"], PREDICTIONS_FILE))
        margins = self.data.vocabulary.margins(torch.tensor(predictions["scores"].to_list()))
        parts = margins.split([len(fold["test"]) for fold in self._folds])
        return [
            self._held_out_fold(part, fold["test"], fold["labelled"])
            for part, fold in zip(parts, self._folds, strict=True)
        ]

    def _held_out_in_training(self) -> Iterator[HeldOut]:
        """Yields the validation rows and, if the method can refit, folds of the labelled rows."""
        validation = self._rows["validation"]
        margins = self._margins(self._model, validation)
        signs = self.data.vocabulary.signs(validation.adverb)
        yield HeldOut(margins, signs, self._groups[validation.clip])

        labelled = self._rows["labelled"]
        groups, group_of_row = self._groups[labelled.clip].unique(return_inverse=True)
        if len(groups) == 1:
            return
        for fold in range(min(FOLDS, len(groups))):
            is_held_out = group_of_row % FOLDS == fold
            held_out = labelled[is_held_out]
            training = labelled[~is_held_out]
            model = self._refit(training)
            if model is None:
                return
            yield self._held_out_fold(self._margins(model, held_out), held_out, training)

    def _calibrations(self, parts: list[HeldOut]) -> list[Calibration]:
        """One for each pair."""
        margins, signs, groups = map(torch.cat, zip(*parts, strict=True))
        labelled = self._rows["labelled"]
        labelled_groups = self._groups[labelled.clip]
        labelled_signs = self.data.vocabulary.signs(labelled.adverb)
        typical_margins = self._training_margins.square().mean(dim=0).sqrt().clamp(min=1e-6)
        calibrations = []
        for pair, typical_margin in enumerate(typical_margins.tolist()):
            groups_of_rarer_adverb = min(
                len(labelled_groups[labelled_signs[:, pair] == sign].unique()) for sign in (1, -1)
            )
            if self.data.vocabulary.pairs[pair] in self._ruled_pairs:
                groups_of_rarer_adverb += GROUPS_WORTH_A_RULE
            in_pair = signs[:, pair] != 0
            held_out = (margins[in_pair, pair], signs[in_pair, pair], groups[in_pair])
            calibrations.append(calibrate_pair(*held_out, typical_margin, groups_of_rarer_adverb))
        return calibrations

    def _first_adverb_shares(self) -> Tensor:
        """Actions x P. One made-up clip for each adverb keeps a rare action's share near a half."""
        action = self._training_rows.action
        is_first = (self._training_margins.sign() + 1) / 2
        counts = action.bincount(minlength=len(self.data.vocabulary.actions))[:, None]
        sums = torch.zeros(len(counts), is_first.shape[1]).index_add_(0, action, is_first)
        return (sums + 1) / (counts + 2)

    def _heads(self) -> dict[str, Tensor]:
        """The tensors that a prediction needs beside the adverb model."""
        actions = self.data.vocabulary.actions
        widths = list(self._model.streams.values())
        action_head = ActionHead.fit(self._means, widths, len(actions), self._rows, self._folds)
        # The model's accuracy was measured on the held-out clips, so they count as known too.
        clips = torch.cat([rows.clip for rows in self._rows.values()]).unique()
        familiarity = Familiarity.fit(self._means[clips], self._groups[clips], widths)
        heads = vars(action_head) | vars(familiarity) | {"action_words": self.data.words(actions)}
        if self._ruled_pairs:
            pairs = self.data.vocabulary.pairs
            heads |= vars(Directions.of(pairs, self.data.features.rules, self._model.streams))
        return heads


def _names_by_word(
    names: list[str], cluster_of: dict[str, str], forms: dict[str, str]
) -> dict[str, str]:
    """Keyed by plain words, which is how a query is looked up."""
    return {plain(word): name for word, name in names_by_word(names, cluster_of, forms).items()}
