"""Mines a table of captions for verb-adverb pairs. Only captions that may give one are parsed."""

import hashlib
from contextlib import closing

import numpy as np
import pandas as pd

from pipeline.config.params import Mining
from pipeline.mining.candidates import may_hold_adverb
from pipeline.mining.lexicon import Lexicon
from pipeline.mining.mentions import mention_table
from pipeline.mining.parsing import CAPTIONS_PER_SHARD, Parser
from pipeline.storage.schemas import CLIP_KEY, PAIRS
from pipeline.storage.tables import drop, kept, records


class Miner:
    """Mines one CAPTIONS table."""

    def __init__(self, captions: pd.DataFrame, lexicon: Lexicon, settings: Mining) -> None:
        self._lexicon = lexicon
        self._settings = settings
        self._ready = ready_pairs(captions)
        rows = kept(captions[captions["action"].isna()])
        ends = rows.groupby(["dataset", "video_id"], sort=False, dropna=False)["end_seconds"]
        rows = rows.assign(video_end_seconds=ends.transform("max"))
        self._unlabelled = rows.drop(columns=["verb", "adverb_word", "dropped"])
        self._parser = Parser(settings.model, rows["caption"])

    def find_pairs(self) -> pd.DataFrame:
        """Returns a PAIRS table of ready labels, mined pairs and action-only rows, in that order.

        A pair that its caption rules out, for example by negating it, is marked as dropped.
        """
        rows = self._unlabelled
        candidates = rows[may_hold_adverb(rows["caption"], self._lexicon.adverb_forms)]
        (parses,) = self._parser.parse([candidates["caption"].tolist()])
        mined = self._pairs_in(candidates, parses).dropna(subset="adverb_word")
        pairs = pd.concat([self._ready, mined], ignore_index=True)
        if not self._settings.action_only_rows:
            return pairs
        datasets = rows.groupby("dataset", sort=False)
        action_only = [self._action_only(captions, pairs) for _, captions in datasets]
        return pd.concat([pairs, *action_only], ignore_index=True)

    def sample_mentions(self) -> tuple[pd.DataFrame, int]:
        """Returns the mentions in a random sample of distinct captions, and the sample's size."""
        distinct = _in_random_order(self._unlabelled[["caption"]].drop_duplicates())
        sample = distinct["caption"].head(self._settings.sample_captions).tolist()
        (parses,) = self._parser.parse([sample])
        return mention_table(parses, self._lexicon), len(sample)

    def _pairs_in(self, captions: pd.DataFrame, parses: pd.DataFrame) -> pd.DataFrame:
        """Returns a PAIRS table with a row for each mention, in the order of the captions."""
        mentions = mention_table(parses, self._lexicon)
        rows = captions.merge(mentions, how="left", on="caption").dropna(subset="verb")
        return _with_windows(rows, self._settings.window_seconds)[list(PAIRS.columns)]

    def _with_cluster(self, pairs: pd.DataFrame) -> pd.DataFrame:
        mined_action = pairs["verb"].map(self._lexicon.action_of).astype("str")
        return pairs.assign(cluster=pairs["action"].fillna(mined_action))

    def _action_only(self, captions: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
        """Finds verbs with no adverb in one dataset's captions, and stops when there are enough."""
        key = [*CLIP_KEY, "cluster"]
        labels = kept(pairs[pairs["adverb_word"].isin(self._lexicon.adverb_of)])
        labels = self._with_cluster(labels)[key].dropna()
        wanted = self._settings.action_only_rows
        # Small batches let parsing stop sooner, and large ones parse faster.
        size = max(CAPTIONS_PER_SHARD, wanted // 4)
        captions = _in_random_order(captions)
        batches = [captions.iloc[first : first + size] for first in range(0, len(captions), size)]
        chosen = self._with_cluster(PAIRS.of([]))
        with closing(
            self._parser.parse([batch["caption"].tolist() for batch in batches])
        ) as parsed:
            for batch, parses in zip(batches, parsed, strict=True):
                rows = self._with_cluster(self._pairs_in(batch, parses))
                is_known_action = rows["cluster"].isin(labels["cluster"].unique())
                rows = rows[rows["adverb_word"].isna() & is_known_action & ~_is_in(rows, labels)]
                chosen = pd.concat([chosen, rows]).drop_duplicates(key)
                if len(chosen) >= wanted:
                    break
        return chosen.head(wanted).drop(columns="cluster")


def _in_random_order(captions: pd.DataFrame) -> pd.DataFrame:
    """Sorts by a hash of the text, so that new captions leave most of a sample unchanged."""
    hashes = [
        int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
        for text in captions["caption"].tolist()
    ]
    return captions.take(np.argsort(hashes, kind="stable"))


def _with_windows(rows: pd.DataFrame, window_seconds: int) -> pd.DataFrame:
    """Gives each mention in subtitles its own clip, which is a window around its two words."""
    timed = rows.dropna(subset="word_seconds")
    middles = [
        (row["word_seconds"][row["verb_index"]] + row["word_seconds"][row["adverb_index"]]) / 2
        for row in records(timed[["word_seconds", "verb_index", "adverb_index"]])
    ]
    start = (pd.Series(middles, timed.index, float) - window_seconds / 2).round().clip(lower=0)
    # The video may end with the last word that is spoken.
    latest_end = np.floor(timed["video_end_seconds"])
    end = (start + window_seconds).clip(upper=latest_end).clip(lower=start + 1)
    first, last = (seconds.astype(int).astype("str") for seconds in (start, end))
    rows = rows.copy()
    rows.loc[timed.index, "clip_id"] = timed["video_id"] + "_" + first + "_" + last
    rows.loc[timed.index, "start_seconds"] = start
    rows.loc[timed.index, "end_seconds"] = end
    return rows


def _is_in(rows: pd.DataFrame, keys: pd.DataFrame) -> pd.Series:
    """Marks the rows that equal a row of `keys` in its columns. Missing values count as equal."""
    merged = rows[keys.columns].merge(keys.drop_duplicates(), how="left", indicator=True)
    return (merged["_merge"] == "both").set_axis(rows.index)


def ready_pairs(captions: pd.DataFrame) -> pd.DataFrame:
    """Returns a PAIRS table of the kept rows that came with their labels."""
    return kept(captions.dropna(subset="action"))[list(PAIRS.columns)]


def drop_unpaired_captions(captions: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Returns the CAPTIONS table, with the captions that gave no pair dropped as `no_pair`."""
    has_pair = _is_in(captions, pairs[["dataset", "video_id", "caption"]])
    return drop(captions, captions["action"].isna() & ~has_pair, "no_pair")
