"""Finds which of a dataset's own actions or adverbs a word stands for."""

from collections.abc import Collection


def names_by_word(
    names: Collection[str], cluster_of: dict[str, str], forms: dict[str, str]
) -> dict[str, str]:
    """Maps each word and spelling in the lexicon to the one of `names` that it stands for.

    Published labels may name a cluster by any word in it.
    """
    themselves = {name: name for name in names}
    name_of = {cluster_of[name]: name for name in names if name in cluster_of} | themselves
    words = {word: name_of[cluster] for word, cluster in cluster_of.items() if cluster in name_of}
    words |= themselves
    return {form: words[word] for form, word in forms.items() if word in words} | words
