"""From captions to pairs: only the captions that can give one are parsed."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from pipeline.config.params import Mining
from pipeline.mining.candidates import may_hold_adverb
from pipeline.mining.commands import pairs_of_commands
from pipeline.mining.grammar import Parse
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.parsing import CAPTIONS_PER_SHARD, parse_captions
from pipeline.storage.schemas import CLIP_KEY, PAIRS
from pipeline.storage.tables import drop, kept

_IS_READY = pl.col("action").is_not_null()


class Mention(NamedTuple):
    """A verb with one of its adverbs, or with none if it has none."""

    caption: str
    verb: str
    adverb_word: str | None
    dropped: str | None
    verb_place: int  # Among the caption's words, as spaces part them.
    adverb_place: int


_MENTION_TYPES = dict(zip(Mention._fields, [pl.String] * 4 + [pl.Int64] * 2, strict=True))


def _fault(parse: Parse, verb: int, adverb: int, lexicon: Lexicon) -> str | None:
    if parse.denies(verb, adverb):
        return "negated"
    if parse.is_no_manner(verb, adverb):
        return "not_a_manner"
    # The published annotations keep "walks in and out", "pulls up" and "inside of a car".
    is_strict = not lexicon.is_published
    if parse.goes_both_ways(adverb) and (is_strict or parse.words[adverb] in ("up", "down")):
        return "both_ways"
    is_doubtful = (
        parse.is_beside_a_thing(adverb)
        or parse.is_upside_down(adverb)
        or parse.lacks_its_object(verb, adverb)
    )
    return "not_a_manner" if is_strict and is_doubtful else None


def mentions_in(caption: str, parse: Parse, lexicon: Lexicon) -> Iterator[Mention]:
    word_ends = list(accumulate(map(len, caption.lower().split())))
    token_starts = accumulate(map(len, parse.words), initial=0)
    places = [min(bisect_right(word_ends, start), len(word_ends) - 1) for start in token_starts]
    parsed = list(parse.pairs())
    commanded = pairs_of_commands(parse, lexicon, {adverb: verb for verb, adverb in parsed[::-1]})
    pairs = [(verb, adverb) for verb, adverb in parsed if adverb not in commanded]
    pairs = sorted([*pairs, *((verb, adverb) for adverb, verb in commanded.items())])
    for verb in sorted({*parse.verbs(), *commanded.values()}):
        lemma = lexicon.verb(parse.words[verb], parse.lemmas[verb])
        if verb in commanded.values():
            lemma = parse.words[verb]
        adverbs = [adverb for head, adverb in pairs if head == verb]
        for adverb in adverbs:
            word = lexicon.adverb_forms.get(parse.words[adverb], parse.words[adverb])
            dropped = _fault(parse, verb, adverb, lexicon)
            yield Mention(caption, lemma, word, dropped, places[verb], places[adverb])
        if not adverbs and not parse.is_negated(verb):
            yield Mention(caption, lemma, None, None, places[verb], places[verb])


def find_mentions(captions: pl.Series, lexicon: Lexicon, model: str) -> pl.DataFrame:
    """The columns of Mention, for each distinct caption."""
    found = [pl.DataFrame(schema=_MENTION_TYPES)]
    for parses in parse_captions(captions, model):
        rows = [
            m for text, *tokens in parses.rows() for m in mentions_in(text, Parse(*tokens), lexicon)
        ]
        found.append(pl.DataFrame(rows, _MENTION_TYPES, orient="row"))
    return pl.concat(found)


def in_random_order(captions: pl.DataFrame) -> pl.DataFrame:
    """Ordered by hash, so that new captions leave most of a sample, and its parses, alone."""
    hashes = (
        hashlib.blake2b(text.encode(), digest_size=7).digest() for text in captions["caption"]
    )
    return captions.sort(pl.Series(list(map(int.from_bytes, hashes))), maintain_order=True)


def unlabelled(captions: pl.DataFrame) -> pl.DataFrame:
    """The rows of a CAPTIONS table that can be mined, with where each video's words end."""
    rows = kept(captions).filter(~_IS_READY).drop("verb", "adverb_word", "dropped")
    return rows.with_columns(last_seconds=pl.max("end_seconds").over("dataset", "video_id"))


