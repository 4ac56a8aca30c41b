"""`adverbs review` draws a sheet of a dataset's labels for a person to check."""

from argparse import ArgumentParser

from pipeline.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("--rows", type=int, default=200, metavar="N", help="default: %(default)s")


def run(dataset: str, rows: int) -> None:
    from pipeline.mining.review_sheet import write_review_sheet

    if rows < 1:
        raise UserError(f"--rows is {rows}. Ask for at least one.")
    path, label_count = write_review_sheet(dataset, rows)
    print(
        f"{path} has {label_count} labels. Set each verdict to right or wrong. For a wrong label, "
        "fill in its correct action or adverb if it has one. Then run `dvc repro`."
    )
