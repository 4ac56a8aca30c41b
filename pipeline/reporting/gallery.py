"""Clips to watch beside what a model made of them, as in the paper's Figure 8."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import torch

from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Selection
from pipeline.inference.scorer import Scorer
from pipeline.learning.data.features import Features
from pipeline.learning.models.checkpoints import MODEL_FILE, load_model
from pipeline.learning.pseudo_labels import propose
from pipeline.reporting.findings import TaskFindings
from pipeline.storage.files import store
from pipeline.storage.schemas import CLIP_KEY, PREDICTIONS, PSEUDO_LABELS
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept
from pipeline.video.decode import timed_images
from pipeline.video.encode import write_video
from pipeline.video.faults import BadClipError
from pipeline.video.isolation import isolated
from pipeline.video.places import clip_key, source_of

CARDS_OF_EACH = 16  # Right, wrong and action-only.
MAX_SECONDS_SHOWN, PREVIEW_CRF = 30, 28


@dataclass(frozen=True)
class Card:
    clip_id: str
    caption: str | None
    action: str
    adverb: str | None
    verdict: str  # right, wrong or action-only
    pseudo_labels: list[tuple[str, float, float]]  # Adverb, confidence and threshold.
    attention: list[float]
    video: str | None  # In the gallery's folder.


@dataclass(frozen=True)
class Gallery:
    task: TaskFindings
    method: str
    cards: list[Card]


def _chosen_rows(task: TaskFindings, folder: Path, scorer: Scorer) -> pl.DataFrame:
    """In turn from each label, so that rare ones appear too."""
    split, words = kept(task.split).filter(regime=task.main_regime), scorer.model.vocabulary
    scores = PREDICTIONS.read(folder / "predictions.parquet").filter(role="test")["scores"]
    own, other = (
        pl.col("scores").list.get(pl.col("adverb").replace_strict(words.adverbs, indices))
        for indices in (range(len(words.adverbs)), words.antonym_indices)
    )
    verdict = pl.when(own > other).then(pl.lit("right")).otherwise(pl.lit("wrong"))
    tested = split.filter(role="test").with_columns(scores).with_columns(verdict=verdict)
    guessed = split.filter(role="action_only").unique(
        [*CLIP_KEY, "action"], keep="first", maintain_order=True
    )
    rows = pl.concat([tested.drop("scores"), guessed.with_columns(verdict=pl.lit("action-only"))])
    turn = pl.int_range(pl.len()).over("verdict", pl.coalesce("adverb", "action"))
    rows = rows.sample(fraction=1, shuffle=True, seed=0).sort(turn, maintain_order=True)
    rows = rows.with_columns(turn=pl.int_range(pl.len()).over("verdict"))
    rows = rows.filter(pl.col("turn") < CARDS_OF_EACH).sort("turn", "verdict")
    # An action-only row shows a caption of its clip, whose adverb training never saw.
    for key in ([*CLIP_KEY, "action", "adverb"], [*CLIP_KEY, "action"]):
        captions = task.annotations.select(*key, "caption").unique(key, keep="first")
        rows = rows.join(captions, key, "left", maintain_order="left")
    return rows.with_columns(pl.coalesce("caption", "caption_right"))


def _preview(clip: dict[str, Any], out: Path) -> str | None:
    """None where the study has features but no video."""
    if clip["path"] is None:
        return None
    (path, span), stored = source_of(clip), store("previews") / f"{clip_key(clip)}.mp4"
    try:
        if not stored.exists():
            write_video(stored, isolated(timed_images, path, span, MAX_SECONDS_SHOWN), PREVIEW_CRF)
    except BadClipError:
        return None
    return shutil.copyfile(stored, out / stored.name).name


def make_gallery(
    task: TaskFindings, clips: pl.DataFrame, features: Path, k: int, selection: Selection, out: Path
) -> Gallery:
    """Of Pseudo-Adverbs if it ran, and otherwise of the last method. `clips` is a CLIPS table."""
    runs = task.without_ablations(task.runs).filter(regime=task.main_regime).drop_nulls("sha256")
    method = "pseudo_adverbs" if "pseudo_adverbs" in runs["method"] else runs["method"][-1]
    folder = Path(runs.filter(method=method)["folder"][0])
    scorer = Scorer(load_model(folder / MODEL_FILE))
    rows, words = _chosen_rows(task, folder, scorer), scorer.model.vocabulary
    thresholds = PSEUDO_LABELS.read_or_empty(folder / "pseudo_labels.parquet")["threshold"]
    blocks = Features(features, rows[CLIP_KEY].rows()).by_clip(tuple(scorer.model.streams))
    sources = rows.select(CLIP_KEY).join(clips, CLIP_KEY, maintain_order="left").to_dicts()
    out.mkdir(parents=True, exist_ok=True)
    videos = in_threads(lambda clip: _preview(clip, out), sources, cores())

    cards = []
    seconds_of_rows = (seconds for block in blocks for seconds in block)
    for row, seconds, video in zip(rows.to_dicts(), seconds_of_rows, videos, strict=True):
        action = words.actions.index(row["action"])
        shares = scorer.attention(seconds, action)
        pair = [n for n, adverbs in enumerate(scorer.pairs) if row["adverb"] in (None, *adverbs)]
        attention = shares[pair].mean(dim=0)[:MAX_SECONDS_SHOWN].tolist()
        labels = []
        if len(thresholds):
            distances = -scorer.scores([seconds], torch.tensor([[action]]))[0]
            antonym, most = torch.tensor(words.antonym_indices), min(k, len(scorer.pairs))
            adverbs, sureness = (
                t[0].tolist() for t in propose(distances, antonym, most, selection)
            )
            labels = [
                (words.adverbs[m], c, thresholds[m]) for m, c in zip(adverbs, sureness, strict=True)
            ]
        label = row["action"], row["adverb"], row["verdict"]
        cards.append(Card(row["clip_id"], row["caption"], *label, labels, attention, video))
    write_csv(pl.DataFrame(map(_as_row, cards)), out / "gallery.csv", for_excel=True)
    return Gallery(task, method, cards)


def _as_row(card: Card) -> dict[str, str]:
    texts = {key: value or "" for key, value in vars(card).items() if not isinstance(value, list)}
    return texts | {
        side: ", ".join(m for m, sure, least in card.pseudo_labels if (sure > least) == passes)
        for side, passes in {"above_threshold": True, "below_threshold": False}.items()
    }
