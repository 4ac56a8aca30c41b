"""Mines caption files, in or out of a study, into a table like the published annotations."""

from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import Dataset, Mining
from pipeline.config.study import shipped
from pipeline.datasets.captions.readers import read_caption_files
from pipeline.datasets.captions.table import ADVERB_COLUMNS
from pipeline.datasets.find_tables import Log, tables_among
from pipeline.errors import UserError
from pipeline.mining.filters import cluster
from pipeline.mining.lexicon import load_lexicon
from pipeline.mining.pairs import Miner, drop_unpaired_captions
from pipeline.storage.files import require_writable
from pipeline.storage.spreadsheets import write_csv
from pipeline.storage.tables import account, counted, kept
from pipeline.video import youtube
from pipeline.video.folder import files_under


def _check_paths(inputs: list[Path], out: Path) -> None:
    for path in inputs:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        if out.exists() and any(map(out.samefile, files_under(path) or [path])):
            raise UserError(f"--out would overwrite {out}, which is an input. Choose another name.")
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"--out is '{out}'. Name a .csv file.")
    require_writable(out.parent)


def _read_captions(path: Path, log: Log) -> pd.DataFrame:
    """Reads every table with the right columns, since no label here is used for training."""
    tables = filter(ADVERB_COLUMNS.are_in, tables_among(files_under(path)))
    sheets = [table.relative_to(path).as_posix() for table in tables]
    dataset = Dataset(captions=str(path), clips="", sheets=sheets or None)
    return read_caption_files(dataset, "", log, use_labels=False)


def _in_published_columns(rows: pd.DataFrame) -> pd.DataFrame:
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


def mine_files(
    files: list[Path],
    out: Path,
    cluster_files: list[Path],
    lexicon_file: Path | None,
    settings: Mining,
    log: Log,
) -> None:
    """Without `lexicon_file`, the study's lexicon is used, or else the one that is shipped."""
    _check_paths([*files, *cluster_files], out)
    root = Path() if paths.LEXICON_FILE.exists() else shipped()
    lexicon = load_lexicon(lexicon_file or root / paths.LEXICON_FILE)
    if cluster_files:
        lexicon = lexicon.with_clusters_of(cluster_files)

    captions = pd.concat([_read_captions(path, log) for path in files], ignore_index=True)
    pairs = cluster(Miner(captions, lexicon, settings).find_pairs(), lexicon)
    log(f"Captions: {counted(account(drop_unpaired_captions(captions, pairs)))}")
    log(f"Pairs: {counted(account(pairs))}")
    # One caption may give the same label twice. Other captions of its clip keep their own rows.
    labels = kept(pairs).drop_duplicates(["clip_id", "caption", "action", "adverb"])
    write_csv(_in_published_columns(labels), out)
