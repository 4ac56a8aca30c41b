"""Gives each action's name a vector."""

from pipeline.features.text import embed_names
from pipeline.params import Params
from pipeline.tables import ACTION_VECTORS, ANNOTATIONS, kept
from stages import common


def main(params: Params) -> None:
    actions = sorted(set(kept(ANNOTATIONS.read(common.ANNOTATIONS_FILE))["action"]))
    vectors = embed_names(actions, params.text.encoder).tolist()
    table = ACTION_VECTORS.of(zip(actions, vectors, strict=True))
    ACTION_VECTORS.write(table, common.ACTION_VECTORS_FILE)


if __name__ == "__main__":
    common.run(main)
