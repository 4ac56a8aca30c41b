"""Learns one task's actions without adverbs. Every method starts from here."""

from pipeline.params import Params
from stages import common
from stages.runner import open_runner


def main(params: Params, task: str) -> None:
    out = common.MODELS_DIR / task / "warmup"
    open_runner(params, task).warm_up(params.model, params.warmup, out)


if __name__ == "__main__":
    common.run(main)
