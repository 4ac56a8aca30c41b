"""Runs a generator in a child process, so that a crash or a hang in native code does no harm.

Children are reused, and work ahead while their parent computes. Each child imports this module,
so it must import nothing large.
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

Item = TypeVar("Item")

HANG_SECONDS = 120.0  # The limit for one item. It allows for decoding from a distant keyframe.
_PIPE_BYTES = 1 << 20  # The most that Linux allows by default.


class ChildHungError(Exception):
    """The child gave no item for HANG_SECONDS, and was killed."""


class ChildCrashedError(Exception):
    """A signal ended the child."""


def _enlarge(pipe: IO[bytes]) -> None:
    """A large pipe is faster, but Linux limits the total size of an ordinary user's pipes."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


class _Child:
    def __init__(self) -> None:
        root = str(Path(__file__).parents[2])  # The child must import this copy of the code.
        paths = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Only the parent should get Ctrl-C.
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
        """The next reply: its kind, which is "item", "error" or "end", and its value."""
        watchdog = threading.Timer(HANG_SECONDS, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            if status >= 0:
                raise RuntimeError(f"A child process ended with status {status}.") from None
            watchdog.join(0.1)
            if not watchdog.is_alive():
                raise ChildHungError(f"silent for {HANG_SECONDS:g} s") from None
            raise ChildCrashedError(f"killed by signal {-status}") from None
        finally:
            watchdog.cancel()

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:  # Leaving closes the pipes, and waits.
            pass


_idle: list[_Child] = []


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _take_child() -> _Child:
    while True:
        try:
            child = _idle.pop()  # Testing the list first would race with other threads.
        except IndexError:
            return _Child()
        if child.is_alive:
            return child
        child.close()


def in_child_process(
    generate: Callable[..., Iterator[Item]], *arguments: object
) -> Generator[Item]:
    """Yields the items of `generate(*arguments)`, and raises its errors.

    Paths must be absolute, because the child may have started in another folder.
    """
    child = _take_child()
    has_finished = False
    try:
        child.send((generate, arguments))
        kind, value = child.receive()
        while kind == "item":
            yield value
            kind, value = child.receive()
        has_finished = True
        if kind == "error":
            raise value
    finally:
        if has_finished:
            _idle.append(child)
        else:
            child.close()


def serve() -> None:
    """The child's loop. It ends when the parent's pipes close."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Printed text goes to standard error, so that it cannot corrupt a reply.

    def reply(kind: str, value: object) -> None:
        pickle.dump((kind, value), replies, protocol=5)  # This protocol does not copy arrays.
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
    os._exit(0)  # A normal exit would flush the broken pipe, and print an error.
