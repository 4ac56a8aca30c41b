"""`adverbs export` writes a task's test rows to a table, for another model to answer."""

from argparse import ArgumentParser
from pathlib import Path

from pipeline import paths
from pipeline.errors import UserError, unknown


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="a name under `tasks` in params.yaml")
    parser.add_argument("--out", type=Path, required=True, metavar="TABLE.csv")


def run(task: str, out: Path) -> None:
    from pipeline.config.params import load_params
    from pipeline.config.study import require_study
    from pipeline.doctor.input_paths import outputs
    from pipeline.evaluation.outside import TaskQuestions
    from pipeline.storage.files import is_within
    from pipeline.storage.spreadsheets import check_destination, write_csv

    require_study()
    params = load_params()
    if task not in params.tasks:
        raise unknown("The task", task, params.tasks)
    if not paths.TaskPaths(task).split_file.exists():
        raise UserError(f"{task} has no test rows yet. Run `dvc repro split@{task}` first.")
    if any(is_within(out, output) for output in outputs(params)):
        raise UserError(f"{out} lies among the outputs, which DVC deletes. Choose another folder.")
    check_destination(out)

    table = TaskQuestions.read(task, params.tasks[task]).table()
    write_csv(table, out)
    print(
        f"{out} has {len(table):,} rows. Fill in each `adverb` with option_1 or option_2, and name "
        f"the table in params.yaml, under tasks.{task}.predictions. Then run `dvc repro`."
    )
