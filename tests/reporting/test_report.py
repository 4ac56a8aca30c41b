"""The report's tables, metrics and page, from made-up predictions."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pipeline.config.params import Evaluation, SeenCompositions, UnseenDomains
from pipeline.evaluation.scores import Evaluator
from pipeline.reporting.card import model_card
from pipeline.reporting.export import ReportTable, comparison
from pipeline.reporting.figures import distributions
from pipeline.reporting.gallery import Gallery
from pipeline.reporting.metrics import task_metrics, write_plots
from pipeline.reporting.page import render_page
from pipeline.reporting.report import Report
from pipeline.reporting.results import TaskResults
from pipeline.reporting.score_tables import further_tables, paper_tables
from pipeline.reporting.summary import summarise
from pipeline.splits.build import build_split
from pipeline.storage.schemas import PREDICTIONS, RUNS
from pipeline.storage.tables import kept
from tests.annotations import draw_annotations, status_of

SEEN = SeenCompositions(
    kind="seen_compositions", datasets=["source", "target"], labelled=[0.2, 0.5], validation=0.1
)
DOMAINS = UnseenDomains(kind="unseen_domains", source=["source"], target=["target"], bounds=True)
MIDDLE = {"least": 10, "most": 50}
EVALUATION = Evaluation(
    resamples=100,
    confidence=0.95,
    long_tail={"adverbs": MIDDLE, "actions": MIDDLE, "pairs": MIDDLE},
)
SUPERVISED = {"method": "supervised", "title": "Supervised"}


def results_of(task, methods, folder):
    """Scores random predictions. `methods` are partial rows of a RUNS table."""
    annotations = draw_annotations(0)
    split, antonyms = build_split("task", task, annotations, status_of(annotations), None)
    random = np.random.default_rng(0)
    runs = []
    for regime, rows in kept(split).groupby("regime", sort=False):
        for method in methods:
            run_folder = folder / str(len(runs))
            scores = random.normal(size=(len(rows), len(antonyms))).tolist()
            predictions = PREDICTIONS.completed(rows.assign(scores=scores, shuffled=scores))
            PREDICTIONS.write(predictions, run_folder / "predictions.parquet")
            runs.append(method | {"regime": regime, "seed": 0, "folder": str(run_folder)})
    runs = RUNS.of(runs)
    scores, differences = Evaluator(task, antonyms, annotations, EVALUATION).evaluate(split, runs)
    return TaskResults("task", task, [], annotations, split, runs, scores, differences)


def report_of(task):
    accounts = {"pairs": task.annotations, "clips": status_of(task.annotations)}
    return Report(
        [task], [], list(paper_tables([task])), list(further_tables(task)), accounts, 0.95
    )


@pytest.mark.parametrize("settings", [SEEN, DOMAINS])
@pytest.mark.parametrize(
    ("name", "title"), [("card", "null"), ("my.method", "<b>Mine</b>"), ("mine", "Supervised")]
)
def test_a_users_method_is_shown_everywhere(tmp_path, settings, name, title):
    task = results_of(settings, [SUPERVISED, {"method": name, "title": title}], tmp_path)
    shown = task.titles[name]
    assert shown.startswith(title)
    assert len(set(task.titles.values())) == 3

    report = report_of(task)
    for table in [*report.paper_tables, *report.further_tables]:
        header, rows = table.grid()
        assert any(label.startswith(shown) for label in [*header, *(row[0] for row in rows)])
    for regime in settings.regimes:
        assert 0 < task_metrics(task)[regime][name]["accuracy"] < 100
    write_plots([task], tmp_path)
    assert shown in set(pd.read_csv(tmp_path / "accuracy.csv", keep_default_na=False)["series"])
    assert "| " + shown.replace("<", r"\<").replace(">", r"\>") + " " in summarise(report)
    page = render_page(report, Gallery(task, name, []))
    chart = page.partition('<table class="chart"')[2].partition("</table>")[0]
    assert shown.replace("<", "&lt;").replace(">", "&gt;") in chart
    assert f'class="{name}"' not in chart  # The page's own styles must not apply to it.


def test_methods_with_no_epochs_or_pseudo_labels_give_empty_plots(tmp_path):
    task = results_of(SEEN, [SUPERVISED], tmp_path)
    write_plots([task], tmp_path)
    header = "panel,series,adverb,proposed,accepted,threshold\n"
    assert (tmp_path / "pseudo_labels.csv").read_text() == header
    assert [table.name for table in distributions(task)] == ["figure4_task", "figure_tail_task"]
    assert task_metrics(task)["20%"]["supervised"].keys() == {"accuracy", "interval", "validation"}


def test_a_sweep_has_its_own_table_with_validation_first(tmp_path):
    swept = {"method": "pseudo_adverbs.sweep=k=2", "setting": "sweep", "value": "k=2"}
    task = results_of(SEEN, [SUPERVISED, swept], tmp_path)
    tables = {table.name: table.grid() for table in paper_tables([task])}
    header, rows = tables["sweep_task"]
    assert header == ["", "20%, validation", "50%, validation", "20%, test", "50%, test"]
    assert [row[0] for row in rows] == ["Video-blind", "Supervised", "k=2"]
    header, rows = tables["table3_task"]
    assert header == ["", "20%", "50%", "Mean below 100%"]
    assert [row[0] for row in rows] == ["Video-blind", "Supervised"]
    assert "validation" in task_metrics(task)["20%"]["sweep"]["k=2"]


def test_the_caveat_counts_missing_clips_and_ends_with_the_tasks_notes(tmp_path):
    task = results_of(SEEN, [SUPERVISED], tmp_path)
    assert task.caveat.startswith("100.0% of the clips for 'task' were obtained. The test has")
    split = task.split.assign(dropped=task.split["clip_id"].map({"c1": "no_clip"}))
    task = replace(task, split=split, notes=["A note."])
    assert task.coverage == pytest.approx(100 - 100 / task.annotations["clip_id"].nunique())
    assert task.caveat.endswith(" A note.")


@pytest.mark.parametrize("method_file", [None, SimpleNamespace(name="mine.py", sha256="abc")])
def test_the_card_says_when_a_model_needs_a_users_file(tmp_path, method_file):
    model = SimpleNamespace(
        method="supervised",
        method_file=method_file,
        task="task",
        regime="50%",
        streams={"motion": {}},
        actions=["cut"],
        pairs=[("in", "out")],
        labels={"cut": {"in": 3, "out": 4}},
        grounded=np.array([[True]]),
        trusts=[0.8],
        calibration_rows=0,
        clip_seconds=3,
    )
    card = model_card(model, results_of(SEEN, [SUPERVISED], tmp_path), [])
    assert "| in or out | 3 and 4 | 1 | 90% |" in " ".join(card.split())
    assert ("mine.py" in card) == ("ADVERBS_EXTENSIONS" in card) == bool(method_file)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(1, 3, "is above"), (-3, -1, "is below"), (0, 3, "is not clearly different from")],
)
def test_a_comparison_claims_only_what_its_interval_allows(low, high, words):
    difference = {"score": (low + high) / 2, "low": low, "high": high}
    assert comparison(difference, "it").startswith(f"{words} it: ")


def test_words_stay_words_in_every_format(tmp_path):
    word = "=<b>x|y</b> [z](u) _i_ a_b 5% \\input{a}"
    cells = pd.DataFrame([{"row": word, "column": "c", "text": "1 ±2", "score": -1.0}])
    ReportTable("t", "Title", "Note", cells).write(tmp_path)
    assert r"=\<b\>x\|y\</b\> \[z\](u) \_i\_ a_b 5% \\input{a}" in (tmp_path / "t.md").read_text()
    assert r"a\_b 5\% \textbackslash{}input\{a\} & 1 $\pm$2" in (tmp_path / "t.tex").read_text()
    assert pd.read_csv(tmp_path / "t.csv").iloc[0].tolist() == [f"'{word}", "c", -1.0]
