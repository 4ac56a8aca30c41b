"""From mined words to annotations: clusters, then the filters of section 4.1 of the paper."""

import polars as pl

from pipeline.config.params import Filter
from pipeline.errors import UserError, suggest
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.reviews import apply_verdicts
from pipeline.storage.schemas import CLIP_KEY
from pipeline.storage.tables import drop, kept, labelled

WORDS_LISTED = 50
_ALIVE = pl.col("dropped").is_null()
_HAS_ADVERB = pl.col("adverb_word").is_not_null()
_IS_MINED = pl.col("is_mined")
# A ready label in a user's table. Published annotations keep their repeats, as published.
_IS_TYPED = ~_IS_MINED & pl.col("origin").is_not_null()
# A table may give one span of one file several clip ids.
_TYPED_CLIP = [pl.coalesce("url", "clip_id"), pl.col("dataset", "start_seconds", "end_seconds")]


def _look_up(words: pl.Expr, table: dict[str, str]) -> pl.Expr:
    return words.replace_strict(table, default=None, return_dtype=pl.String)


def cluster(pairs: pl.DataFrame, lexicon: Lexicon) -> pl.DataFrame:
    """Gives each row its clusters, and drops mined rows that have none. Adds `is_mined`."""
    word = pl.col("adverb_word")
    rows = pairs.with_columns(
        is_mined=pl.col("action").is_null(),
        action=pl.coalesce("action", _look_up(pl.col("verb"), lexicon.action_of)),
        adverb=pl.coalesce(
            "adverb", _look_up(word.replace(lexicon.adverb_forms), lexicon.adverb_of)
        ),
    ).with_columns(antonym=pl.coalesce("antonym", _look_up(pl.col("adverb"), lexicon.antonym_of)))
    said = rows.select("verb", word).drop_nulls().unique().rows()
    idioms = [f"{verb} {adverb}" for verb, adverb in said if lexicon.is_idiom(verb, adverb)]
    faults = {
        "non_visual": word.is_in(sorted(lexicon.non_visual)),
        "unknown_adverb": _HAS_ADVERB & pl.col("adverb").is_null(),
        "unknown_verb": pl.col("action").is_null(),
        "idiom": pl.format("{} {}", "verb", word).is_in(idioms),
    }
    for reason, condition in faults.items():
        rows = drop(rows, _IS_MINED & condition, reason)
    return rows


def annotate(
    pairs: pl.DataFrame, lexicon: Lexicon, settings: Filter, verdicts: pl.DataFrame
) -> pl.DataFrame:
    """An ANNOTATIONS table with a row for each row of the PAIRS table.

    Ready labels take their verdicts and lose their repeats, but pass no filter.
    """
    rows = apply_verdicts(cluster(pairs, lexicon), verdicts)
    check_antonyms(rows, lexicon, settings)
    # Several captions of a clip often agree. That is one annotation, and one use.
    label = pl.struct(*CLIP_KEY, "action", "adverb", "dropped", "split")
    rows = drop(rows, _IS_MINED & ~label.is_first_distinct(), "repeated")
    typed = pl.struct(*_TYPED_CLIP, "action", "adverb", "dropped", "split", "is_mined")
    rows = drop(rows, _IS_TYPED & ~typed.is_first_distinct(), "repeated")
    _refuse_contradictions(rows)

    filtered = _IS_MINED & _HAS_ADVERB
    rows = _drop_without_antonym(rows, filtered)
    rows = drop(rows, filtered & (_ALIVE.sum().over("adverb") < settings.min_uses), "too_few_uses")
    actions = pl.col("action").filter(_ALIVE).n_unique().over("adverb")
    rows = drop(rows, filtered & (actions < settings.min_actions), "too_few_actions")
    rows = _drop_without_antonym(rows, filtered)  # Those two may each have taken half of a pair.
    is_taught = pl.col("action").is_in(labelled(rows)["action"].implode())
    rows = drop(rows, _IS_MINED & ~is_taught, "action_not_labelled")

    if labelled(rows).is_empty():
        counts = rows.drop_nulls("dropped").group_by("dropped").len().sort("dropped").iter_rows()
        reasons = ", ".join(f"{reason}: {count}" for reason, count in counts)
        raise UserError(
            f"None of the {rows.height} pairs passed the filters ({reasons or 'no adverbs'}). Add "
            f"captions, lower filter.min_uses or filter.min_actions, or extend {settings.lexicon}."
        )
    return rows.drop("is_mined")


def _refuse_contradictions(rows: pl.DataFrame) -> None:
    """Captions of a clip may disagree, since other people wrote them. A sheet of labels may not."""
    typed = labelled(rows).filter(_IS_TYPED)
    typed = typed.select(*_TYPED_CLIP, "action", "clip_id", "adverb", "antonym", "origin")
    same = ["dataset", "url", "start_seconds", "end_seconds", "action"]
    both = typed.join(
        typed,
        left_on=[*same, "antonym"],
        right_on=[*same, "adverb"],
        nulls_equal=True,
        maintain_order="left",
    )
    if both.height:
        row = both.row(0, named=True)
        raise UserError(
            f"{row['clip_id']} is labelled '{row['action']} {row['adverb']}' ({row['origin']}) and "
            f"'{row['action']} {row['antonym']}' ({row['origin_right']}). Keep one, or give each "
            f"its own start and end. Rows with this fault: {both.height:,}."
        )


def _drop_without_antonym(rows: pl.DataFrame, filtered: pl.Expr) -> pl.DataFrame:
    present = labelled(rows)["adverb"].unique().to_list()
    return drop(rows, filtered & ~pl.col("antonym").is_in(present).fill_null(False), "no_antonym")


def check_antonyms(rows: pl.DataFrame, lexicon: Lexicon, settings: Filter) -> None:
    """A label that someone typed is never dropped quietly."""
    unpaired = kept(rows).filter(~_IS_MINED & _HAS_ADVERB & pl.col("antonym").is_null())
    for dataset, clip, word in unpaired.select(*CLIP_KEY, "adverb_word").head(1).rows():
        others = sorted(set(unpaired["adverb_word"]) - {word})[:WORDS_LISTED]
        raise UserError(
            f"'{word}', a label of {clip} in {dataset}, has no antonym."
            f"{suggest(word, lexicon.adverb_of)} Give the table an antonym column, or add the "
            f"word to {settings.lexicon}."
            + f" The same goes for: {', '.join(others)}."
            * bool(others)
        )
    pairs = labelled(rows).select("adverb", "antonym").drop_nulls().unique()
    pairs = pl.concat([pairs, pairs.select(adverb="antonym", antonym="adverb")]).unique()
    torn = pairs.filter(pl.len().over("adverb") > 1).sort("adverb", "antonym")
    if torn.height:
        raise UserError(
            f"'{torn['adverb'][0]}' has two antonyms, '{torn['antonym'][0]}' and "
            f"'{torn['antonym'][1]}'. Make the datasets and {settings.lexicon} agree."
        )
