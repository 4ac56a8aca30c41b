"""adverbs doctor"""

from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    """This command takes none."""


def run() -> None:
    from pipeline.config.params import load_params
    from pipeline.config.study import require_study
    from pipeline.doctor.advice import print_advice

    require_study()
    print_advice(load_params())
