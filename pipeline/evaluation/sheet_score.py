"""Scores a table of predictions against a sheet of labels, with no study and no videos."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import commonpath

import pandas as pd

from pipeline.config.params import Dataset, Filter
from pipeline.datasets.captions.readers import read_caption_files
from pipeline.datasets.find_tables import Log
from pipeline.datasets.sides_and_groups import side_of_file
from pipeline.errors import UserError
from pipeline.evaluation.answers import AnswerFinder, Answers, read_predictions
from pipeline.evaluation.blind import blind_scores
from pipeline.evaluation.bootstrap import BootstrapScorer
from pipeline.evaluation.clip_names import LabelledClips, Row, local_file
from pipeline.evaluation.intervals import Estimate
from pipeline.mining.filters import filter_pairs
from pipeline.mining.lexicon import Lexicon, load_lexicon
from pipeline.mining.pairs import ready_pairs
from pipeline.splits.groups import with_groups
from pipeline.storage.schemas import ANTONYMS, CLIP_KEY, FEATURE_STATUS
from pipeline.storage.tables import account, counted, drop, kept, labelled, records

# The presets have the same settings, so that a task gives the same interval for the same rows.
RESAMPLES = 2000
CONFIDENCE = 0.95
METRIC = "over_adverbs"


@dataclass(frozen=True)
class SheetScore:
    answers: Answers
    accuracy: Estimate
    blind: Estimate | None  # It needs a sheet with training rows.
    by_adverb: pd.DataFrame  # The `rows`, `missing` answers and `accuracy` of each adverb.


def _read_labels(sheet: Path, lexicon: Lexicon, lexicon_file: Path, log: Log) -> pd.DataFrame:
    """The rows that a study would keep from the sheet, each with its `group`."""
    if not sheet.is_file():
        raise UserError(f"--labels is '{sheet}', which is not a file. Name the sheet of labels.")
    dataset = Dataset(format="table", captions=str(sheet), clips="")
    rows = read_caption_files(dataset, "labels", log).assign(dataset=sheet.stem)
    pairs = ready_pairs(rows)
    if pairs["adverb_word"].isna().all():
        raise UserError(
            f"{sheet} has no row with an action and an adverb ({counted(account(rows))}). "
            "Captions have to be mined first, with `adverbs mine`."
        )
    settings = Filter(lexicon=str(lexicon_file), min_uses=1, min_actions=1)
    annotations, _ = filter_pairs(pairs, lexicon, settings, None)
    # Every row of the sheet that gives no label is counted.
    rows.loc[annotations.index, "dropped"] = annotations["dropped"]
    rows = drop(rows, rows["adverb_word"].isna(), "no_adverb")
    if len(kept(rows)) < len(rows):
        log(f"Labels: {counted(account(rows))}.")
    return with_groups(kept(annotations), FEATURE_STATUS.of([]))


def _test_rows(labels: pd.DataFrame, sheet: Path) -> pd.DataFrame:
    sides = labels["split"].dropna()
    if (sides == "test").any():
        return labels[labels["split"] == "test"]
    # A name such as val.csv gives its rows a side, but only a column divides the sheet.
    if (sides != side_of_file(Path(sheet.name))).any():
        raise UserError(
            f"The split in {sheet} marks no label as test. Mark the rows to score, or remove the "
            "column to score them all."
        )
    return labels


def _described_clips(rows: pd.DataFrame, test: pd.DataFrame, sheet: Path) -> Iterator[Row]:
    """Each clip, in the form that `LabelledClips` takes."""
    clips = rows.drop_duplicates(CLIP_KEY)
    described = records(clips.assign(is_tested=clips["clip_id"].isin(test["clip_id"])))
    files = [local_file(clip) for clip in described]
    absolute = {file for file in files if file and re.match(r"/|~/|[A-Za-z]:/", file)}
    # The model may have run on another machine, where this folder had another name.
    root = commonpath([file.lstrip("/").rpartition("/")[0] for file in absolute] or [""])
    folder = sheet.absolute().parent.as_posix()
    for clip, file in zip(described, files, strict=True):
        if file in absolute:
            clip.update(path=file, file_name=file.lstrip("/").removeprefix(f"{root}/"))
        else:
            clip.update(path=file and f"{folder}/{file}", file_name=file)
        yield clip | {"file_start": clip["start_seconds"], "file_end": clip["end_seconds"]}


def score_table(predictions: Path, sheet: Path, lexicon_file: Path, log: Log) -> SheetScore:
    table = read_predictions(predictions)
    lexicon = load_lexicon(lexicon_file)
    rows = _read_labels(sheet, lexicon, lexicon_file, log)
    labels = labelled(rows)
    test = _test_rows(labels, sheet)
    pairs = labels[["adverb", "antonym"]].drop_duplicates().to_numpy().tolist()
    antonyms = ANTONYMS.of(sorted({(a, b) for pair in pairs for a, b in (pair, pair[::-1])}))

    clips = LabelledClips(_described_clips(rows, test, sheet))
    finder = AnswerFinder(clips, sorted(rows["action"].unique()), antonyms, lexicon)
    answers = finder.find(table, test)
    for note in answers.notes():
        log(note)

    scorer = BootstrapScorer.of(test, antonyms, RESAMPLES)
    credit = scorer.credit(answers.scores(antonyms["adverb"]))
    blind = None
    training = labels[(labels["split"] != "validation") & ~labels.index.isin(test.index)]
    if not training.empty:
        guesses = blind_scores(training, test, antonyms["adverb"].tolist(), METRIC)
        blind = scorer.accuracy(scorer.credit(guesses), METRIC)
    marked = answers.test.assign(missing=answers.test["predicted"].isna(), percent=100 * credit)
    by_adverb = marked.groupby("adverb").agg(
        rows=("percent", "size"), missing=("missing", "sum"), accuracy=("percent", "mean")
    )
    return SheetScore(answers, scorer.accuracy(credit, METRIC), blind, by_adverb)
