"""Draws the demo's clips and writes their captions."""

from pipeline import paths
from pipeline.demo.datasets import render_demo
from pipeline.params import Params
from stages import common


def main(params: Params, name: str) -> None:
    render_demo(params.demo[name], paths.DEMO_DIR / name)


if __name__ == "__main__":
    common.run(main)
