"""Fingerprints the local models and files that the params name."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.doctor.fingerprints import PathSettings, stream_paths, watch
from stages import run


def main(params: Params) -> None:
    readers: dict[str, PathSettings] = {
        "published": {"published": None if params.published == "github" else params.published},
        "mining": {"mining.model": params.mining.model},
        "streams": stream_paths(params.streams),
        "text": {"text.encoder": params.text.encoder},
        "checkpoints": {
            f"tasks.{name}.checkpoint": task.checkpoint for name, task in params.tasks.items()
        },
    }
    watch(readers, paths.FINGERPRINTS_DIR / "adverbs", paths.LINKS_DIR / "adverbs")


if __name__ == "__main__":
    run(main)
