"""Parts of a test set: each adverb, each antonym pair, and the head, middle and tail (Table 6)."""

import polars as pl

from pipeline.config.params import LongTail
from pipeline.evaluation.intervals import Array


def find_parts(
    rows: pl.DataFrame, antonyms: pl.DataFrame, annotations: pl.DataFrame, long_tail: LongTail
) -> dict[str, Array]:
    """A mask over `rows` for each part that has any. Frequency is counted in `annotations`."""
    parts = {}
    kinds = {"adverbs": ["adverb"], "actions": ["action"], "pairs": ["action", "adverb"]}
    for kind, columns in kinds.items():
        counted = rows.join(
            annotations.group_by(columns).len(), columns, "left", maintain_order="left"
        )
        uses, middle = counted["len"].fill_null(0), getattr(long_tail, kind)
        parts[f"long_tail/{kind}, head"] = uses > middle.most
        parts[f"long_tail/{kind}, middle"] = uses.is_between(middle.least, middle.most)
        parts[f"long_tail/{kind}, tail"] = uses < middle.least
    for adverb, antonym in antonyms.rows():
        parts[f"adverb/{adverb}"] = rows["adverb"] == adverb
        if f"antonyms/{antonym} or {adverb}" not in parts:
            parts[f"antonyms/{adverb} or {antonym}"] = rows["adverb"].is_in([adverb, antonym])
    return {name: mask.to_numpy() for name, mask in parts.items() if mask.any()}
