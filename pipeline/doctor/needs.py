"""The programs and models that the params call for. Nothing is downloaded to find out."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pipeline import paths
from pipeline.compute import cluster
from pipeline.config.params import Params
from pipeline.datasets.published import require_whole_clone
from pipeline.doctor.watching import paths_used_before
from pipeline.errors import UserError, unknown
from pipeline.features.streams import checked_streams, open_streams
from pipeline.features.text import find_encoder
from pipeline.learning.methods import find_method
from pipeline.storage import assets
from pipeline.storage.files import cache, locate
from pipeline.zero_shot.backbones import stream_settings
from pipeline.zero_shot.encoders import r2plus1d

# What is "absent" was used before, on this machine or another, and its results are here.
State = Literal["ok", "to download", "absent", "MISSING"]
# On disk, unpacked.
GIGABYTES = {
    "en_core_web_trf": 0.5,
    "en_core_web_sm": 0.02,
    "facebook/dinov2-small": 0.09,
    "microsoft/xclip-base-patch32": 0.79,
    "sentence-transformers/all-MiniLM-L6-v2": 0.09,
    "glove": 0.86,
    "I3D": 0.05,
}


@dataclass(frozen=True)
class Need:
    what: str
    state: State
    detail: str = ""
    gigabytes: float = 0
    obtain: Callable[[], object] | None = None  # Downloads it.
    stops_mining: bool = True  # Captions can be mined and reviewed before there are any clips.


def attempt(what: str, check: Callable[[], object], detail: str = "") -> Need:
    try:
        check()
    except UserError as error:
        return Need(what, "MISSING", str(error))
    return Need(what, "ok", detail)


def _download(what: str, name: str, is_cached: bool, obtain: Callable[[], object]) -> Need:
    if is_cached:
        return Need(what, "ok", name, obtain=obtain)
    return Need(what, "to download", name, GIGABYTES.get(name, 0), obtain)


def _is_absent(path: str) -> bool:
    return not locate(path).exists() and path in paths_used_before(paths.FINGERPRINTS_DIR)


def _local(setting: str, path: str, check: Callable[[], object]) -> Need:
    return Need(setting, "absent", path) if _is_absent(path) else attempt(setting, check, path)


def _hub_model(setting: str, name: str, load: Callable[[], object]) -> Need:
    if locate(name).is_dir() or _is_absent(name):
        return _local(setting, name, load)
    try:
        is_cached = assets.is_cached(name)
    except ValueError:
        return Need(
            setting, "MISSING", f"{setting} is '{name}', which is neither a folder nor owner/name."
        )
    return attempt(setting, load, name) if is_cached else _download(setting, name, False, load)


def _encoder(setting: str, name: str) -> Need:
    find = partial(find_encoder, name)
    if name == "glove":
        return _download(setting, name, assets.GLOVE.path.exists(), find)
    if locate(name).is_file() or name.lower().endswith(assets.VECTOR_SUFFIXES):
        return _local(setting, name, partial(assets.existing, name, setting))
    return _hub_model(setting, name, find)


def _streams(streams: dict[str, dict[str, Any]], under: str = "") -> Iterator[Need]:
    for name, (kind, own) in checked_streams(streams).items():
        setting, load = f"{under}streams.{name}", partial(open_streams, {name: streams[name]})
        if hasattr(own, "model"):
            yield _hub_model(setting, own.model, load)
        elif getattr(own, "weights", None):
            yield _local(setting, own.weights, load)
        elif pinned := {"i3d_rgb": assets.I3D_RGB, "i3d_flow": assets.I3D_FLOW}.get(kind):
            yield _download(setting, "I3D", pinned.path.exists(), load)


def _connect(address: str) -> None:
    with cluster.using_ray(address):
        cluster.connect()


def program_needs(params: Params) -> Iterator[Need]:
    python, here = shutil.which("python"), Path(sys.executable).parent
    is_active = python and Path(python).parent.samefile(here) and find_spec("dvc")
    advice = f"DVC starts stages with `python`. Activate the environment of {here}."
    yield (
        Need("Python and DVC", "ok", str(here))
        if is_active
        else Need("Python and DVC", "MISSING", advice)
    )
    inside = (
        shutil.which("git")
        and not subprocess.run(["git", "rev-parse"], capture_output=True).returncode
    )
    yield Need("Git", "ok") if inside else Need("Git", "MISSING", "Install it, and run `git init`.")
    if params.ray:
        yield attempt("ray", partial(_connect, params.ray), params.ray)


def _check_methods(params: Params) -> None:
    for name, task in params.tasks.items():
        methods = task.methods or params.train.methods
        for method in map(find_method, methods):
            own = task.regada if method.section == "regada" else None
            width = getattr(own or getattr(params.train, method.section or "", None), "width", 0)
            if width % params.model.heads:
                raise UserError(
                    f"The width of {method.title} is {width}, which model.heads "
                    f"({params.model.heads}) has to divide. Change train.{method.section}.width."
                )
        if name == params.saved_task and params.saved.method not in (None, *methods):
            raise unknown("saved.method", str(params.saved.method), methods)


def model_needs(params: Params, has_videos: bool) -> Iterator[Need]:
    """With no videos, nothing will be mined or extracted, so those models are not needed."""
    yield attempt("Methods", partial(_check_methods, params))
    if params.published == "github":
        yield Need("published", "to download", "github")
    elif params.published:
        yield _local("published", params.published, partial(require_whole_clone, params.published))
    for name, task in params.tasks.items():
        if path := task.checkpoint:
            setting = f"tasks.{name}.checkpoint"
            yield attempt(setting, partial(assets.existing, path, setting), path)
    if has_videos and any(dataset.format != "annotations" for dataset in params.datasets.values()):
        model, find = params.mining.model, partial(assets.spacy_model, params.mining.model)
        if model in assets.SPACY_PACKAGES:
            yield _download(
                "mining.model",
                model,
                (cache() / assets.SPACY_PACKAGES[model] / model).exists(),
                find,
            )
        else:
            yield _local("mining.model", model, find)
    if has_videos:
        yield from _streams(params.streams)
    yield _encoder("text.encoder", params.text.encoder)
    for name, branch in params.zero_shot.items():
        yield from _streams(stream_settings(branch), f"zero_shot.{name}.")
        yield _encoder(f"zero_shot.{name}.encoder", branch.encoder)
        if path := branch.backbone_classes:
            setting = f"zero_shot.{name}.backbone_classes"
            yield _local(setting, path, partial(assets.existing, path, setting))
        if branch.streams == "r2plus1d":
            yield attempt(f"zero_shot.{name}.streams", r2plus1d, "r2plus1d")