def candidates(captions: pl.DataFrame, lexicon: Lexicon) -> pl.DataFrame:
    return unlabelled(captions).filter(may_hold_adverb(pl.col("caption"), lexicon.adverb_forms))


def _mined(captions: pl.DataFrame, lexicon: Lexicon, settings: Mining) -> pl.DataFrame:
    """A row for each mention. In subtitles, its clip is a window round its words."""
    mentions = find_mentions(captions["caption"], lexicon, settings.model)
    rows = captions.join(mentions, on="caption", maintain_order="left_right")
    times = pl.col("word_seconds")
    middle = (times.list.get(pl.col("verb_place")) + times.list.get(pl.col("adverb_place"))) / 2
    start = (middle - settings.window_seconds / 2).round().clip(0)
    # What is said last may be the end of the video.
    end = pl.min_horizontal(start + settings.window_seconds, pl.col("last_seconds").floor())
    end = pl.when(times.is_not_null()).then(pl.max_horizontal(end, start + 1))
    window_id = pl.concat_str("video_id", start.cast(int), end.cast(int), separator="_")
    return rows.with_columns(
        clip_id=pl.coalesce(window_id, "clip_id"),
        start_seconds=pl.coalesce(start, "start_seconds"),
        end_seconds=pl.coalesce(end, "end_seconds"),
    ).select(*PAIRS.columns)


def ready_pairs(captions: pl.DataFrame) -> pl.DataFrame:
    """A PAIRS table of the kept rows that came with their labels."""
    return kept(captions).filter(_IS_READY).select(*PAIRS.columns)


def pairs_of(captions: pl.DataFrame, lexicon: Lexicon, settings: Mining) -> pl.DataFrame:
    """A PAIRS table from `candidates`, with those that the caption rules out as dropped."""
    return _mined(captions, lexicon, settings).drop_nulls("adverb_word")


def _action_only(
    captions: pl.DataFrame, pairs: pl.DataFrame, lexicon: Lexicon, settings: Mining
) -> pl.DataFrame:
    """Verbs with no adverb, from one dataset's captions. Parsing stops when there are enough."""
    cluster = pl.col("verb").replace_strict(lexicon.action_of, default=None, return_dtype=pl.String)
    labelled = kept(pairs).filter(pl.col("adverb_word").is_in(list(lexicon.adverb_of)))
    labelled = labelled.select(*CLIP_KEY, cluster=pl.coalesce("action", cluster)).drop_nulls()
    key = [*CLIP_KEY, "cluster"]
    found = PAIRS.of([]).with_columns(cluster=cluster)
    waiting = in_random_order(captions)
    while waiting.height and (lacking := settings.action_only_rows - found.height) > 0:
        # Each round rereads the store, so it takes as many as are sure to be needed.
        size = max(CAPTIONS_PER_SHARD, lacking // 2)
        batch, waiting = waiting.head(size), waiting.slice(size)
        rows = _mined(batch, lexicon, settings).filter(pl.col("adverb_word").is_null())
        rows = rows.with_columns(cluster=cluster)
        rows = rows.filter(pl.col("cluster").is_in(labelled["cluster"].implode()))
        rows = rows.join(labelled, key, "anti", maintain_order="left")
        found = pl.concat([found, rows]).unique(key, keep="first", maintain_order=True)
    return found.head(settings.action_only_rows).drop("cluster")


def mine_pairs(captions: pl.DataFrame, lexicon: Lexicon, settings: Mining) -> pl.DataFrame:
    """A PAIRS table from a CAPTIONS table. Ready labels pass."""
    ready = ready_pairs(captions)
    pairs = pl.concat([ready, pairs_of(candidates(captions, lexicon), lexicon, settings)])
    if not settings.action_only_rows:
        return pairs
    datasets = unlabelled(captions).partition_by("dataset")
    return pl.concat([pairs, *(_action_only(rows, pairs, lexicon, settings) for rows in datasets)])


def with_outcomes(captions: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The CAPTIONS table, in which those that gave no row of PAIRS are dropped as `no_pair`."""
    key = ["dataset", "video_id", "caption"]
    paired = pairs.select(*key, has_pair=True).unique()
    captions = captions.join(paired, key, "left", nulls_equal=True, maintain_order="left")
    return drop(captions, ~_IS_READY & pl.col("has_pair").is_null(), "no_pair").drop("has_pair")
