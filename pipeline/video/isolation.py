"""Decoding in a child process, so that a crash or a hang in FFmpeg costs one clip.

The children are small and are reused. They also decode ahead while their parent computes.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from pipeline.video.faults import BadClipError

Item = TypeVar("Item")
HANG_SECONDS = 120.0  # With nothing new. That leaves time to decode from a far keyframe.
_PIPE_BYTES = 1 << 20  # The most that Linux allows. A snippet is five times that.


def _enlarge(pipe: IO[bytes]) -> None:
    """A large pipe is faster, but Linux limits the total size of an ordinary user's pipes."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


class _Child:
    def __init__(self) -> None:
        root = str(Path(__file__).parents[2])  # The same code as here, wherever that lies.
        paths = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        _enlarge(self._replies)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: object) -> None:
        pickle.dump(request, self._requests)
        self._requests.flush()

    def receive(self) -> tuple[str, Any]:
        watchdog = threading.Timer(HANG_SECONDS, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            if status >= 0:
                raise RuntimeError(f"The decoder's process ended with status {status}.") from None
            watchdog.join(0.1)
            if not watchdog.is_alive():
                raise BadClipError("decoder_hung", f"silent for {HANG_SECONDS:g} s") from None
            raise BadClipError("decoder_crashed", f"killed by signal {-status}") from None
        finally:
            watchdog.cancel()

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:  # Closes the pipes, and reaps it.
            pass


_idle: list[_Child] = []


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _take_child() -> _Child:
    with suppress(IndexError):
        while not (child := _idle.pop()).is_alive:
            child.close()
        return child
    return _Child()


def isolated(generate: Callable[..., Iterator[Item]], *arguments: object) -> Generator[Item]:
    """The items of `generate(*arguments)`, which runs in a child. Give it absolute paths."""
    child, kind = _take_child(), "item"
    try:
        child.send((generate, arguments))
        while True:
            kind, value = child.receive()
            if kind == "error":
                raise value
            if kind == "end":
                return
            yield value
    finally:
        _idle.append(child) if kind != "item" else child.close()


def serve() -> None:
    """Ends when the parent does, by way of its pipes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # So that nothing printed can be taken for a reply.

    def reply(kind: str, value: object) -> None:
        pickle.dump((kind, value), replies, protocol=5)  # Arrays go as they are, with no copy.
        replies.flush()

    with suppress(EOFError, BrokenPipeError):
        while True:
            generate, arguments = pickle.load(sys.stdin.buffer)
            try:
                for item in generate(*arguments):
                    reply("item", item)
            except Exception as error:  # noqa: BLE001  The parent raises it.
                error.add_note(traceback.format_exc())
                reply("error", error)
            else:
                reply("end", None)
    os._exit(0)  # Flushing a broken pipe on the way out would only complain.
