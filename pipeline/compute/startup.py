"""Process-wide setup for a command or a stage. The library never calls this."""

import atexit
import errno
import gc
import io
import os
import sys
from types import TracebackType

from pipeline.compute.allocator import keep_freed_memory
from pipeline.errors import UserError

_NO_ROOM = "Free some room and run again: finished work is kept."
_ADVICE = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EFBIG: _NO_ROOM,
    errno.EROFS: "Choose a place that can be written to.",
    errno.EACCES: "Check its permissions.",
    errno.EPERM: "Check its permissions.",
    errno.ENOTDIR: "A part of that path is a file.",
}


def prepare_process() -> None:
    sys.excepthook = _explain
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack the letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Collecting torch's many objects, on import and at exit, takes a quarter of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    keep_freed_memory()


def _explain(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    """Only a bug gets a traceback. Python sets the exit status in every case."""
    if isinstance(error, KeyboardInterrupt):
        print("\nInterrupted. Finished work is kept.", file=sys.stderr)
    elif isinstance(error, UserError):
        print(f"ERROR: {error}", file=sys.stderr)
    elif isinstance(error, BrokenPipeError):
        _discard_output()  # The reader, such as `head`, has closed the pipe.
    elif isinstance(error, OSError) and error.errno in _ADVICE:
        _discard_output()
        place = f": {error.filename}" if error.filename else ""
        print(f"ERROR: {error.strerror}{place}. {_ADVICE[error.errno]}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def _discard_output() -> None:
    """Python flushes standard output at exit, which could fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
