"""Where things are kept, how they are fingerprinted, and writes that a kill cannot tear."""

import errno
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from charset_normalizer import from_bytes

from pipeline.errors import UserError


class EncodingError(UserError):
    pass


def study_root() -> Path:
    """The study's own folder, even while a queued experiment runs in a temporary copy."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def cache() -> Path:
    """What all of a user's studies share."""
    return Path(os.environ.get("ADVERBS_CACHE") or platformdirs.user_cache_dir("pseudo-adverbs"))


def store(*parts: str) -> Path:
    """A folder in the store of slow work, which outlives reruns and experiments."""
    root = study_root()
    usual = ".store" if (root / "dvc.yaml").exists() else cache() / "store"
    folder = root.joinpath(os.environ.get("ADVERBS_STORE", usual), *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def locate(path: str) -> Path:
    """A path from the params. An experiment's copy has its own outputs, but no ignored files."""
    here = Path(path).expanduser()
    return here if here.exists() else study_root() / here


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `path` once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            partial = Path(scratch) / path.name
            yield partial
            try:
                partial.replace(path)
            except OSError:
                # Folders are named by their inputs, so another process's is as good.
                if not (partial.is_dir() and path.is_dir()):
                    raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UserError(
            f"There is no room to write {path}. Free some and run again: finished work is kept."
        ) from error


def is_within(path: Path, folder: Path) -> bool:
    """As the two are written, or once links are followed."""
    pairs = (os.path.abspath(path), os.path.abspath(folder)), (path.resolve(), folder.resolve())  # noqa: PTH100
    return any(Path(inner).is_relative_to(outer) for inner, outer in pairs)


def require_writable(folder: Path) -> None:
    """Finds out before the slow work whether its results can be kept."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """In any of the encodings that spreadsheets and editors write."""
    guesses = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    if (best := guesses.best()) is None:
        raise EncodingError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return str(best)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*values: object) -> str:
    """A short name for JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
