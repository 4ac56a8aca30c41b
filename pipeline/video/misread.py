"""Which files release 0.1.0 read wrongly. Only their stored features are extracted again."""

import json
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from pipeline.compute.threads import cores, in_threads
from pipeline.storage.files import store, write_json
from pipeline.video.decode import is_still, opened
from pipeline.video.faults import BadClipError
from pipeline.video.isolation import isolated
from pipeline.video.pictures import display_matrix, is_hdr

PICTURES_DECODED = 30  # Enough to meet a B-frame.


def _was_misread(file: Path) -> Iterator[bool]:
    with opened(file) as clock:
        times = sorted(
            {packet.pts * clock.tick for packet in clock.packets() if packet.pts is not None}
        )
        gaps = [after - before for before, after in pairwise(times)]
        is_first_stream = clock.stream.index == clock.container.streams.video[0].index
        is_wrong = clock.was_reset or not is_first_stream
        is_wrong |= is_still(max(gaps, default=0), min([clock.frame_seconds, *gaps]))
    with opened(file) as clock:
        for number, (_, picture) in enumerate(islice(clock.pictures(), PICTURES_DECODED)):
            is_wrong |= picture.interlaced_frame or is_hdr(picture) or clock.was_reordered
            if not number:
                a, b, c, d = display_matrix(picture)
                is_wrong |= a * d < b * c  # It is mirrored.
    yield is_wrong


def misread_among(files: dict[str, Path]) -> set[str]:
    """From each file by its hash. A file is examined once, and the verdict stored."""
    if not files:
        return set()
    record = store() / "misread.json"
    verdicts: dict[str, bool] = json.loads(record.read_bytes()) if record.exists() else {}

    def examine(sha256: str) -> bool:
        try:
            return any(list(isolated(_was_misread, files[sha256])))
        except BadClipError:
            return False  # Its features cannot be made again, so they stand.

    if new := [sha256 for sha256 in files if sha256 not in verdicts and files[sha256].is_file()]:
        verdicts |= dict(
            zip(new, in_threads(examine, new, cores(), "Checking", "videos"), strict=True)
        )
        write_json(record, verdicts)
    return {sha256 for sha256 in files if verdicts.get(sha256)}
