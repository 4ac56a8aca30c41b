"""Turns one run into a saved model: a folder that needs nothing else of the study."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save
from torch import Tensor

from pipeline.config.params import Params, Saved
from pipeline.errors import unknown
from pipeline.evaluation.bootstrap import groups_of
from pipeline.inference.action_head import ActionHead
from pipeline.inference.calibration import Calibration, calibrate_pair, calibrated, reliability
from pipeline.inference.description import HEADS_FILE, Description
from pipeline.inference.familiarity import Familiarity
from pipeline.inference.scorer import Scorer
from pipeline.inference.terms import plain
from pipeline.learning.data.clips import Rows
from pipeline.learning.data.task import TaskData
from pipeline.learning.methods import find_method
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.models.checkpoints import MODEL_FILE, load_model
from pipeline.learning.models.probe import Probe
from pipeline.mining.lexicon import Lexicon
from pipeline.storage.files import file_sha256, write_bytes
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import kept, records

FOLDS = 4
PREFERRED = ("manner_probe", "pseudo_adverbs")


def choose_run(wanted: Saved, runs: pd.DataFrame, split: pd.DataFrame) -> dict[str, Any]:
    """The first seed's row of RUNS. No score has a say, so the test rows choose nothing."""
    runs = runs.dropna(subset="sha256")
    if wanted.regime:
        runs = runs[runs["regime"] == wanted.regime]
    methods = list(runs["method"].unique())
    if wanted.method not in (None, *methods):
        raise unknown("saved.method", str(wanted.method), methods)
    method = wanted.method or next(name for name in [*PREFERRED, *methods] if name in methods)
    rows = kept(split)
    labels = Counter(rows.loc[rows["role"] == "labelled", "regime"])
    return max(records(runs[runs["method"] == method]), key=lambda run: labels[run["regime"]])


