"""Gives each action a vector, and the adverbs and phrases that the later methods read."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.features.text import embed_names
from pipeline.storage.schemas import ACTION_VECTORS, ANNOTATIONS
from pipeline.storage.tables import kept, labelled
from stages import run


def main(params: Params) -> None:
    rows = kept(ANNOTATIONS.read(paths.ANNOTATIONS_FILE))
    labels = set(labelled(rows)[["action", "adverb", "antonym"]].itertuples(index=False))
    texts = {text for a, *pair in labels for m in pair for text in (m, f"{a} {m}")}
    actions = sorted(set(rows["action"]))
    vectors = embed_names(actions, params.text.encoder, optional=sorted(texts))
    table = ACTION_VECTORS.of((text, vector.tolist()) for text, vector in vectors.items())
    ACTION_VECTORS.write(table, paths.ACTION_VECTORS_FILE)


if __name__ == "__main__":
    run(main)
