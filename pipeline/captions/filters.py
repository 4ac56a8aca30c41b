"""From mined words to annotations: clusters, then the filters of section 4.1 of the paper."""

import polars as pl

from pipeline.captions.lexicon import Lexicon
from pipeline.errors import UserError
from pipeline.params import Filter
from pipeline.tables import CLIP_KEY, drop, kept

_ALIVE = pl.col("dropped").is_null()


def _look_up(column: str, table: dict[str, str]) -> pl.Expr:
    return pl.col(column).replace_strict(table, default=None, return_dtype=pl.String)


def annotate(pairs: pl.DataFrame, lexicon: Lexicon, settings: Filter) -> pl.DataFrame:
    """An ANNOTATIONS table with a row for each row of the PAIRS table. Ready labels pass."""
    is_labelled = pl.col("action").is_not_null()
    ready, mined = pairs.filter(is_labelled), pairs.filter(~is_labelled)
    if ready.height and not mined.height:
        return ready
    return pl.concat([ready, _filter(mined, lexicon, settings)])


def _filter(pairs: pl.DataFrame, lexicon: Lexicon, settings: Filter) -> pl.DataFrame:
    rows = pairs.with_columns(
        action=_look_up("verb", lexicon.action_of),
        adverb=_look_up("adverb_word", lexicon.adverb_of),
    ).with_columns(antonym=_look_up("adverb", lexicon.antonym_of))
    rows = drop(rows, pl.col("adverb_word").is_in(sorted(lexicon.non_visual)), "non_visual")
    rows = drop(rows, pl.col("adverb").is_null(), "unknown_adverb")
    rows = drop(rows, pl.col("action").is_null(), "unknown_verb")
    # Several captions of a clip often agree. That is one annotation, and one use.
    label = pl.struct(*CLIP_KEY, "action", "adverb", "dropped")
    rows = drop(rows, ~label.is_first_distinct(), "repeated")

    rows = _drop_without_antonym(rows)
    rows = drop(rows, _ALIVE.sum().over("adverb") < settings.min_uses, "too_few_uses")
    actions = pl.col("action").filter(_ALIVE).n_unique().over("adverb")
    rows = drop(rows, actions < settings.min_actions, "too_few_actions")
    rows = _drop_without_antonym(rows)  # Those two filters may each have taken half of a pair.

    if kept(rows).is_empty():
        counts = rows.group_by("dropped").len().sort("dropped").iter_rows()
        reasons = ", ".join(f"{reason}: {count}" for reason, count in counts)
        raise UserError(
            f"None of the {rows.height} mined pairs passed the filters ({reasons}). Add captions, "
            f"lower filter.min_uses or filter.min_actions, or extend {settings.lexicon}."
        )
    return rows


def _drop_without_antonym(rows: pl.DataFrame) -> pl.DataFrame:
    present = kept(rows)["adverb"].unique().to_list()
    return drop(rows, ~pl.col("antonym").is_in(present).fill_null(False), "no_antonym")
