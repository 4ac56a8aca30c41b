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
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar, cast

Item = TypeVar("Item")

HANG_SECONDS = 120.0  # The limit for one item. It allows for decoding from a distant keyframe.
_PIPE_BYTES = 1 << 20  # The most that Linux allows by default.
# Python ends with one of these by itself. A crash is negative on Unix, but positive on Windows.
_PYTHON_STATUSES = (0, 1)


class ChildHungError(Exception):
    """The child gave no item for HANG_SECONDS, and was killed."""


class ChildCrashedError(Exception):
    """Native code crashed in the child, or the system killed it."""


def _enlarge(pipe: IO[bytes]) -> None:
    """A large pipe is faster, but Linux limits the total size of an ordinary user's pipes."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _cause_of_end(status: int) -> Exception:
    if status in _PYTHON_STATUSES:
        return RuntimeError(f"A child process ended with status {status}.")
    if status < 0:
        return ChildCrashedError(f"killed by signal {-status}")
    return ChildCrashedError(f"ended with status {status:#x}")


class Child:
    """A Python process that answers requests in order. It ends when its parent does."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        root = str(Path(__file__).parents[2])  # The child must import this copy of the code.
        paths = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **variables, "PYTHONPATH": paths},
            # Only the parent should get Ctrl-C. Unix reads the first option, and Windows the next.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        _enlarge(self._replies)
        self._has_hung = False
        self.is_busy = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, generate: Callable[..., Iterable[Any]], *arguments: object) -> None:
        """Starts `generate(*arguments)` in the child, and returns at once."""
        request = pickle.dumps((generate, arguments))
        self.is_busy = True
        with suppress(OSError):  # The child has died, and `items` will say how.
            pickle.dump(request, self._requests)
            self._requests.flush()

    def items(self, hang_seconds: float = 0) -> Iterator[Any]:
        """Yields the items of the last request, and raises its errors.

        With `hang_seconds`, the child is killed if it takes longer than that for one item.
        """
        kind, value = self._receive(hang_seconds)
        while kind == "item":
            yield value
            kind, value = self._receive(hang_seconds)
        self.is_busy = False
        if kind == "error":
            raise value

    def _receive(self, hang_seconds: float) -> tuple[str, Any]:
        """The next reply: its kind, which is "item", "error" or "end", and its value."""
        watchdog = threading.Timer(hang_seconds, self._kill_as_hung)
        watchdog.daemon = True
        if hang_seconds:
            watchdog.start()
        try:
            return pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            if self._has_hung:
                raise ChildHungError(f"silent for {hang_seconds:g} s") from None
            raise _cause_of_end(status) from None
        finally:
            watchdog.cancel()

    def _kill_as_hung(self) -> None:
        self._has_hung = True
        self.kill()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError):  # A request may be left unsent in the pipe.
            self._requests.close()
        self._replies.close()
        self._process.wait()


_idle: list[Child] = []


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _new_child() -> Child:
    return Child({"OPENBLAS_NUM_THREADS": "1"})


def _import(module: str) -> Iterable[None]:
    import_module(module)
    return ()


def start_child_early(module: str) -> None:
    """Starts a child for `in_child_process`. It imports `module` while this process goes on."""
    _idle.append(_new_child())
    _idle[-1].send(_import, module)


def _take_child() -> Child:
    while True:
        try:
            child = _idle.pop()  # Testing the list first would race with other threads.
        except IndexError:
            return _new_child()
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
    try:
        if child.is_busy:  # It was started early.
            list(child.items(HANG_SECONDS))
        child.send(generate, *arguments)
        yield from child.items(HANG_SECONDS)
    finally:
        if child.is_busy:
            child.close()
        else:
            _idle.append(child)


def _read_requests(pipe: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """Ends the child as soon as its parent has gone, even in the middle of long work."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def serve() -> None:
    """The child's loop."""
    pipe = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    # A library that reads or prints must not touch the requests or the replies.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(pipe, requests), daemon=True).start()

    def reply(kind: str, value: object) -> None:
        pickle.dump((kind, value), replies, protocol=5)  # This protocol does not copy arrays.
        replies.flush()

    with suppress(OSError):  # The parent has gone. Windows does not call this a broken pipe.
        while True:
            try:
                generate, arguments = pickle.loads(requests.get())
                for item in generate(*arguments):
                    reply("item", item)
            except Exception as error:  # noqa: BLE001  The parent raises it.
                error.add_note(traceback.format_exc())
                reply("error", error)
            else:
                reply("end", None)
    os._exit(0)  # A normal exit would flush the broken pipe, and print an error.
