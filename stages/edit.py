"""Edits a folder of action clips into exactly labelled adverbs."""

from pipeline import paths
from pipeline.assets import existing
from pipeline.edits.render import render_edits
from pipeline.params import Params
from pipeline.tables import counted
from stages import common


def main(params: Params, name: str) -> None:
    settings = params.edits[name]
    root = existing(settings.clips, f"edits.{name}.clips")
    counts = render_edits(settings, root, paths.EDITS_DIR / name)
    print(f"{name}:", counted(counts))


if __name__ == "__main__":
    common.run(main)
