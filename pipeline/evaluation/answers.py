"""Reads another model's table of predictions, and finds its answer for each test row.

A *question* is a clip, an action and an antonym pair. It gets one answer at most.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.datasets.captions.table import ADVERB_COLUMNS
from pipeline.datasets.guesses import holds_guesses
from pipeline.datasets.label_table import LabelColumns, LabelTable, read_label_table
from pipeline.datasets.sides_and_groups import words_in
from pipeline.errors import UserError
from pipeline.evaluation.accuracy import Array
from pipeline.evaluation.clip_names import LabelledClips
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.names import names_by_word
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.spreadsheets import Sheet
from pipeline.storage.tables import drop

_COLUMNS = LabelColumns(
    required=["action", ("adverb",)],
    optional=["confidence"],
    headings={
        "action": ADVERB_COLUMNS.headings["action"],
        # Beside a column of predictions, `adverb` holds the labels and would score 100%.
        "adverb": [
            "predicted_adverb",
            "predicted",
            "prediction",
            *ADVERB_COLUMNS.headings["adverb"],
        ],
    },
)
_QUESTION = [*CLIP_KEY, "action", "pair"]
MAX_ROWS_LISTED = 3
# Why a row of the table is not used.
_REASONS = {
    "unknown_clip": "no label has its clip",
    "other_span": "the labels of its video have other times",
    "not_tested": "its clip is not among the test rows",
    "no_adverb": "its adverb is empty",
    "unknown_adverb": "its adverb is none of the labels' adverbs or their synonyms",
    "other_pair": "its clip has no label in that antonym pair",
    "other_action": "its clip has that pair only with another action",
    "repeated": "another row gives the same answer",
    "less_confident": "another row gives the antonym with more confidence",
    "both_antonyms": "another row gives the antonym, and neither has more confidence",
}


def _count(rows: int) -> str:
    return f"{rows:,} {'row' if rows == 1 else 'rows'}"


@dataclass(frozen=True)
class Answers:
    test: pd.DataFrame  # The test rows, with `antonym`, `predicted` and `confidence`.
    table: pd.DataFrame  # The table's rows, with their `row`, `text` and why each is `dropped`.

    @property
    def missing(self) -> int:
        return int(self.test["predicted"].isna().sum())

    @property
    def missing_note(self) -> str | None:
        if not self.missing:
            return None
        return (
            f"It has no answer for {self.missing:,} of the {len(self.test):,} test rows. "
            "A row with no answer counts as half right."
        )

    def scores(self, adverbs: pd.Series) -> Array:
        """Test rows x adverbs, with 1 for the answer. So a row with no answer is a tie."""
        answer = pd.Index(adverbs).get_indexer(self.test["predicted"])
        return (answer[:, None] == np.arange(len(adverbs))).astype(np.float32)

    def notes(self) -> Iterator[str]:
        """Accounts for the rows of the table, and names some that were not used."""
        used = int(self.table["dropped"].isna().sum())
        yield f"Read {_count(len(self.table))} of predictions, and used {used:,}."
        for reason, meaning in _REASONS.items():
            rows = self.table[self.table["dropped"] == reason]
            if not rows.empty:
                examples = rows[["row", "text"]].head(MAX_ROWS_LISTED).to_numpy()
                listed = ", ".join(f"row {row} ({text})" for row, text in examples)
                more = " and others" if len(rows) > MAX_ROWS_LISTED else ""
                yield f"{_count(len(rows))} not used, each because {meaning}: {listed}{more}."
        if self.missing:
            first = self.test[self.test["predicted"].isna()].iloc[0]
            yield f"{self.missing_note} The first is {first['clip_id']} ({first['action']})."


def _confidences(sheet: Sheet) -> pd.Series:
    """From 0 to 1. If any number is above 1, the whole column holds percentages."""
    cells = sheet.rows["confidence"]
    numbers = cells.str.removesuffix("%").str.strip().str.replace(",", ".")
    numbers = pd.to_numeric(numbers, errors="coerce").astype(float)
    fault = "is neither a number from 0 to 1 nor a percentage. Correct it, or remove the column"
    sheet.refuse(cells.notna() & ~numbers.between(0, 100), "confidence", fault)
    has_sign = cells.str.endswith("%")
    return numbers.mask(has_sign | (numbers[~has_sign] > 1).any(), numbers / 100)


def read_predictions(path: Path) -> LabelTable:
    """Reads the table, and refuses one that is faulty whatever the labels are."""
    table = read_label_table(path, Path(path.name), _COLUMNS)
    if table.clips.empty:
        raise UserError(f"{path} has no rows. Give it a row for each prediction.")
    _confidences(table.sheet)
    return table


def _names_in(cells: pd.Series, name_of: dict[str, str]) -> pd.Series:
    """The name that each cell stands for, whatever its letter case and punctuation."""

    def plain(text: str) -> str:
        return " ".join(words_in(unicodedata.normalize("NFKC", text)))

    by_plain = {plain(word): name for word, name in name_of.items()}
    names = {cell: by_plain.get(plain(cell)) for cell in cells.dropna().unique()}
    return cells.map(names).astype("str")


def _without_conflicts(answers: pd.DataFrame) -> pd.DataFrame:
    """Adds `dropped`, which leaves one answer to a question at most."""
    answers = answers.sort_values("confidence", ascending=False, kind="stable").assign(dropped=None)
    answers = drop(answers, answers.duplicated([*_QUESTION, "predicted"]), "repeated")
    rivals = answers[answers["dropped"].isna()].groupby(_QUESTION)["confidence"]
    is_contested = (rivals.transform("size") > 1).reindex(answers.index, fill_value=False)
    is_decided = (rivals.transform("nunique") > 1).reindex(answers.index, fill_value=False)
    answers = drop(answers, is_contested & ~is_decided, "both_antonyms")
    return drop(answers, answers.duplicated(_QUESTION), "less_confident")


@dataclass(frozen=True)
class AnswerFinder:
    clips: LabelledClips
    actions: list[str]  # Those of all labels, and not only of the test rows.
    antonyms: pd.DataFrame
    lexicon: Lexicon

    def _antonyms_of(self, adverbs: pd.Series) -> pd.Series:
        return adverbs.map(self.antonyms.set_index("adverb")["antonym"]).astype("str")

    def _pairs_of(self, adverbs: pd.Series) -> pd.Series:
        """A pair is named after whichever of its adverbs comes first from A to Z."""
        antonyms = self._antonyms_of(adverbs)
        return adverbs.where(adverbs < antonyms, antonyms)

    def _rows_of(self, table: LabelTable) -> pd.DataFrame:
        """The table's rows, in the words of the labels."""
        cells = table.sheet.rows
        lexicon = self.lexicon
        adverbs = self.antonyms["adverb"].tolist()
        adverb_of = names_by_word(adverbs, lexicon.adverb_of, lexicon.adverb_forms)
        action_of = names_by_word(self.actions, lexicon.action_of, lexicon.verb_forms)
        predicted = _names_in(cells["adverb"], adverb_of)
        words = (cells["action"] + " " + cells["adverb"].fillna("")).str.strip().str[:80]
        return cells[["row"]].assign(
            text=table.clips["clip_id"] + ": " + words,
            given_action=_names_in(cells["action"], action_of),
            is_empty=cells["adverb"].isna(),
            predicted=predicted,
            given_pair=self._pairs_of(predicted),
            confidence=_confidences(table.sheet),
        )

    def find(self, table: LabelTable, test: pd.DataFrame) -> Answers:
        """`test` has the clip, `action` and `adverb` of each test row."""
        test = test[[*CLIP_KEY, "action", "adverb"]].reset_index(drop=True)
        test = test.assign(
            antonym=self._antonyms_of(test["adverb"]), pair=self._pairs_of(test["adverb"])
        )
        rows = self._rows_of(table)
        named = self.clips.named_by(table)
        # Each row of the table, beside each question about its clip.
        asked = rows.merge(named.drop(columns="dropped")).merge(test[_QUESTION].drop_duplicates())
        asked["has_action"] = asked["given_action"] == asked["action"]
        in_pair = asked[asked["given_pair"] == asked["pair"]]
        is_answer = in_pair["has_action"]
        if holds_guesses(table.sheet):
            # `adverbs predict` wrote the table, and may have guessed the action wrongly.
            is_guess = ~in_pair["row"].isin(asked.loc[asked["has_action"], "row"])
            is_answer |= is_guess & ~in_pair.groupby(_QUESTION)["has_action"].transform("any")
        answers = _without_conflicts(in_pair[is_answer])

        rows["dropped"] = rows["row"].map(named.groupby("row")["dropped"].first())
        rows = drop(rows, ~rows["row"].isin(asked["row"]), "not_tested")
        rows = drop(rows, rows["is_empty"], "no_adverb")
        rows = drop(rows, rows["predicted"].isna(), "unknown_adverb")
        rows = drop(rows, ~rows["row"].isin(in_pair["row"]), "other_pair")
        rows = drop(rows, ~rows["row"].isin(answers["row"]), "other_action")
        chosen = answers[answers["dropped"].isna()]
        conflicts = rows["row"].map(answers.groupby("row")["dropped"].first()).astype("str")
        rows["dropped"] = rows["dropped"].fillna(conflicts.mask(rows["row"].isin(chosen["row"])))

        test = test.merge(chosen[[*_QUESTION, "predicted", "confidence"]], how="left")
        result = Answers(test.drop(columns="pair"), rows[["row", "text", "dropped"]])
        if answers.empty:
            problem = f"No row of {table.sheet.path} answers a test row."
            raise UserError("\n".join([problem, *result.notes()]))
        return result
