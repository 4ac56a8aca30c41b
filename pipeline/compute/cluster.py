"""The same work on this machine, or spread over a Ray cluster. docs/cluster.md has the setup."""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pipeline.errors import UserError
from pipeline.storage.files import store, study_root

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Callable[[Sequence[Item]], Iterator[Result]]

TRIES_PER_TASK = 4  # More deaths than this are the task's doing, and not the nodes'.
_SHARED_VARIABLES = ("ADVERBS_CACHE", "HF_HOME")

_address: str | None = None
_ray: Any = None  # The module, once there has been work for it.


@contextmanager
def using_ray(address: str | None) -> Iterator[None]:
    """Within this, work goes to the cluster at `address`, if any. Only work connects to it."""
    global _address, _ray
    _address = address
    try:
        yield
    finally:
        if _ray:
            _ray.shutdown()
        _address = _ray = None


def connect() -> Any:
    """Ray, or None for local work. Call it from the main thread first."""
    global _ray
    if _address and not _ray:
        try:
            import ray
        except ImportError as error:
            raise UserError("Ray is an extra. Install it: pip install -e '.[ray]'") from error
        variables = {name: os.environ[name] for name in _SHARED_VARIABLES if name in os.environ}
        variables |= {"DVC_ROOT": str(study_root()), "ADVERBS_STORE": str(store())}
        # Workers run this very code, even when it is a queued experiment's copy.
        environment = {"py_modules": [str(Path(__file__).parents[1])], "env_vars": variables}
        try:
            if _address != "auto":  # Ray itself would go on trying for many minutes.
                host, _, port = _address.rpartition(":")
                socket.create_connection((host, int(port)), timeout=10).close()
            ray.init(_address, runtime_env=environment, logging_level=logging.ERROR)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Ray cluster answers at {_address}. Start one, or set `ray` to null.\n({error})"
            ) from error
        _ray = ray
    return _ray


def _result(ray: Any, reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise UserError(f"On a node of the cluster: {error.cause}") from error
        raise


def call(work: Callable[..., Result], *arguments: object) -> Result:
    """For work that needs no model. Ray runs it again elsewhere if its node dies."""
    if not (ray := connect()):
        return work(*arguments)
    task = ray.remote(_call).options(max_retries=TRIES_PER_TASK - 1, scheduling_strategy="SPREAD")
    return _result(ray, task.remote(work, *arguments))


def call_each(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """All at once on the connected cluster: each on a GPU if it has any, or else on a core."""
    gpus = int(_ray.cluster_resources().get("GPU", 0) > 0)
    task = _ray.remote(_call).options(max_retries=TRIES_PER_TASK - 1, num_gpus=gpus)
    running = [task.remote(work, item) for item in items]
    while running:
        (done,), running = _ray.wait(running)
        _result(_ray, done)


def _call(work: Callable[..., Result], *arguments: object) -> Result:
    return work(*arguments)


class Post(NamedTuple):
    """A place for one worker."""

    node: str
    number: int
    cores: int
    gpus: int


class _Worker:
    """Stays alive between tasks, and so do the models that they load."""

    def __init__(self, work: Work[Any, Any]) -> None:
        self._work = work

    def run(self, items: Sequence[Any]) -> list[Any]:
        return list(self._work(items))


def _posts(ray: Any) -> Iterator[Post]:
    """One for each GPU, with its share of the node's cores. With no GPU anywhere, one a node."""
    nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    any_gpu = any(resources.get("GPU") for resources in nodes.values())
    for node, resources in nodes.items():
        workers = int(resources.get("GPU", 0)) if any_gpu else 1
        for number in range(workers if resources.get("CPU") else 0):
            yield Post(node, number, int(resources["CPU"] / workers), int(any_gpu))


def _start(ray: Any, post: Post, work: Work[Any, Any]) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(post.node, soft=False)
    needs = {"num_cpus": post.cores, "num_gpus": post.gpus, "scheduling_strategy": here}
    threads = dict.fromkeys(["ADVERBS_CORES", "OMP_NUM_THREADS"], str(max(post.cores, 1)))
    return ray.remote(_Worker).options(**needs, runtime_env={"env_vars": threads}).remote(work)


def spread(work: Work[Item, Result], items: Sequence[Item], per_core: float) -> Generator[Result]:
    """The results of `work` on all items, in any order. A task has `per_core` for each core.

    Nodes may come and go meanwhile.
    """
    if not items or not (ray := connect()):
        yield from work(items) if items else ()
        return
    workers: dict[Post, Any] = {}
    try:
        yield from _dispatch(ray, workers, work, items, per_core)
    finally:
        for worker in workers.values():  # The next work needs their cores.
            ray.kill(worker)


def _dispatch(
    ray: Any,
    workers: dict[Post, Any],
    work: Work[Item, Result],
    items: Sequence[Item],
    per_core: float,
) -> Iterator[Result]:
    faults = ray.exceptions
    deaths = faults.RayActorError, faults.ActorUnschedulableError, faults.ObjectLostError
    waiting = deque((item, 1) for item in items)  # With the number of its next try.
    running: dict[Any, tuple[Post, list[tuple[Item, int]]]] = {}
    while waiting or running:
        posts = list(_posts(ray))
        if not posts:
            raise UserError("The cluster has no node with a CPU to offer. Add one, and run again.")
        busy = {post for post, _ in running.values()}
        for post in (post for post in posts if waiting and post not in busy):
            # Tasks shrink towards the end, so that no worker is left with a long one.
            size = max(min(round(per_core * post.cores), len(waiting) // len(posts)), 1)
            task = [waiting.popleft() for _ in range(size)]
            workers[post] = workers.get(post) or _start(ray, post, work)
            running[workers[post].run.remote([item for item, _ in task])] = post, task
        for reference in ray.wait(list(running), timeout=10)[0]:
            post, task = running.pop(reference)
            try:
                yield from _result(ray, reference)
            except (*deaths, faults.OutOfMemoryError) as error:
                if max(tries for _, tries in task) >= TRIES_PER_TASK:
                    raise UserError(f"A task died {TRIES_PER_TASK} times: {error}") from error
                waiting.extend((item, tries + 1) for item, tries in task)
                ray.kill(workers.pop(post))
