"""Computes a vector for each action, each adverb and each phrase of the two."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.features.text import embed_annotations
from pipeline.storage.schemas import ACTION_VECTORS, ANNOTATIONS
from stages import run


def main(params: Params) -> None:
    vectors = embed_annotations(ANNOTATIONS.read(paths.ANNOTATIONS_FILE), params.text.encoder)
    ACTION_VECTORS.write(vectors, paths.ACTION_VECTORS_FILE)


if __name__ == "__main__":
    run(main)
