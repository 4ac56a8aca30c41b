"""reports/uncovered_words.md: what to add to the lexicon next."""

import polars as pl

from pipeline.reporting.export import markdown_table

_HEADER = ["Word", "Captions", "Nearest cluster", "By way of", "Cosine", "Examples"]


def uncovered_page(words: pl.DataFrame) -> str:
    parts = ["# Words that no cluster holds"]
    if words.is_empty():
        parts.append("There are none in the sample, or there were no captions to mine.")
    else:
        parts.append(
            f"From a random sample of {words['sampled'][0]:,} distinct captions. Add a word to a "
            "cluster of the lexicon to mine it, or an adverb to `non_visual` to stop listing it. "
            "Read the examples first: to a text encoder, a word is near its antonym too."
        )
    columns = ["word", "captions", "nearest_cluster", "nearest_word", "cosine"]
    for (kind,), rows in words.group_by("kind", maintain_order=True):
        cells = rows.select(*columns, pl.col("examples").list.join(" / ")).rows()
        parts += [f"## {str(kind).capitalize()}s", markdown_table(_HEADER, cells)]
    return "\n\n".join(parts) + "\n"