@dataclass(frozen=True)
class Saver:
    params: Params
    task: str
    run: dict[str, Any]  # A row of RUNS.
    data: TaskData
    split: pd.DataFrame

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(load_model(Path(self.run["folder"], MODEL_FILE)))

    @property
    def _streams(self) -> tuple[str, ...]:
        return tuple(self._scorer.model.streams)

    @property
    def _rows(self) -> dict[str, Rows]:
        return self.data.regimes[self.run["regime"]]

    @cached_property
    def _means(self) -> Tensor:
        return self.data.features.means(self._streams)

    def _leads(self, rows: Rows) -> Tensor:
        leads, done = torch.empty(len(rows), len(self._scorer.pairs)), 0
        for clips in self.data.features.by_clip(self._streams, rows.clip):
            scores = self._scorer.scores(clips, rows.action[done : done + len(clips), None])
            leads[done : done + len(clips)] = self._scorer.leads(scores[:, 0])
            done += len(clips)
        return leads

    def _signs(self, rows: Rows) -> Tensor:
        return Probe(self.data.vocabulary, {}).signs(rows.adverb)

    @cached_property
    def _groups(self) -> Tensor:
        """The group of each clip, as an index."""
        rows = kept(self.split).drop_duplicates(CLIP_KEY).sort_values(CLIP_KEY)
        return torch.tensor(groups_of(rows).factorize(sort=True)[0])

    @cached_property
    def _training(self) -> Rows:
        """Each training clip once for each of its actions."""
        training = self._rows["labelled"] + self._rows["action_only"]
        clip, action = torch.stack([training.clip, training.action]).unique(dim=1)
        return Rows(clip, action, torch.full_like(clip, -1))

    @cached_property
    def _training_leads(self) -> Tensor:
        return self._leads(self._training)

    def _held_out(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Leads, signs and groups. A probe is quick to refit, so labelled rows are held out too."""
        validation, labelled = self._rows["validation"], self._rows["labelled"]
        yield self._leads(validation), self._signs(validation), self._groups[validation.clip]
        if not issubclass(kind := find_method(self.run["method"]), LinearProbe):
            return
        fold = self._groups[labelled.clip].unique(return_inverse=True)[1] % FOLDS
        for is_held in (fold == n for n in fold.unique() if (fold != n).any()):
            held, others = labelled[is_held], labelled[~is_held]
            own = getattr(self.params.train, kind.section)
            probe = kind(self.data.vocabulary, self._scorer.model.streams, own)
            probe.fit(self._means, self._rows | {"labelled": others})
            leads = self._scorer.leads(probe.model.scores(self._means[held.clip], held.action))
            # A fold that trained on one adverb of a pair says nothing of that pair.
            taught = self._signs(others)
            has_both = (taught > 0).any(dim=0) & (taught < 0).any(dim=0)
            yield leads, self._signs(held) * has_both, self._groups[held.clip]

    def _calibrations(self) -> tuple[list[Calibration], int]:
        """For each pair, and the number of rows behind them all."""
        leads, signs, groups = map(torch.cat, zip(*self._held_out(), strict=True))
        labelled = self._rows["labelled"]
        labelled_groups, labelled_signs = self._groups[labelled.clip], self._signs(labelled)
        usual_leads = self._training_leads.square().mean(dim=0).sqrt().clamp(min=1e-6).tolist()
        calibrations = []
        for pair, usual_lead in enumerate(usual_leads):
            rarer = min(
                len(labelled_groups[labelled_signs[:, pair] == s].unique()) for s in (1, -1)
            )
            own = signs[:, pair] != 0
            calibrations.append(
                calibrate_pair(leads[own, pair], signs[own, pair], groups[own], usual_lead, rarer)
            )
        return calibrations, int(signs.any(dim=1).sum())

    def _usual(self) -> Tensor:
        action, firsts = self._training.action, (self._training_leads.sign() + 1) / 2
        counts = action.bincount(minlength=len(self.data.vocabulary.actions))[:, None]
        sums = torch.zeros(len(counts), firsts.shape[1]).index_add_(0, action, firsts)
        return (sums + 1) / (counts + 2)  # A few clips make nothing usual.

    def _labels(self) -> dict[str, dict[str, int]]:
        words, labels = self.data.vocabulary, dict[str, dict[str, int]]()
        _, actions, adverbs = self._rows["labelled"].listed()
        for (action, adverb), rows in sorted(Counter(zip(actions, adverbs, strict=True)).items()):
            labels.setdefault(words.actions[action], {})[words.adverbs[adverb]] = rows
        return labels

    def _write_weights(self, out: Path) -> None:
        shutil.copyfile(Path(self.run["folder"], MODEL_FILE), out / MODEL_FILE)
        actions, widths = self.data.vocabulary.actions, self._scorer.model.streams.values()
        head = ActionHead.fit(self._means, list(widths), len(actions), self._rows)
        vector_of = self.data.words.vector_of
        phrases = [  # Word vectors may lack an adverb.
            vector_of.get(f"{action} {adverb}", vector_of[action])
            for action, counts in self._labels().items()
            for adverb in counts
        ]
        words = {
            "action_words": self.data.words(actions),
            "phrases": torch.tensor(np.stack(phrases)),
        }
        clips = self._training.clip.unique()
        familiarity = Familiarity.fit(self._means[clips], self._groups[clips], list(widths))
        write_bytes(out / HEADS_FILE, save(vars(head) | vars(familiarity) | words))

    def save(self, lexicon: Lexicon, out: Path) -> Description:
        out.mkdir(parents=True, exist_ok=True)
        self._write_weights(out)
        calibrations, calibration_rows = self._calibrations()
        words = self.data.vocabulary
        lengths = self.data.features.lengths(self._streams[0])[self._rows["labelled"].clip]
        description = Description(
            method=self.run["method"],
            task=self.task,
            regime=self.run["regime"],
            actions=words.actions,
            pairs=words.pairs,
            labels=self._labels(),
            verbs=_words_for(words.actions, lexicon.action_of, lexicon.verb_forms),
            adverbs=_words_for(words.adverbs, lexicon.adverb_of, lexicon.adverb_forms),
            encoder=self.params.text.encoder,
            streams={name: self.params.streams[name] for name in self._streams},
            identities={name: self.data.features.identity(name) for name in self._streams},
            clip_seconds=int(lengths.median()),
            slopes=[calibration.slope for calibration in calibrations],
            trusts=[calibration.trust for calibration in calibrations],
            calibration_rows=calibration_rows,
            usual=self._usual().double().round(decimals=3).tolist(),
            sha256={name: file_sha256(out / name) for name in (MODEL_FILE, HEADS_FILE)},
        )
        description.write(out)
        return description

    def reliability(self, description: Description) -> list[tuple[str, int, float, float]]:
        """On the test rows, which have no part in the calibration."""
        log_odds = calibrated(
            self._leads(self._rows["test"]), description.slopes, description.trusts
        )
        return reliability(log_odds, self._signs(self._rows["test"]))


def _words_for(
    known: list[str], cluster_of: dict[str, str], forms: dict[str, str]
) -> dict[str, str]:
    """Published labels name their clusters otherwise, so a cluster goes by any word in it."""
    name_of = {cluster_of[name]: name for name in known if name in cluster_of}
    name_of |= {name: name for name in known}
    words = {word: name_of[cluster] for word, cluster in cluster_of.items() if cluster in name_of}
    words |= {name: name for name in known}
    spellings = {form: words[word] for form, word in forms.items() if word in words}
    return {plain(word): name for word, name in (spellings | words).items()}
