"""`adverbs mine` finds the verb-adverb pairs in caption files."""

import sys
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from pipeline import paths
from pipeline.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a table, subtitles, the JSON of VATEX, MSR-VTT or ActivityNet, or a folder of them",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="PAIRS.csv")
    parser.add_argument(
        "--clusters",
        type=Path,
        action="append",
        default=[],
        metavar="ANNOTATIONS.csv",
        help="take the word clusters from published annotations; may be repeated",
    )
    parser.add_argument(
        "--lexicon", type=Path, metavar="YAML", help=f"default: {paths.LEXICON_FILE}"
    )
    parser.add_argument("--model", default="en_core_web_trf", help="default: %(default)s")
    parser.add_argument(
        "--window-seconds",
        type=int,
        default=20,
        metavar="N",
        help="the length of the clip around a pair in subtitles (default: %(default)s)",
    )
    options.add_ray(parser)


def run(
    files: list[Path],
    out: Path,
    clusters: list[Path],
    lexicon: Path | None,
    model: str,
    window_seconds: int,
    ray: str | None,
) -> None:
    from pipeline.compute.cluster import using_ray
    from pipeline.config.params import Mining
    from pipeline.config.sections import parse
    from pipeline.mining.mine_files import mine_files

    settings = parse(Mining, {"model": model, "window_seconds": window_seconds}, "options")
    with using_ray(ray):
        mine_files(files, out, clusters, lexicon, settings, partial(print, file=sys.stderr))
