"""A real Ray cluster of two nodes on loopback."""

import os
import socket
import threading
import time
from functools import partial

import polars as pl
import pytest
from ray.cluster_utils import Cluster

from pipeline.compute import cluster
from pipeline.errors import UserError
from pipeline.features.gather import gather_features
from pipeline.learning.jobs import Job
from pipeline.mining import parsing
from pipeline.mining.pairs import mine_pairs
from pipeline.storage.files import file_sha256
from pipeline.storage.schemas import CLIPS
from tests import videos
from tests.conftest import ROOT
from tests.features.test_extract import NO_VIEWS
from tests.learning.test_learning import task_data, train
from tests.mining.test_mining import LEXICON, SMALL, captions
from tests.server import serving
from tests.streams import FrameNumbers, note_node
from tests.video.test_download import first_seconds, obtain

NODE = {
    "num_cpus": 1,
    "num_gpus": 0,
    "object_store_memory": 80 << 20,
    "node_ip_address": "127.0.0.1",
}


@pytest.fixture(scope="module")
def nodes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        started = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
        started.add_node(**NODE)
        yield started
        started.shutdown()


def test_mining_and_downloads_give_what_they_give_here(nodes, tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "CAPTIONS_PER_SHARD", 2)
    table = captions([*(f"Dog {n} runs quickly." for n in range(6)), "A dog is running."])
    settings = SMALL.model_copy(update={"action_only_rows": 1})  # A second round of workers.
    video = videos.write(tmp_path / "a.mp4", videos.numbered(50)).read_bytes()
    results = []
    with serving({"/a.mp4": video, "/b.mp4": video}) as (address, _):
        for place, ray in {"there": nodes.address, "here": None}.items():
            monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / place))
            with cluster.using_ray(ray):
                clips = obtain(first_seconds(address, "abc")).clips
                results.append((mine_pairs(table, LEXICON, settings).rows(), clips.rows()))
                assert bool(cluster.connect()) == bool(ray)
    assert results[0] == results[1]
    assert (len(results[0][0]), clips["dropped"].to_list()) == (7, [None, None, "gone"])


def test_a_sweep_over_seeds_gives_the_bytes_that_it_gives_here(nodes, tmp_path, monkeypatch):
    sweep = partial(train, task_data(tmp_path), seeds=[0, 1], sweep={"smoothing": [0.1, 0.4]})
    with monkeypatch.context() as patch, cluster.using_ray(nodes.address):
        patch.setattr(Job, "__call__", None)  # So that only the cluster can train.
        there = sweep(tmp_path / "there")[1]
    monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / "another"))
    assert (len(set(there)), there) == (6, sweep(tmp_path / "here")[1])


def test_extraction_survives_the_loss_of_a_node(nodes, tmp_path, monkeypatch):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(600))
    clip = {"dataset": "set", "origin": "folder", "path": str(path), "sha256": file_sha256(path)}
    clips = CLIPS.of(
        clip | {"clip_id": str(n), "start_seconds": n, "end_seconds": n + 1} for n in range(24)
    )
    (marks := tmp_path / "nodes").mkdir()
    (victim,) = nodes.worker_nodes

    def kill_it_at_work():
        while not (marks / victim.node_id).exists():
            time.sleep(0.02)
        nodes.remove_node(victim, allow_graceful=False)

    def extract(out, stream):
        monkeypatch.setenv("ADVERBS_STORE", str(tmp_path / f"{out}_store"))
        status = gather_features(clips, {"numbers": stream}, NO_VIEWS, tmp_path / out)
        return status.rows(), {
            f.name: f.read_bytes() for f in (tmp_path / out / "numbers").iterdir()
        }

    threading.Thread(target=kill_it_at_work, daemon=True).start()
    with cluster.using_ray(nodes.address):
        there = extract(
            "there", stream := FrameNumbers(spoil=partial(note_node, marks, victim.node_id))
        )
    assert (stream.snippets, len(list(marks.iterdir())), len(nodes.worker_nodes)) == (0, 2, 0)
    assert there == extract("here", FrameNumbers())

    gone = clips.with_columns(path=pl.lit(str(tmp_path / "unshared.mp4")), sha256=pl.lit("0"))
    with cluster.using_ray(nodes.address), pytest.raises(UserError, match="share its folder"):
        gather_features(gone, {"numbers": FrameNumbers()}, NO_VIEWS, tmp_path / "gone")


def test_each_gpu_gets_a_worker_and_a_share_of_the_cores():
    class Ray:
        @staticmethod
        def nodes():
            resources = {
                "head": {"CPU": 4},
                "two": {"CPU": 16, "GPU": 2},
                "dead": {"CPU": 1, "GPU": 1},
            }
            return [
                {"NodeID": n, "Alive": n != "dead", "Resources": r} for n, r in resources.items()
            ]

    assert list(cluster._posts(Ray)) == [("two", 0, 8, 1), ("two", 1, 8, 1)]


def test_an_address_where_nothing_answers_is_refused_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with cluster.using_ray(address), pytest.raises(UserError, match="No Ray cluster answers"):
            cluster.connect()
