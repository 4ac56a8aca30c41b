"""Decodes clips and runs the streams on them, on this machine and without the store."""

from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from pipeline.compute.overrides import one_opencv_thread
from pipeline.compute.tensor_threads import tensor_pool
from pipeline.compute.threads import cores, in_threads
from pipeline.errors import BadClipError, UserError
from pipeline.features.arrays import FeatureArray
from pipeline.features.views import View
from pipeline.features.windows import Call
from pipeline.video.decode import Span, isolated
from pipeline.video.sampling import snippets_at_speeds

# A decoder waits for the streams, so memory does not depend on the length of a video.
SECONDS_AHEAD = 8

ClipFeatures = dict[str, FeatureArray]  # By the name of the view.


class ClipJob(NamedTuple):
    """A clip to decode, and the names of the views to compute from it."""

    key: str
    path: Path  # It must be absolute.
    span: Span
    views: list[str]


def _calls(job: ClipJob, views: Mapping[str, View]) -> Iterator[tuple[str, Call]]:
    """Decodes the clip once, and yields the calls of each view in order."""
    dividers = {name: view.divider() for name, view in views.items()}
    samplings = sorted({view.sampling for view in views.values()})
    with closing(isolated(snippets_at_speeds, job.path, job.span, samplings)) as snippets:
        for sampling, snippet in snippets:
            for name, divider in dividers.items():
                if views[name].sampling == sampling:
                    yield from ((name, call) for call in divider.feed(snippet))
    for name, divider in dividers.items():
        yield from ((name, call) for call in divider.finish())


def _extract_clip(
    job: ClipJob, all_views: Mapping[str, View], pool: ThreadPoolExecutor, stop: Event
) -> ClipFeatures | BadClipError:
    if not job.path.exists():
        raise UserError(f"{job.path} is not there. Restore it or, on a cluster, share its folder.")
    views = {name: all_views[name] for name in job.views}
    embed = {name: view.for_clip(job.key) for name, view in views.items()}
    # Thousands of small arrays would lie between the networks' large ones, and fragment the heap.
    buffers = {name: bytearray() for name in views}
    widths: dict[str, int] = {}
    running: deque[tuple[str, int, Future[FeatureArray]]] = deque()

    def collect_until(seconds_left: int) -> None:
        while sum(seconds for _, seconds, _ in running) > seconds_left:
            name, _, future = running.popleft()
            rows = future.result()
            if not rows.size or not np.isfinite(rows).all():
                raise BadClipError("not_finite", f"the {name} stream gave NaN, infinity or nothing")
            buffers[name] += rows.astype(np.float32).tobytes()
            widths[name] = rows.shape[1]

    try:
        for name, call in _calls(job, views):
            if stop.is_set():
                raise BadClipError("not_tried", "the run stopped first")
            running.append((name, call.seconds, pool.submit(embed[name], call)))
            collect_until(SECONDS_AHEAD * len(views))
        collect_until(0)
    except BadClipError as error:
        return BadClipError(error.reason, str(error))  # Its traceback would keep the video alive.
    finally:
        for _, _, future in running:
            future.cancel()
    return {
        name: np.frombuffer(buffer, np.float32).reshape(-1, widths[name])
        for name, buffer in buffers.items()
    }


def extract_clips(
    views: Mapping[str, View], jobs: Sequence[ClipJob]
) -> Generator[tuple[str, ClipFeatures | BadClipError]]:
    """Yields each job's key, in order, with its features or the reason why it has none.

    Each core has a decoder, and all feed one pool of threads. Whole snippets side by side use
    the cores better than threads within each operation.
    """
    for stream in {views[name].stream for job in jobs for name in job.views}:
        stream.ensure_loaded()
    stop = Event()
    with one_opencv_thread(), tensor_pool(cores()) as pool:
        yield from in_threads(
            lambda job: (job.key, _extract_clip(job, views, pool, stop)), jobs, cores(), stop=stop
        )
