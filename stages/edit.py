"""Edits a folder of action clips into exactly labelled adverbs."""

from pipeline.assets import existing
from pipeline.edits.render import render_edits
from pipeline.params import Params
from stages import common


def main(params: Params, name: str) -> None:
    settings = params.edits[name]
    root = existing(settings.clips, f"edits.{name}.clips")
    counts = render_edits(settings, root, common.EDITS_DIR / name)
    print(f"{name}:", ", ".join(f"{key} {clips:,}" for key, clips in counts.items()))


if __name__ == "__main__":
    common.run(main)
