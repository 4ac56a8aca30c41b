"""adverbs mine"""

import sys
from collections import Counter
from pathlib import Path

import polars as pl

from pipeline import youtube
from pipeline.captions.filters import cluster
from pipeline.captions.lexicon import load_lexicon
from pipeline.captions.mining import candidates, pairs_of
from pipeline.captions.readers import read_by_file
from pipeline.cluster import using_ray
from pipeline.errors import UserError
from pipeline.params import Mining
from pipeline.sections import parse
from pipeline.sheets import write_csv
from pipeline.study import LEXICON, shipped
from pipeline.tables import PAIRS, account, counted, kept


def _as_published(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        "clip_id",
        youtube_id=youtube.id_in(pl.col("url")),
        start_time="start_seconds",
        end_time="end_seconds",
        action="verb",
        adverb="adverb_word",
        caption="caption",
        clustered_action="action",
        clustered_adverb="adverb",
    ).with_row_index("")


def _report(what: str, counts: Counter[str] | dict[str, int]) -> None:
    print(f"{what}:", counted(counts), file=sys.stderr)


def run(
    files: list[Path],
    out: Path,
    clusters: list[Path],
    lexicon: Path | None,
    model: str,
    window_seconds: int,
    ray: str | None,
) -> None:
    settings = parse(Mining, {"model": model, "window_seconds": window_seconds}, "the options")
    for path in [*files, *clusters]:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        if out.exists() and path.samefile(out):
            raise UserError(f"--out would overwrite {path}. Choose another name.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"--out is '{out}'. Name a .csv file.")
    words = load_lexicon(lexicon or (LEXICON if LEXICON.exists() else shipped() / LEXICON))
    if clusters:
        words = words.with_clusters_of(clusters)

    counts: Counter[str] = Counter()
    ready, wanted = [], []
    for table in (table for path in files for table in read_by_file(path, "auto", False)):
        counts.update(account(table))
        ready.append(kept(table).drop_nulls("action").select(*PAIRS.columns))
        wanted.append(candidates(table, words))
    worth_parsing = pl.concat(wanted)
    _report("Captions", dict(counts) | {"worth parsing": worth_parsing.height})

    with using_ray(ray):
        rows = cluster(pl.concat([*ready, pairs_of(worth_parsing, words, settings)]), words)
    _report("Pairs", account(rows))
    # One caption may say the same twice. Other captions of its clip keep their own rows.
    label = ["clip_id", "caption", "action", "adverb"]
    write_csv(_as_published(kept(rows).unique(label, keep="first", maintain_order=True)), out)
