"""Runs streams over clips on one machine: a decoder for each core, feeding one pool of threads."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple

import cv2
import numpy as np
import torch

from pipeline.compute.threads import cores, in_threads, keep_freed_memory
from pipeline.errors import UserError
from pipeline.features.streams.base import Rows
from pipeline.features.views import View
from pipeline.video.decode import Span
from pipeline.video.faults import BadClipError
from pipeline.video.isolation import isolated
from pipeline.video.sampling import Sampling, snippets_at_speeds
from pipeline.video.snippet import Snippet

# A decoder is at most two batches ahead, so memory does not depend on the length of a video.
SNIPPETS_PER_BATCH = 8


class Job(NamedTuple):
    key: str
    path: Path  # Absolute.
    span: Span
    views: list[str]  # Those that the store lacks.


Outcome = dict[str, Rows] | BadClipError


def _batches(job: Job, samplings: set[Sampling]) -> Iterator[tuple[Sampling, list[Snippet]]]:
    pending: dict[Sampling, list[Snippet]] = {sampling: [] for sampling in sorted(samplings)}
    with closing(isolated(snippets_at_speeds, job.path, job.span, list(pending))) as snippets:
        for sampling, snippet in snippets:
            pending[sampling].append(snippet)
            if len(pending[sampling]) == SNIPPETS_PER_BATCH:
                yield sampling, pending[sampling]
                pending[sampling] = []
    yield from ((sampling, last) for sampling, last in pending.items() if last)


def _extract(job: Job, views: dict[str, View], pool: ThreadPoolExecutor, stop: Event) -> Outcome:
    if not job.path.exists():
        raise UserError(f"{job.path} is not there. Restore it or, on a cluster, share its folder.")
    embedders = {name: views[name].for_clip(job.key) for name in job.views}
    # Thousands of small arrays would lie between the networks' large ones, and fragment the heap.
    parts = {name: bytearray() for name in job.views}
    widths: dict[str, int] = {}
    started: deque[tuple[str, Future[Rows]]] = deque()

    def collect(leaving: int) -> None:
        while len(started) > leaving:
            name, future = started.popleft()
            rows = future.result()
            if not rows.size or not np.isfinite(rows).all():
                raise BadClipError("not_finite", f"the {name} stream gave NaN, infinity or nothing")
            parts[name] += rows.astype(np.float32).tobytes()
            widths[name] = rows.shape[1]

    try:
        for sampling, batch in _batches(job, {views[name].sampling for name in job.views}):
            if stop.is_set():
                raise BadClipError("not_tried", "the run stopped first")
            earlier = len(started)
            for name in (name for name in job.views if views[name].sampling == sampling):
                size = views[name].stream.snippets_per_call
                calls = (batch[first : first + size] for first in range(0, len(batch), size))
                started.extend((name, pool.submit(embedders[name], call)) for call in calls)
            collect(leaving=len(started) - earlier)
        collect(leaving=0)
    except BadClipError as error:
        return BadClipError(error.reason, str(error))  # A traceback would keep the frames alive.
    finally:
        for _, rows in started:
            rows.cancel()
    return {
        name: np.frombuffer(parts[name], np.float32).reshape(-1, widths[name]) for name in parts
    }


@contextmanager
def side_by_side() -> Iterator[ThreadPoolExecutor]:
    """Whole snippets side by side use the cores better than threads within each operation."""
    keep_freed_memory()
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(cores(), initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


def extract_clips(views: dict[str, View], jobs: Sequence[Job]) -> Generator[tuple[str, Outcome]]:
    """Each clip's key with its features, or why it has none."""
    for stream in {views[name].stream for job in jobs for name in job.views}:
        stream.ensure_loaded()
    stop = Event()
    with side_by_side() as pool:
        yield from in_threads(
            lambda job: (job.key, _extract(job, views, pool, stop)), jobs, cores(), stop=stop
        )
