"""Check I3D weights against DeepMind's published cricket sample."""

from argparse import ArgumentParser
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sample", type=Path, metavar="NPY", help="v_CricketShot_g04_c01_rgb.npy, or _flow.npy"
    )
    parser.add_argument("--weights", type=Path, metavar="FILE", help="default: the pinned download")


def run(sample: Path, weights: Path | None) -> None:
    from pipeline.features.backbones.i3d_check import check_weights

    print(check_weights(sample, weights))
