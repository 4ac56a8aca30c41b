"""For a process that is ours alone: a command or a stage."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Going through torch's objects, as they are made and at exit, took a quarter of a command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
