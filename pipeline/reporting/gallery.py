"""Clips to watch beside each method's answers for them.

All methods share one bounded set of clips, because a preview takes time to encode.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline import paths
from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Selection
from pipeline.errors import BadClipError
from pipeline.evaluation.blind import BLIND
from pipeline.reporting.answers import ROW_KEY, answers_of
from pipeline.reporting.attention import MAX_SECONDS_SHOWN, inspect_rows
from pipeline.reporting.results import TaskResults, labels_of
from pipeline.storage.files import store
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import kept, records
from pipeline.video.clips import clip_key, source_of
from pipeline.video.decode import call_isolated
from pipeline.video.encode import copy_span

MAX_CLIPS_OF_SAVED_MISTAKES = 160
MAX_OTHER_CLIPS = 40
WORST_ADVERBS = 3
PREVIEW_CRF = 28
ACTION_ONLY = "action-only"
PAPER_METHOD = "pseudo_adverbs"


@dataclass(frozen=True)
class GalleryRun:
    """A choice of task and method."""

    task: TaskResults
    regime: str
    method: str
    rows: pd.DataFrame  # All of its answers, and for Pseudo-Adverbs the action-only rows too.
    meaning: str  # Of its confidence.

    @property
    def is_saved(self) -> bool:
        return self.task.is_saved_run(self.regime, self.method)

    @cached_property
    def tested(self) -> pd.DataFrame:
        return self.rows[self.rows["verdict"] != ACTION_ONLY]

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """The test rows that are not right, so ties and missing answers are among them."""
        return self.tested[self.tested["verdict"] != "right"]

    @cached_property
    def worst_adverbs(self) -> pd.DataFrame:
        """The adverbs with the highest share of `mistakes` among their `rows`."""
        is_mistake = self.tested["verdict"] != "right"
        counts = is_mistake.groupby(self.tested["adverb"]).agg(mistakes="sum", rows="size")
        counts = counts[counts["mistakes"] > 0].reset_index()
        share = counts["mistakes"] / counts["rows"]
        return counts.loc[share.nlargest(WORST_ADVERBS).index]


def gallery_runs(tasks: list[TaskResults]) -> Iterator[GalleryRun]:
    for task in tasks:
        for regime in task.shown_regimes:
            for method in task.ranking(regime):
                if method == BLIND:  # It has no run, and sees no clip.
                    continue
                rows, meaning = answers_of(task, regime, method)
                if method == PAPER_METHOD:
                    extra = kept(task.final_split(regime)).query("role == 'action_only'")
                    extra = extra[ROW_KEY].drop_duplicates().assign(verdict=ACTION_ONLY)
                    rows = pd.concat([rows, extra], ignore_index=True)
                yield GalleryRun(task, regime, method, rows, meaning)


def _in_turns(queues: list[pd.DataFrame], chosen: pd.DataFrame) -> pd.DataFrame:
    """The `chosen` clips, and then each queue's next clip in turn. A queue is a frame of rows."""
    clips = pd.concat(dict(enumerate(queues)), names=["queue"]).reset_index("queue")
    clips = clips[["queue", *CLIP_KEY]].drop_duplicates()
    clips = clips.merge(chosen.assign(is_chosen=True), how="left")
    # All queues have the same random order, so that one clip often serves many of them.
    clips["order"] = pd.util.hash_pandas_object(clips[CLIP_KEY], index=False)
    clips = clips.sort_values(["is_chosen", "order"])
    clips["turn"] = clips.groupby("queue").cumcount()
    in_order = clips.sort_values(["turn", "order"])[CLIP_KEY]
    return pd.concat([chosen, in_order]).drop_duplicates(ignore_index=True)


def choose_clips(runs: list[GalleryRun]) -> pd.DataFrame:
    """All clips of a small study, or else the saved model's mistakes and a sample of the rest."""
    mistakes = next(run for run in runs if run.is_saved).mistakes
    first = mistakes[CLIP_KEY].head(0)
    if by_adverb := [rows for _, rows in mistakes.groupby("adverb")]:
        first = _in_turns(by_adverb, first).head(MAX_CLIPS_OF_SAVED_MISTAKES)

    queues = []  # One for each kind of row that a reader may look for.
    for run in runs:
        mistakes = run.mistakes
        queues += [mistakes[mistakes["adverb"] == name] for name in run.worst_adverbs["adverb"]]
        queues += [rows for _, rows in run.rows.groupby("verdict")]
    clips = _in_turns(queues, first)
    if len(clips) <= MAX_CLIPS_OF_SAVED_MISTAKES + MAX_OTHER_CLIPS:
        return clips
    return clips.head(len(first) + MAX_OTHER_CLIPS)


