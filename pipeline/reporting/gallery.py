"""Clips to watch beside a model's answers for them, as in the paper's Figure 8."""

import shutil
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from pipeline import paths
from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Selection
from pipeline.errors import BadClipError
from pipeline.learning.checkpoints import load_model
from pipeline.learning.data.features import Features
from pipeline.learning.models.descriptions import MODEL_FILE
from pipeline.learning.pseudo_labels import propose
from pipeline.reporting.results import TaskResults
from pipeline.storage.files import store
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS, PSEUDO_LABELS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept, records
from pipeline.video.clips import clip_key, source_of
from pipeline.video.decode import isolated, timed_images
from pipeline.video.encode import write_video

CARDS_PER_VERDICT = 16
MAX_SECONDS_SHOWN = 30
PREVIEW_CRF = 28


@dataclass(frozen=True)
class Gallery:
    task: TaskResults
    method: str
    cards: list[dict[str, Any]]


def _chosen_rows(task: TaskResults, run_folder: Path) -> pd.DataFrame:
    """A sample of each verdict. The labels take turns, so that rare ones appear too."""
    test = PREDICTIONS.read(run_folder / "predictions.parquet").query("role == 'test'")
    verdicts = (test["predicted"] == test["adverb"]).map({True: "right", False: "wrong"})
    action_only = kept(task.split_of(task.main_regime)).query("role == 'action_only'")
    action_key = [*CLIP_KEY, "action"]
    rows = pd.concat(
        [
            test[[*action_key, "adverb"]].assign(verdict=verdicts),
            action_only[action_key].drop_duplicates().assign(verdict="action-only"),
        ],
        ignore_index=True,
    ).sample(frac=1, random_state=0)
    rows["turn"] = rows.groupby(["verdict", rows["adverb"].fillna(rows["action"])]).cumcount()
    rows = rows.sort_values("turn", kind="stable")
    rows["place"] = rows.groupby("verdict").cumcount()
    rows = rows[rows["place"] < CARDS_PER_VERDICT].sort_values(["place", "verdict"])

    def captions_by(key: list[str]) -> pd.Series:
        captions = task.annotations[[*key, "caption"]].drop_duplicates(key)
        return rows.merge(captions, on=key, how="left")["caption"]

    # An action-only row shows a caption of its clip, whose adverb training never saw.
    captions = captions_by([*action_key, "adverb"]).fillna(captions_by(action_key))
    return rows.reset_index(drop=True).assign(caption=captions)


def _preview(clip: dict[str, Any]) -> str | None:
    """Copies a small video into the gallery, and returns its name. None if there is no video."""
    if clip["path"] is None:
        return None
    path, span = source_of(clip)
    stored = store("previews") / f"{clip_key(clip)}.mp4"
    try:
        if not stored.exists():
            write_video(stored, isolated(timed_images, path, span, MAX_SECONDS_SHOWN), PREVIEW_CRF)
    except BadClipError:
        return None
    return shutil.copyfile(stored, paths.GALLERY_DIR / stored.name).name


@torch.no_grad()
def make_gallery(task: TaskResults, clips: pd.DataFrame, k: int, selection: Selection) -> Gallery:
    """Writes the gallery of Pseudo-Adverbs if it ran, and otherwise that of the last method.

    `clips` is a CLIPS table.
    """
    runs = task.without_ablations(task.in_main_regime(task.runs)).dropna(subset="sha256")
    methods = runs["method"].tolist()
    method = "pseudo_adverbs" if "pseudo_adverbs" in methods else methods[-1]
    folder = Path(runs["folder"].iloc[methods.index(method)])
    model = load_model(folder / MODEL_FILE)
    vocabulary = model.vocabulary
    thresholds = PSEUDO_LABELS.read_or_empty(folder / "pseudo_labels.parquet")["threshold"].tolist()

    def pseudo_labels(seconds: torch.Tensor, action: int) -> list[tuple[str, float, float]]:
        """Each proposed adverb, with its confidence and its threshold."""
        distances = -model.score_clips([seconds], torch.tensor([[action]]))[0]
        antonym = torch.tensor(vocabulary.antonym_indices)
        adverbs, confidences = propose(distances, antonym, min(k, len(vocabulary.pairs)), selection)
        return [
            (vocabulary.adverbs[adverb], confidence, thresholds[adverb])
            for adverb, confidence in zip(adverbs[0].tolist(), confidences[0].tolist(), strict=True)
        ]

    rows = _chosen_rows(task, folder)
    features = Features(paths.FEATURES_DIR, list(rows[CLIP_KEY].itertuples(index=False, name=None)))
    clip_features = chain.from_iterable(features.by_clip(tuple(model.streams)))
    paths.GALLERY_DIR.mkdir(parents=True, exist_ok=True)
    videos = in_threads(_preview, records(rows[CLIP_KEY].merge(clips)), cores())

    cards = records(rows[["clip_id", "caption", "action", "adverb", "verdict"]])
    csv_rows = []
    for card, seconds, video in zip(cards, clip_features, videos, strict=True):
        action = vocabulary.actions.index(card["action"])
        labels = pseudo_labels(seconds, action) if thresholds else []
        above = ", ".join(adverb for adverb, value, threshold in labels if value > threshold)
        below = ", ".join(adverb for adverb, value, threshold in labels if value <= threshold)
        csv_rows.append(card | {"video": video, "above_threshold": above, "below_threshold": below})
        # An action-only row has no pair of its own, so it shows the mean over all pairs.
        pairs = [n for n, pair in enumerate(vocabulary.pairs) if card["adverb"] in (None, *pair)]
        shares = model.second_shares(seconds, action)[pairs].mean(dim=0)[:MAX_SECONDS_SHOWN]
        card.update(video=video, pseudo_labels=labels, attention=shares.tolist())
    write_csv(pd.DataFrame(csv_rows), paths.GALLERY_DIR / "gallery.csv", for_excel=True)
    return Gallery(task, method, cards)
