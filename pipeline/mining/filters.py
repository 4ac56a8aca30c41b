"""Turns mined words into annotations: clusters, then the filters of section 4.1 of the paper."""

from pathlib import Path

import pandas as pd

from pipeline.config.params import Filter
from pipeline.errors import UserError, suggest
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.verdicts import apply_verdicts, read_verdicts
from pipeline.storage.schemas import CLIP_KEY, VERDICTS
from pipeline.storage.tables import drop, kept, labelled

MAX_WORDS_LISTED = 50
# A table may give one span of one file several clip ids, so its rows are compared by place.
_PLACE = ["dataset", "source", "start_seconds", "end_seconds"]


def cluster(pairs: pd.DataFrame, lexicon: Lexicon) -> pd.DataFrame:
    """Gives each row its clusters, and drops mined rows that have none. Adds `is_mined`."""
    verb, word = pairs["verb"], pairs["adverb_word"]
    is_mined = pairs["action"].isna()
    listed_word = word.map(lexicon.adverb_forms).astype("str")
    action = pairs["action"].fillna(verb.map(lexicon.action_of).astype("str"))
    adverb = pairs["adverb"].fillna(listed_word.map(lexicon.adverb_of).astype("str"))
    antonym = pairs["antonym"].fillna(adverb.map(lexicon.antonym_of).astype("str"))
    rows = pairs.assign(action=action, adverb=adverb, antonym=antonym, is_mined=is_mined)

    phrases = pairs[["verb", "adverb_word"]].dropna().drop_duplicates().itertuples(index=False)
    idioms = [" ".join(phrase) for phrase in phrases if lexicon.is_idiom(*phrase)]
    faults = {
        "non_visual": word.isin(lexicon.non_visual),
        "unknown_adverb": word.notna() & adverb.isna(),
        "unknown_verb": action.isna(),
        "idiom": (verb + " " + word).isin(idioms),
    }
    for reason, condition in faults.items():
        rows = drop(rows, is_mined & condition, reason)
    return rows


def filter_pairs(
    pairs: pd.DataFrame, lexicon: Lexicon, settings: Filter, reviews_dir: Path | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns an ANNOTATIONS table with a row for each pair, and the VERDICTS that were applied.

    Ready labels are corrected by verdicts and lose their repeats, but no filter drops them.
    """
    rows = cluster(pairs, lexicon)
    verdicts = read_verdicts(reviews_dir, rows, lexicon) if reviews_dir else VERDICTS.of([])
    rows = apply_verdicts(rows, verdicts)
    _refuse_missing_antonyms(rows, lexicon, settings)
    _refuse_two_antonyms(rows, settings)
    rows = _drop_rare(_drop_repeats(rows), settings)
    if labelled(rows).empty:
        counts = rows["dropped"].value_counts().sort_index()
        reasons = ", ".join(f"{reason}: {count}" for reason, count in counts.items())
        raise UserError(
            f"None of the {len(rows)} pairs passed the filters ({reasons or 'no adverbs'}). Add "
            f"captions, lower filter.min_uses or filter.min_actions, or extend {settings.lexicon}."
        )
    return rows.drop(columns="is_mined"), verdicts


def _drop_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    # Several captions of a clip often agree. They count as one annotation and one use.
    label = ["action", "adverb", "dropped", "split"]
    rows = drop(rows, rows["is_mined"] & rows.duplicated([*CLIP_KEY, *label]), "repeated")

    # Only rows of a user's table have an origin. Published annotations keep their repeats.
    is_typed = ~rows["is_mined"] & rows["origin"].notna()
    rows = rows.assign(source=rows["url"].fillna(rows["clip_id"]))
    rows = drop(rows, is_typed & rows.duplicated([*_PLACE, *label, "is_mined"]), "repeated")
    _refuse_contradictions(labelled(rows[is_typed]))
    return rows.drop(columns="source")


def _drop_rare(rows: pd.DataFrame, settings: Filter) -> pd.DataFrame:
    """Drops the mined rows whose adverb, antonym or action has too few labels."""
    is_mined_pair = rows["is_mined"] & rows["adverb_word"].notna()

    def drop_without_antonym(rows: pd.DataFrame) -> pd.DataFrame:
        has_antonym = rows["antonym"].isin(labelled(rows)["adverb"].unique())
        return drop(rows, is_mined_pair & ~has_antonym, "no_antonym")

    rows = drop_without_antonym(rows)
    uses = rows["adverb"].map(kept(rows)["adverb"].value_counts())
    rows = drop(rows, is_mined_pair & (uses < settings.min_uses), "too_few_uses")
    actions = rows["adverb"].map(kept(rows).groupby("adverb")["action"].nunique())
    rows = drop(rows, is_mined_pair & (actions < settings.min_actions), "too_few_actions")
    rows = drop_without_antonym(rows)  # Those two filters may have dropped one adverb of a pair.
    has_labels = rows["action"].isin(labelled(rows)["action"].unique())
    return drop(rows, rows["is_mined"] & ~has_labels, "action_not_labelled")


def _refuse_contradictions(typed: pd.DataFrame) -> None:
    """Refuses a user's table that gives one clip and action both antonyms.

    Mined rows may disagree, because different people wrote the captions.
    """
    opposites = typed[[*_PLACE, "action", "adverb", "origin"]].rename(columns={"adverb": "antonym"})
    # Whole videos have missing times, which `merge` matches with each other.
    clashes = typed.merge(opposites, on=[*_PLACE, "action", "antonym"], suffixes=("", "_other"))
    if not clashes.empty:
        row = clashes.iloc[0]
        raise UserError(
            f"{row['clip_id']} is labelled '{row['action']} {row['adverb']}' ({row['origin']}) and "
            f"'{row['action']} {row['antonym']}' ({row['origin_other']}). Keep one, or give each "
            f"its own start and end. Rows with this fault: {len(clashes):,}."
        )


def _refuse_missing_antonyms(rows: pd.DataFrame, lexicon: Lexicon, settings: Filter) -> None:
    """A ready label with no antonym is an error, so that it is never dropped quietly."""
    ready = kept(rows[~rows["is_mined"]])
    unpaired = ready[ready["adverb_word"].notna() & ready["antonym"].isna()]
    if unpaired.empty:
        return
    dataset, clip_id, word = unpaired[[*CLIP_KEY, "adverb_word"]].iloc[0]
    message = (
        f"'{word}', a label of {clip_id} in {dataset}, has no antonym."
        f"{suggest(word, lexicon.adverb_of)} Give the table an antonym column, or add the "
        f"word to {settings.lexicon}."
    )
    if others := sorted(set(unpaired["adverb_word"]) - {word}):
        message += f" These have none either: {', '.join(others[:MAX_WORDS_LISTED])}."
    raise UserError(message)


def _refuse_two_antonyms(rows: pd.DataFrame, settings: Filter) -> None:
    distinct = labelled(rows)[["adverb", "antonym"]].dropna().drop_duplicates()
    pairs = set(distinct.itertuples(index=False, name=None))
    antonym_of: dict[str, str] = {}
    for adverb, antonym in sorted(pairs | {pair[::-1] for pair in pairs}):
        if antonym_of.setdefault(adverb, antonym) != antonym:
            raise UserError(
                f"'{adverb}' has two antonyms, '{antonym_of[adverb]}' and '{antonym}'. "
                f"Make the datasets and {settings.lexicon} agree."
            )
