"""reports/uncovered_words.md: what to add to the lexicon next."""

import pandas as pd

from pipeline.reporting.export import markdown_table
from pipeline.storage.tables import records

_COLUMN_TITLES = {
    "word": "Word",
    "captions": "Captions",
    "nearest_cluster": "Nearest cluster",
    "nearest_word": "Nearest word",
    "cosine": "Cosine",
}


def uncovered_page(words: pd.DataFrame) -> str:
    parts = ["# Words that are in no cluster"]
    if words.empty:
        parts.append("There are none in the sample, or there were no captions to mine.")
    else:
        parts.append(
            f"From a random sample of {words['sampled'].iloc[0]:,} distinct captions. Add a word "
            "to a cluster of the lexicon to mine it, or an adverb to `non_visual` to stop listing "
            "it. Read the examples first: to a text encoder, a word is near its antonym too."
        )
    for kind, of_kind in words.groupby("kind", sort=False):
        rows = [
            [*(word[column] for column in _COLUMN_TITLES), " / ".join(word["examples"])]
            for word in records(of_kind)
        ]
        table = markdown_table([*_COLUMN_TITLES.values(), "Examples"], rows)
        parts += [f"## {kind.capitalize()}s", table]
    return "\n\n".join(parts) + "\n"
