"""Tunes the memory allocator. That cannot be undone, so only our own processes do it."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # The options of mallopt, in malloc.h.
_MEGABYTES = {_TRIM_THRESHOLD: 256, _TOP_PAD: 64, _MMAP_THRESHOLD: 32}


def keep_freed_memory() -> None:
    """Makes glibc keep large blocks for reuse. Getting them again took a sixth of I3D's time."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in _MEGABYTES.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
