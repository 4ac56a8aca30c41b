"""Edits a folder of action clips into exactly labelled adverbs."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.storage.assets import existing
from pipeline.storage.tables import counted
from pipeline.synthetic.edits.render import render_edits
from stages import run


def main(params: Params, name: str) -> None:
    settings = params.edits[name]
    root = existing(settings.clips, f"edits.{name}.clips")
    counts = render_edits(settings, root, paths.EDITS_DIR / name)
    print(f"{name}:", counted(counts))


if __name__ == "__main__":
    run(main)
