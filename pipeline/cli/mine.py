"""adverbs mine"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Dataset, Mining
from pipeline.config.sections import parse
from pipeline.config.study import shipped
from pipeline.datasets.captions.readers import read_by_file
from pipeline.datasets.captions.table import ADVERB_COLUMNS
from pipeline.datasets.choice import tables_among
from pipeline.errors import UserError
from pipeline.mining.filters import cluster
from pipeline.mining.lexicon import load_lexicon
from pipeline.mining.pairs import candidates, pairs_of, ready_pairs, with_outcomes
from pipeline.storage.files import require_writable
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, counted, kept
from pipeline.video import youtube
from pipeline.video.folder import files_under


def _as_published(rows: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "": range(len(rows)),
        "clip_id": rows["clip_id"],
        "youtube_id": youtube.id_in(rows["url"]),
        "start_time": rows["start_seconds"],
        "end_time": rows["end_seconds"],
        "action": rows["verb"],
        "adverb": rows["adverb_word"],
        "caption": rows["caption"],
        "clustered_action": rows["action"],
        "clustered_adverb": rows["adverb"],
    }
    return pd.DataFrame(columns)


def _is_read(file: Path, source: Path) -> bool:
    return any(map(file.samefile, files_under(source) if source.is_dir() else [source]))


def _read(path: Path) -> Iterator[pd.DataFrame]:
    """Nothing here is taken for truth, so every table with the right columns is read."""
    tables = filter(ADVERB_COLUMNS.are_in, tables_among(files_under(path)))
    sheets = [table.relative_to(path).as_posix() for table in tables]
    dataset = Dataset(captions=str(path), clips="", sheets=sheets or None)
    return read_by_file(dataset, "", partial(print, file=sys.stderr), use_labels=False)


def _report(what: str, counts: dict[str, int]) -> None:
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
        if out.exists() and _is_read(out, path):
            raise UserError(f"--out would overwrite {out}, which is an input. Choose another name.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"--out is '{out}'. Name a .csv file.")
    require_writable(out.parent)
    words = load_lexicon(
        lexicon
        or (paths.LEXICON_FILE if paths.LEXICON_FILE.exists() else shipped() / paths.LEXICON_FILE)
    )
    if clusters:
        words = words.with_clusters_of(clusters)

    captions = pd.concat((table for path in files for table in _read(path)), ignore_index=True)
    ready = ready_pairs(captions)
    with using_ray(ray):
        rows = cluster(
            pd.concat(
                [ready, pairs_of(candidates(captions, words), words, settings)], ignore_index=True
            ),
            words,
        )
    _report("Captions", account(with_outcomes(captions, rows)))
    _report("Pairs", account(rows))
    # One caption may say the same twice. Other captions of its clip keep their own rows.
    label = ["clip_id", "caption", "action", "adverb"]
    write_csv(_as_published(kept(rows).drop_duplicates(label)), out)