def _preview(clip: dict[str, Any]) -> str | None:
    """Copies a small video into the gallery, and returns its name. None if there is no video."""
    if clip["path"] is None:
        return None
    path, span = source_of(clip)
    stored = store("previews") / f"{clip_key(clip)}.mp4"
    try:
        if not stored.exists():
            call_isolated(copy_span, path, span, stored, MAX_SECONDS_SHOWN, PREVIEW_CRF)
    except BadClipError:
        return None
    return shutil.copyfile(stored, paths.GALLERY_DIR / stored.name).name


def _captions(task: TaskResults, clips: pd.DataFrame) -> pd.DataFrame:
    """The caption of each of the task's rows on these clips."""
    labelled = task.annotations[[*ROW_KEY, "caption"]].merge(clips[CLIP_KEY])
    # An action-only row shows a caption of its clip, whose adverb training never saw.
    action_only = labelled.drop(columns="adverb")
    return pd.concat([labelled, action_only]).drop_duplicates(ROW_KEY)


def _cards(run: GalleryRun, clips: pd.DataFrame, captions: pd.DataFrame) -> pd.DataFrame:
    """The run's rows on these clips. The surest mistakes come first."""
    rows = run.rows.merge(clips, on=CLIP_KEY).merge(captions, how="left", on=ROW_KEY)
    rows["place"] = rows["verdict"].map({"wrong": 0, "right": 2, ACTION_ONLY: 3}).fillna(1)
    rows = rows.sort_values(["place", "confidence", "margin"], ascending=[True, False, False])
    return rows.drop(columns="place")


def _notes(run: GalleryRun, cards: pd.DataFrame, has_attention: bool) -> Iterator[str]:
    tested = cards[cards["verdict"] != ACTION_ONLY]
    shown, mistakes = int((tested["verdict"] != "right").sum()), len(run.mistakes)
    if len(tested) == len(run.tested):
        yield f"All {len(tested):,} test rows are here. Mistakes: {mistakes:,}."
    else:
        yield (
            f"This is a sample that favours mistakes. It has {len(tested):,} of the "
            f"{len(run.tested):,} test rows, and {shown:,} of the {mistakes:,} mistakes."
        )
    yield run.meaning
    if has_attention:
        yield "The bars show how much each second counted. Press one to jump to that second."
    if has_attention and run.method == PAPER_METHOD:
        yield "Pseudo-labels have their uncalibrated scores, and are grey below their threshold."
    if has_attention and run.task.folds:
        yield "Bars and pseudo-labels come from the final fit, which trained on the clip."


def _describe(
    run: GalleryRun, cards: pd.DataFrame, details: list[dict[str, Any]]
) -> dict[str, Any]:
    """What the page's script needs. `details` has each card's attention, or is empty."""
    rows = records(cards.drop(columns="dataset"))
    for row, detail in zip(rows, details, strict=False):
        row.update(detail)
    return {
        "task": run.task.name,
        "regime": run.regime,
        "method": run.method,
        "labels": labels_of(run.regime),
        "title": run.task.titles[run.method],
        "saved": run.is_saved,
        "mistakes": len(run.mistakes),
        "note": " ".join(_notes(run, cards, bool(details))),
        "worst": records(run.worst_adverbs),
        "cards": [{key: value for key, value in row.items() if value is not None} for row in rows],
    }


def _write_table(gallery: list[dict[str, Any]]) -> None:
    rows = []
    for run in gallery:
        for card in run["cards"]:
            labels = card.get("pseudo_labels", [])
            above = ", ".join(adverb for adverb, value, threshold in labels if value > threshold)
            below = ", ".join(adverb for adverb, value, threshold in labels if value <= threshold)
            rows.append(run | card | {"above_threshold": above, "below_threshold": below})
    columns = ["task", "regime", "method", "clip_id", "caption", "action", "adverb", "predicted"]
    columns += ["verdict", "confidence", "margin", "video", "above_threshold", "below_threshold"]
    write_csv(
        pd.DataFrame(rows, columns=columns), paths.GALLERY_DIR / "gallery.csv", for_excel=True
    )


def make_gallery(
    tasks: list[TaskResults], clips: pd.DataFrame, k: int, selection: Selection
) -> list[dict[str, Any]]:
    """Writes the previews and gallery.csv, and describes each run. `clips` is a CLIPS table."""
    runs = list(gallery_runs(tasks))
    chosen = choose_clips(runs)
    paths.GALLERY_DIR.mkdir(parents=True, exist_ok=True)
    videos = in_threads(_preview, records(chosen.merge(clips)), cores())
    chosen = chosen.assign(video=pd.array(list(videos), "str"))

    captions = {task.name: _captions(task, chosen) for task in tasks}
    gallery = []
    for run in runs:
        cards = _cards(run, chosen, captions[run.task.name])
        details = []
        stored = run.task.first_runs[run.regime, run.method]
        if len(cards) and stored["sha256"] and (run.is_saved or run.method == PAPER_METHOD):
            proposals = k if run.method == PAPER_METHOD else None
            details = list(inspect_rows(Path(stored["folder"]), cards, proposals, selection))
        gallery.append(_describe(run, cards, details))
    _write_table(gallery)
    return gallery
