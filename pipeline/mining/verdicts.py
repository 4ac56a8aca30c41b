"""Reads the verdicts in review sheets, and applies them to the labels."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline.datasets.cells import RIGHT, VERDICT_WORDS
from pipeline.datasets.guesses import CORRECTIONS
from pipeline.errors import UserError, suggest
from pipeline.mining.lexicon import Lexicon
from pipeline.storage import spreadsheets as sheets
from pipeline.storage.files import fingerprint
from pipeline.storage.schemas import CLIP_KEY, VERDICTS
from pipeline.storage.tables import drop, kept, labelled, records

_LABEL = [*CLIP_KEY, "action", "adverb"]


def label_keys(rows: pd.DataFrame) -> list[str]:
    """Returns a key for each label. Clip ids cannot serve, because spreadsheets mangle them."""
    return [f"label_{fingerprint(list(row.values()))[:12]}" for row in records(rows[_LABEL])]


def sheets_in(folder: Path) -> list[Path]:
    files = sorted(folder.glob("[!.~]*"))
    return [file for file in files if file.suffix.lower() in sheets.TABLE_SUFFIXES]


def _answers(folder: Path) -> Iterator[tuple[str, str, bool, str | None, str | None]]:
    """Yields the place, key, verdict and two corrections of each row that has been checked."""
    for path in sheets_in(folder):
        sheet = sheets.read_sheet(path, ["key", ("verdict",)], CORRECTIONS)
        verdict = sheet.rows["verdict"].str.lower()
        is_unclear = verdict.notna() & ~verdict.isin(VERDICT_WORDS)
        sheet.refuse(is_unclear, "verdict", "is neither right nor wrong")
        # `neither`, or a correction with no verdict, means that the label is wrong.
        is_right = verdict.map(VERDICT_WORDS) == RIGHT
        is_corrected = sheet.rows[CORRECTIONS].notna().any(axis="columns")
        sheet.refuse(is_right & is_corrected, "verdict", "its correction contradicts. Keep one")
        for row in records(sheet.rows.assign(is_right=is_right)[verdict.notna() | is_corrected]):
            verb, word = (row[column] and row[column].lower() for column in CORRECTIONS)
            yield f"{path}, row {row['row']}", row["key"].lower(), row["is_right"], verb, word


def _cluster_of(word: str | None, clusters: dict[str, str], place: str) -> str | None:
    if word and word not in clusters:
        hint = suggest(word, clusters)
        raise UserError(
            f"{place}: no cluster holds '{word}'.{hint} Correct it, or add it to the lexicon."
        )
    return word and clusters[word]


def read_verdicts(folder: Path, clustered: pd.DataFrame, lexicon: Lexicon) -> pd.DataFrame:
    """Returns a VERDICTS table. A verdict on a label that no longer exists is dropped as stale."""
    answers = list(_answers(folder))
    if not answers:
        return VERDICTS.of([])
    rows = labelled(clustered)
    labels = dict(zip(label_keys(rows), rows[_LABEL].itertuples(index=False), strict=True))
    # A correction may use the words of ready labels as well as those of the lexicon.
    ready = rows[~rows["is_mined"]]
    action_of = lexicon.action_of | {action: action for action in ready["action"]}
    pairs = list(ready[["adverb", "antonym"]].dropna().itertuples(index=False))
    antonym_of = lexicon.antonym_of | dict(pairs) | {second: first for first, second in pairs}
    adverb_of = {word: name for word, name in lexicon.adverb_of.items() if name in antonym_of}
    adverb_of |= {adverb: adverb for adverb in antonym_of}

    verdicts: dict[str, tuple[bool, str | None, str | None, str | None]] = {}
    for place, key, is_right, verb, word in answers:
        action = _cluster_of(verb, action_of, place)
        adverb = _cluster_of(word, adverb_of, place)
        verdict = (is_right, action, adverb, adverb and antonym_of[adverb])
        if verdicts.setdefault(key, verdict) != verdict:
            raise UserError(f"{place}: another row gives {key} a different verdict. Keep one.")
    return VERDICTS.of(
        (*labels.get(key, [None] * len(_LABEL)), *verdict, None if key in labels else "stale")
        for key, verdict in sorted(verdicts.items())
    )


def apply_verdicts(rows: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """Corrects each wrong label, or drops it if it has no correction."""
    verdict = rows[_LABEL].merge(kept(verdicts), how="left", on=_LABEL).set_axis(rows.index)
    is_uncorrected = ~verdict["is_right"] & verdict[CORRECTIONS].isna().all(axis="columns")
    corrected = {
        column: verdict[f"correct_{column}"].fillna(rows[column])
        for column in ("action", "adverb", "antonym")
    }
    return drop(rows, is_uncorrected, "checked_wrong").assign(**corrected)
