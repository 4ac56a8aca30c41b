"""Sheets of rows to check by eye: drawing them, and feeding their verdicts back."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pipeline.errors import UserError, suggest
from pipeline.mining.lexicon import Lexicon
from pipeline.storage import spreadsheets as sheets
from pipeline.storage.files import fingerprint
from pipeline.storage.schemas import CLIP_KEY, VERDICTS
from pipeline.storage.tables import drop, labelled

_LABEL = [*CLIP_KEY, "action", "adverb"]
_CORRECTIONS = ["correct_action", "correct_adverb"]
_IS_RIGHT = {
    **dict.fromkeys(["right", "correct", "yes", "y", "ok", "true", "1"], True),
    **dict.fromkeys(["wrong", "incorrect", "no", "n", "false", "0"], False),
}


def with_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Names each label in a way that no spreadsheet mangles, as it does ids that start with -."""
    keys = [f"label_{fingerprint(label)[:12]}" for label in rows.select(_LABEL).iter_rows()]
    return rows.with_columns(key=pl.Series(keys, dtype=pl.String))


def draw_sheet(annotations: pl.DataFrame, earlier: pl.DataFrame, rows: int) -> pl.DataFrame:
    """A random sample of labels, apart from the clips that have an `earlier` verdict."""
    fresh = labelled(annotations).join(earlier, CLIP_KEY, "anti", maintain_order="left")
    sample = with_keys(fresh).unique("key", keep="first").sort("key").head(rows)
    answers = dict.fromkeys(["verdict", *_CORRECTIONS], pl.lit(None, pl.String))
    shown = [
        "key",
        "clip_id",
        "watch",
        "start_seconds",
        "end_seconds",
        "caption",
        "action",
        "adverb",
    ]
    return sample.select(shown).with_columns(**answers)


def sheets_in(folder: Path) -> list[Path]:
    files = sorted(folder.glob("[!.~]*"))
    return [file for file in files if file.suffix.lower() in sheets.TABLE_SUFFIXES]


def _answers(folder: Path) -> Iterator[tuple[str, str, bool, str | None, str | None]]:
    """The place, key, verdict and corrections of each row that has been checked."""
    for path in sheets_in(folder):
        sheet = sheets.read_sheet(path, ["key", ("verdict",)], _CORRECTIONS)
        verdict = pl.col("verdict").str.to_lowercase()
        sheet.refuse(~verdict.is_in(list(_IS_RIGHT)), "verdict", "is neither right nor wrong")
        corrected = pl.any_horizontal(pl.col(_CORRECTIONS).is_not_null())
        is_right = pl.coalesce(
            verdict.replace_strict(_IS_RIGHT, return_dtype=pl.Boolean),
            pl.when(corrected).then(False),
        )
        sheet.refuse(is_right & corrected, "verdict", "its correction contradicts. Keep one")
        answers = sheet.rows.select(
            "row",
            pl.col("key").str.to_lowercase(),
            is_right,
            pl.col(_CORRECTIONS).str.to_lowercase(),
        )
        for row, key, right, action, adverb in answers.drop_nulls("verdict").rows():
            yield f"{path}, row {row}", key, right, action, adverb


def read_verdicts(folder: Path, clustered: pl.DataFrame, lexicon: Lexicon) -> pl.DataFrame:
    """A VERDICTS table. One on a label that the data no longer hold is dropped as `stale`."""
    answers = list(_answers(folder))
    if not answers:
        return VERDICTS.of([])
    rows = labelled(clustered)
    labels = {key: label for key, *label in with_keys(rows).select("key", *_LABEL).rows()}
    ready = rows.filter(~pl.col("is_mined"))
    action_of = lexicon.action_of | {action: action for action in ready["action"]}
    own_pairs = [*ready["adverb", "antonym"].rows(), *ready["antonym", "adverb"].rows()]
    antonym_of = lexicon.antonym_of | dict(pair for pair in own_pairs if all(pair))
    adverb_of = {w: a for w, a in lexicon.adverb_of.items() if a in antonym_of}
    adverb_of |= {adverb: adverb for adverb in antonym_of}

    def known(place: str, word: str | None, cluster_of: dict[str, str]) -> str | None:
        if word and word not in cluster_of:
            hint = suggest(word, cluster_of)
            raise UserError(
                f"{place}: no cluster holds '{word}'.{hint} Correct it, or add it to the lexicon."
            )
        return word and cluster_of[word]

    verdicts: dict[str, tuple[bool, str | None, str | None, str | None]] = {}
    for place, key, is_right, verb, word in answers:
        action, adverb = known(place, verb, action_of), known(place, word, adverb_of)
        verdict = (is_right, action, adverb, adverb and antonym_of[adverb])
        if verdicts.setdefault(key, verdict) != verdict:
            raise UserError(f"{place}: another row gives {key} another verdict. Keep one.")
    return VERDICTS.of(
        (*labels.get(key, [None] * 4), *verdict, None if key in labels else "stale")
        for key, verdict in sorted(verdicts.items())
    )


def apply_verdicts(rows: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A wrong label takes its correction or, having none, is dropped."""
    rows_and_verdicts = rows.join(verdicts.drop("dropped"), _LABEL, "left", maintain_order="left")
    uncorrected = ~pl.col("is_right") & pl.all_horizontal(pl.col(_CORRECTIONS).is_null())
    corrected = drop(rows_and_verdicts, uncorrected, "checked_wrong").with_columns(
        pl.coalesce(f"correct_{column}", column).alias(column)
        for column in ("action", "adverb", "antonym")
    )
    return corrected.select(rows.columns)
