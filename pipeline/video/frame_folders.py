"""A folder of numbered pictures, which is a video once its frame rate is stated."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_FRAME = re.compile(r"(?i)(?!\.)(.*?)(\d+)\.(jpe?g|png|bmp|tiff?|webp)")


def _sequences(files: Iterable[Path]) -> dict[tuple[Path, str], list[tuple[int, Path]]]:
    """By folder and prefix."""
    sequences = defaultdict(list)
    for file in files:
        if found := _FRAME.fullmatch(file.name):
            sequences[file.parent, found[1]].append((int(found[2]), file))
    return sequences


def frame_folders_among(files: Iterable[Path]) -> list[Path]:
    return sorted({folder for (folder, _), frames in _sequences(files).items() if len(frames) > 1})


def frames_in(folder: Path) -> list[Path]:
    """In order of number. Of several sequences, such as RGB beside flow, the longest."""
    sequences = _sequences(sorted(folder.iterdir())).values()
    longest = max([[], *sequences], key=len)
    return [file for _, file in sorted(longest)]
