"""Finds the files that release 0.1.0 decoded wrongly.

Their stored features are extracted again. All other features from that release stay in use.
"""

import json
from itertools import islice, pairwise
from pathlib import Path

from pipeline.compute.threads import cores, in_threads
from pipeline.errors import BadClipError
from pipeline.storage.files import store, write_json
from pipeline.video.decode import call_isolated, is_still, opened
from pipeline.video.pictures import display_matrix, is_hdr

PICTURES_DECODED = 30  # This many include a B-frame, if the file has any.


def _was_misread(file: Path) -> bool:
    with opened(file) as clock:
        timestamps = sorted({packet.pts for packet in clock.packets() if packet.pts is not None})
        times = [pts * clock.tick_seconds for pts in timestamps]
        gaps = [after - before for before, after in pairwise(times)]
        is_first_stream = clock.stream.index == clock.container.streams.video[0].index
        is_wrong = clock.was_reset or not is_first_stream
        is_wrong |= is_still(max(gaps, default=0), min([clock.frame_seconds, *gaps]))
    with opened(file) as clock:
        for number, (_, picture) in enumerate(islice(clock.pictures(), PICTURES_DECODED)):
            is_wrong |= picture.interlaced_frame or is_hdr(picture) or clock.was_reordered
            if number == 0:
                a, b, c, d = display_matrix(picture)
                is_wrong |= a * d < b * c  # The matrix mirrors the picture.
    return is_wrong


def misread_among(files: dict[str, Path]) -> set[str]:
    """The hashes of the misread files. `files` is keyed by hash, and each is examined only once."""
    if not files:
        return set()
    results_file = store() / "misread.json"
    was_misread = json.loads(results_file.read_bytes()) if results_file.exists() else {}

    def examine(sha256: str) -> bool:
        try:
            return call_isolated(_was_misread, files[sha256])
        except BadClipError:
            return False  # Its features cannot be extracted again, so keep them.

    if new := [sha256 for sha256 in files if sha256 not in was_misread and files[sha256].is_file()]:
        results = in_threads(examine, new, cores(), "Checking", "videos")
        was_misread.update(zip(new, results, strict=True))
        write_json(results_file, was_misread)
    return {sha256 for sha256 in files if was_misread.get(sha256)}
