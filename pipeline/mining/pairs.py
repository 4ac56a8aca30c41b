"""From captions to pairs: only the captions that can give one are parsed."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.config.params import Mining
from pipeline.mining.candidates import may_hold_adverb
from pipeline.mining.commands import pairs_of_commands
from pipeline.mining.grammar import Parse
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.parsing import CAPTIONS_PER_SHARD, parse_captions
from pipeline.storage.schemas import CLIP_KEY, PAIRS
from pipeline.storage.tables import drop, frame_of, kept, records


class Mention(NamedTuple):
    """A verb with one of its adverbs, or with none if it has none."""

    caption: str
    verb: str
    adverb_word: str | None
    dropped: str | None
    verb_place: int  # Among the caption's words, as spaces part them.
    adverb_place: int


_MENTION_TYPES = dict(zip(Mention._fields, [pa.string()] * 4 + [pa.int64()] * 2, strict=True))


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


def find_mentions(captions: pd.Series, lexicon: Lexicon, model: str) -> pd.DataFrame:
    """Returns the mentions in each distinct caption, with the columns of `Mention`."""
    mentions = (
        mention
        for parses in parse_captions(captions, model)
        for row in records(parses)
        for mention in mentions_in(row.pop("caption"), Parse(**row), lexicon)
    )
    return frame_of(mentions, _MENTION_TYPES)


def in_random_order(captions: pd.DataFrame) -> pd.DataFrame:
    """Sorts by a hash of the text, so that new captions leave most of a sample unchanged."""
    hashes = [
        int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
        for text in captions["caption"].tolist()
    ]
    return captions.take(np.argsort(hashes, kind="stable"))


def unlabelled(captions: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows of CAPTIONS that can be mined. `last_seconds` is when their video ends."""
    rows = kept(captions[captions["action"].isna()])
    ends = rows.groupby(["dataset", "video_id"], sort=False, dropna=False)["end_seconds"]
    rows = rows.assign(last_seconds=ends.transform("max"))
    return rows.drop(columns=["verb", "adverb_word", "dropped"])


def candidates(captions: pd.DataFrame, lexicon: Lexicon) -> pd.DataFrame:
    rows = unlabelled(captions)
    return rows[may_hold_adverb(rows["caption"], lexicon.adverb_forms)]


def _with_windows(rows: pd.DataFrame, window_seconds: int) -> pd.DataFrame:
    """Gives each mention in subtitles its own clip, which is a window around its two words."""
    timed = rows.dropna(subset="word_seconds")
    middles = [
        (row["word_seconds"][row["verb_place"]] + row["word_seconds"][row["adverb_place"]]) / 2
        for row in records(timed[["word_seconds", "verb_place", "adverb_place"]])
    ]
    start = (pd.Series(middles, timed.index, float) - window_seconds / 2).round().clip(lower=0)
    # The video may end with the last word that is spoken.
    end = (start + window_seconds).clip(upper=np.floor(timed["last_seconds"])).clip(lower=start + 1)
    first, last = (seconds.astype(int).astype("str") for seconds in (start, end))
    rows = rows.copy()
    rows.loc[timed.index, "clip_id"] = timed["video_id"] + "_" + first + "_" + last
    rows.loc[timed.index, "start_seconds"] = start
    rows.loc[timed.index, "end_seconds"] = end
    return rows


def _mined(captions: pd.DataFrame, lexicon: Lexicon, settings: Mining) -> pd.DataFrame:
    """Returns a PAIRS table with a row for each mention, in the order of the captions."""
    mentions = find_mentions(captions["caption"], lexicon, settings.model)
    rows = captions.merge(mentions, how="left", on="caption").dropna(subset="verb")
    return _with_windows(rows, settings.window_seconds)[list(PAIRS.columns)]


def ready_pairs(captions: pd.DataFrame) -> pd.DataFrame:
    """Returns a PAIRS table of the kept rows that came with their labels."""
    return kept(captions.dropna(subset="action"))[list(PAIRS.columns)]


def pairs_of(captions: pd.DataFrame, lexicon: Lexicon, settings: Mining) -> pd.DataFrame:
    """A PAIRS table from `candidates`, with those that the caption rules out as dropped."""
    return _mined(captions, lexicon, settings).dropna(subset="adverb_word")


def _action_only(
    captions: pd.DataFrame, pairs: pd.DataFrame, lexicon: Lexicon, settings: Mining
) -> pd.DataFrame:
    """Finds verbs with no adverb in one dataset's captions, and stops when there are enough."""

    def with_cluster(rows: pd.DataFrame) -> pd.DataFrame:
        mined_action = rows["verb"].map(lexicon.action_of).astype("str")
        return rows.assign(cluster=rows["action"].fillna(mined_action))

    key = [*CLIP_KEY, "cluster"]
    labels = with_cluster(kept(pairs[pairs["adverb_word"].isin(lexicon.adverb_of)]))
    labels = labels[key].dropna().drop_duplicates()
    chosen = with_cluster(PAIRS.of([]))
    waiting = in_random_order(captions)
    while not waiting.empty and (lacking := settings.action_only_rows - len(chosen)) > 0:
        # A caption seldom gives more than two rows, so few captions are parsed needlessly.
        size = max(CAPTIONS_PER_SHARD, lacking // 2)
        rows = with_cluster(_mined(waiting.iloc[:size], lexicon, settings))
        waiting = waiting.iloc[size:]
        rows = rows[rows["adverb_word"].isna() & rows["cluster"].isin(labels["cluster"].unique())]
        rows = rows[~_has_match(rows, labels)]
        chosen = pd.concat([chosen, rows]).drop_duplicates(key)
    return chosen.head(settings.action_only_rows).drop(columns="cluster")


def _has_match(rows: pd.DataFrame, keys: pd.DataFrame) -> pd.Series:
    """Marks the rows that equal a row of `keys` in its columns. Missing values are equal."""
    merged = rows[keys.columns].merge(keys.drop_duplicates(), how="left", indicator=True)
    return (merged["_merge"] == "both").set_axis(rows.index)


def mine_pairs(captions: pd.DataFrame, lexicon: Lexicon, settings: Mining) -> pd.DataFrame:
    """Returns a PAIRS table of ready labels, mined pairs and action-only rows, in that order."""
    mined = pairs_of(candidates(captions, lexicon), lexicon, settings)
    pairs = pd.concat([ready_pairs(captions), mined], ignore_index=True)
    if not settings.action_only_rows:
        return pairs
    datasets = unlabelled(captions).groupby("dataset", sort=False)
    action_only = [_action_only(rows, pairs, lexicon, settings) for _, rows in datasets]
    return pd.concat([pairs, *action_only], ignore_index=True)


def with_outcomes(captions: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Returns the CAPTIONS table, with the captions that gave no pair dropped as `no_pair`."""
    has_pair = _has_match(captions, pairs[["dataset", "video_id", "caption"]])
    return drop(captions, captions["action"].isna() & ~has_pair, "no_pair")
