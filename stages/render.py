"""Draws the demo's clips and writes their captions."""

from pipeline import paths
from pipeline.config.params import Params
from pipeline.synthetic.demo.datasets import render_demo
from stages import run


def main(params: Params, name: str) -> None:
    render_demo(params.demo[name], paths.DEMO_DIR / name)


if __name__ == "__main__":
    run(main)
