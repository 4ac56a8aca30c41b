"""Reads what the earlier stages wrote about each adverb task."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params, Task
from pipeline.evaluation.audit import overlaps
from pipeline.evaluation.blind import BLIND
from pipeline.evaluation.bootstrap import groups_of
from pipeline.evaluation.caveats import RENDERED_NOTE, sample_note
from pipeline.evaluation.scores import annotations_of
from pipeline.reporting.export import Record, comparison, interval
from pipeline.storage import schemas
from pipeline.storage.tables import Table, kept, records

METRIC_TITLES = {
    "over_adverbs": "Over adverbs",
    "over_clips": "Over clips",
    "map_w": "mAP W",
    "map_m": "mAP M",
}


@dataclass(frozen=True)
class TaskResults:
    name: str
    settings: Task
    notes: list[str]  # Caveats that follow from the params.
    annotations: pd.DataFrame  # The labelled rows of its datasets.
    split: pd.DataFrame
    runs: pd.DataFrame
    scores: pd.DataFrame
    differences: pd.DataFrame

    @cached_property
    def titles(self) -> dict[str, str]:
        """The title of each method that ran, without the ablations. No two are the same."""
        ran = self.runs[self.runs["setting"].isna() & self.runs["folder"].notna()]
        titles = {BLIND: "Video-blind"} | dict(zip(ran["method"], ran["title"], strict=True))
        # Tables have a row for each title, and a user's method may inherit that of another.
        uses = Counter(titles.values())
        return {
            method: title if uses[title] == 1 else f"{title} ({method})"
            for method, title in titles.items()
        }

    @property
    def main_regime(self) -> str:
        """The regime of the tables that show only one."""
        ablations = self.settings.ablations
        return ablations.regime if ablations else self.settings.regimes[0]

    @cached_property
    def coverage(self) -> float:
        """The percentage of the task's annotated clips that have features."""
        clips = self.split.drop_duplicates(schemas.CLIP_KEY)
        return 100 * int((clips["dropped"] != "no_clip").sum()) / len(clips)

    @cached_property
    def caveat(self) -> str:
        """What has to be said wherever the task's scores are shown."""
        rows = self.split_of(self.main_regime)
        test = kept(rows[rows["role"] == "test"])
        sentences = [
            f"{self.coverage:.1f}% of the clips for '{self.name}' were obtained.",
            sample_note(len(test), groups_of(test).nunique()),
        ]
        if leaks := rows["dropped"].isin(["group_in_test", "group_in_validation"]).sum():
            sentences.append(f"{leaks:,} rows were left out: the given split divides their group.")
        if shared := overlaps(kept(rows))["test_rows_with_video_in_training"]:
            sentences.append(f"{shared:.0f}% of test rows share a video or group with training.")
        return " ".join([*sentences, *self.notes])

    def split_of(self, regime: str) -> pd.DataFrame:
        return self.split[self.split["regime"] == regime]

    def rows_by_role(self, regime: str) -> Counter[str]:
        return Counter(kept(self.split_of(regime))["role"].value_counts().to_dict())

    def values_of(self, setting: str) -> dict[str, str]:
        """The runs of an ablation or of the sweep, and the value that each has."""
        runs = self.runs[self.runs["setting"] == setting]
        return dict(zip(runs["method"], runs["value"], strict=True))

    def without_ablations(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["method"].isin(self.titles)]

    def in_main_regime(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["regime"] == self.main_regime]

    @cached_property
    def accuracies(self) -> pd.DataFrame:
        """The scores in the task's metric, on all test rows and on all validation rows."""
        scores = self.scores
        return scores[(scores["metric"] == self.settings.metric) & (scores["part"] == "all")]

    @property
    def test_accuracies(self) -> pd.DataFrame:
        return self.accuracies[self.accuracies["role"] == "test"]

    @property
    def headline(self) -> Sequence[Record]:
        """Each method's test accuracy in the main regime."""
        return records(self.without_ablations(self.in_main_regime(self.test_accuracies)))

    @property
    def ranking(self) -> list[Record]:
        """The headline scores, best first."""
        return sorted(self.headline, key=lambda row: row["score"], reverse=True)

    @cached_property
    def gains(self) -> dict[tuple[str, str], Record]:
        """The paired difference of each method from each other one, in the main regime."""
        rows = records(self.in_main_regime(self.differences))
        return {(row["method"], row["other"]): row for row in rows}

    def statements(self) -> Iterator[str]:
        """The main findings, in words."""
        if best := next((row for row in self.ranking if row["method"] != BLIND), None):
            gain = comparison(self.gains[best["method"], BLIND], "the video-blind guess")
            yield f"{self.titles[best['method']]} scores highest, with {interval(best)}. It {gain}."
        if difference := self.gains.get(("pseudo_adverbs", "supervised")):
            yield f"Pseudo-Adverbs {comparison(difference, 'supervised training')}."

    @cached_property
    def history(self) -> pd.DataFrame:
        return self._mean_over_seeds(schemas.HISTORY, "epoch")

    @cached_property
    def pseudo_labels(self) -> pd.DataFrame:
        return self._mean_over_seeds(schemas.PSEUDO_LABELS, "adverb")

    def _mean_over_seeds(self, table: Table, key: str) -> pd.DataFrame:
        parts = {("", "", 0): table.of([])}  # This gives the columns if no run has the table.
        for run in records(self.runs.dropna(subset="folder")):
            path = Path(run["folder"], f"{table.name}.parquet")
            if path.exists():  # Not every method has epochs, or pseudo-labels.
                parts[run["regime"], run["method"], run["seed"]] = table.read(path)
        rows = pd.concat(parts, names=["regime", "method", "seed"])
        means = rows.groupby(["regime", "method", key], sort=False).mean()
        return means.astype(float).round(4).reset_index()


def _notes(params: Params, task: Task) -> Iterator[str]:
    folders = [params.datasets[dataset].clips for dataset in task.datasets]
    if any(paths.is_rendered(folder, params.demo) for folder in folders):
        yield RENDERED_NOTE
    if any(map(paths.is_edited, folders)):
        yield "Manners made by editing are not natural ones."
    if params.learning.shuffle_features:
        yield "This is a control: features were shuffled before training."


def read_results(
    params: Params, names: Iterable[str], annotations: pd.DataFrame | None = None
) -> list[TaskResults]:
    """The results of the named tasks. Pass the ANNOTATIONS table if it has been read already."""
    if annotations is None:
        annotations = schemas.ANNOTATIONS.read(paths.ANNOTATIONS_FILE)
    results = []
    for name in names:
        task = params.tasks[name]
        files = paths.TaskPaths(name)
        results.append(
            TaskResults(
                name,
                task,
                list(_notes(params, task)),
                annotations_of(task, annotations),
                schemas.SPLIT.read(files.split_file),
                schemas.RUNS.read(files.runs_file),
                schemas.SCORES.read(files.scores_file),
                schemas.DIFFERENCES.read(files.differences_file),
            )
        )
    return results
