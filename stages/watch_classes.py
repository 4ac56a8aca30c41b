"""Fingerprints the local models and files of one zero-shot task."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.doctor.fingerprints import watch, zero_shot_paths
from stages import run


def main(params: Params, name: str) -> None:
    readers = {"models": zero_shot_paths(name, params.zero_shot[name])}
    watch(
        readers, paths.FINGERPRINTS_DIR / "zero_shot" / name, paths.LINKS_DIR / "zero_shot" / name
    )


if __name__ == "__main__":
    run(main)
