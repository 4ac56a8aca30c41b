"""The programs and models that the params require. Checking them downloads nothing."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pipeline import paths
from pipeline.compute import cluster
from pipeline.config.params import Params
from pipeline.datasets.published import require_whole_clone
from pipeline.doctor.fingerprints import paths_used_before, prediction_paths
from pipeline.errors import UserError, unknown
from pipeline.evaluation.answers import read_predictions
from pipeline.evaluation.outside import refuse_taken_names
from pipeline.features.streams import FILE_KIND, checked_streams, open_streams
from pipeline.features.text import find_encoder
from pipeline.learning.methods import check_methods
from pipeline.storage import assets
from pipeline.storage.files import locate
from pipeline.zero_shot.backbones import stream_settings
from pipeline.zero_shot.encoders import r2plus1d

# "absent" means that a file is not on this machine, but the results made from it are.
State = Literal["ok", "to download", "absent", "MISSING"]


@dataclass(frozen=True)
class Requirement:
    what: str
    state: State
    detail: str = ""
    gigabytes: float = 0
    obtain: Callable[[], object] | None = None  # Downloads it.
    blocks_pipeline: bool = True  # Missing clips do not, since captions can be mined first.
    open_stream: Callable[[], Any] | None = None  # If it is for a stream. This may download it.


def _try(what: str, check: Callable[[], object], detail: str = "") -> Requirement:
    try:
        check()
    except UserError as error:
        return Requirement(what, "MISSING", str(error))
    return Requirement(what, "ok", detail)


def _download(what: str, name: str, is_cached: bool, obtain: Callable[[], object]) -> Requirement:
    if is_cached:
        return Requirement(what, "ok", name, obtain=obtain)
    return Requirement(what, "to download", name, assets.GIGABYTES.get(name, 0), obtain)


def _is_absent(path: str) -> bool:
    return not locate(path).exists() and path in paths_used_before(paths.FINGERPRINTS_DIR)


def _local(setting: str, path: str, check: Callable[[], object]) -> Requirement:
    return Requirement(setting, "absent", path) if _is_absent(path) else _try(setting, check, path)


def _hub_model(setting: str, name: str, load: Callable[[], object]) -> Requirement:
    if locate(name).is_dir() or _is_absent(name):
        return _local(setting, name, load)
    try:
        is_cached = assets.is_cached(name)
    except ValueError:
        return Requirement(
            setting, "MISSING", f"{setting} is '{name}', which is neither a folder nor owner/name."
        )
    return _try(setting, load, name) if is_cached else _download(setting, name, False, load)


def _encoder(setting: str, name: str) -> Requirement:
    find = partial(find_encoder, name)
    if name == "glove":
        return _download(setting, name, assets.GLOVE.path.exists(), find)
    if assets.is_word_vector_file(name):
        return _local(setting, name, partial(assets.existing, name, setting))
    return _hub_model(setting, name, find)


def _open_stream(name: str, values: dict[str, Any]) -> Any:
    return open_streams({name: values})[name]


def _streams(streams: dict[str, dict[str, Any]], under: str = "") -> Iterator[Requirement]:
    pinned_weights = {"i3d_rgb": assets.I3D_RGB, "i3d_flow": assets.I3D_FLOW}
    for name, (kind, settings) in checked_streams(streams).items():
        setting = f"{under}streams.{name}"
        load = cache(partial(_open_stream, name, streams[name]))  # Weights are read only once.
        if kind == FILE_KIND:
            found = _try(setting, load, streams[name]["file"])
        elif hasattr(settings, "model"):
            found = _hub_model(setting, settings.model, load)
        elif getattr(settings, "weights", None):
            found = _local(setting, settings.weights, load)
        elif kind in pinned_weights:
            found = _download(setting, "I3D", pinned_weights[kind].path.exists(), load)
        else:
            found = Requirement(setting, "ok", kind)
        yield replace(found, open_stream=load)


def _parser(model: str) -> Requirement:
    find = partial(assets.spacy_model, model)
    if model in assets.SPACY_PACKAGES:
        return _download("mining.model", model, assets.spacy_package_dir(model).exists(), find)
    return _local("mining.model", model, find)


def _connect(address: str) -> None:
    with cluster.using_ray(address):
        cluster.connect()


def _require_active_environment() -> None:
    python = shutil.which("python")
    environment = Path(sys.executable).parent
    if not (python and Path(python).parent.samefile(environment) and find_spec("dvc")):
        raise UserError(f"DVC starts stages with `python`. Activate the environment {environment}.")


def _require_git() -> None:
    if (
        not shutil.which("git")
        or subprocess.run(["git", "rev-parse"], capture_output=True).returncode
    ):
        raise UserError("Install Git, and run `git init`.")


def program_requirements(params: Params) -> Iterator[Requirement]:
    yield _try("Python and DVC", _require_active_environment, str(Path(sys.executable).parent))
    yield _try("Git", _require_git)
    if params.ray:
        yield _try("ray", partial(_connect, params.ray), params.ray)


def _check_methods(params: Params) -> None:
    for name, task in params.tasks.items():
        check_methods(task, params.train, params.model)
        refuse_taken_names(name, task, task.methods or params.train.methods)
    methods = params.tasks[params.saved_task].methods or params.train.methods
    if params.saved.method is not None and params.saved.method not in methods:
        raise unknown("saved.method", params.saved.method, methods)


def _check_predictions(setting: str, path: str) -> None:
    read_predictions(assets.existing(path, setting))


def model_requirements(params: Params, has_videos: bool) -> Iterator[Requirement]:
    """Without videos nothing is mined or extracted, so those models are not required."""
    yield _try("Methods", partial(_check_methods, params))
    if params.published == "github":
        yield Requirement("published", "to download", "github")
    elif params.published:
        yield _local("published", params.published, partial(require_whole_clone, params.published))
    for name, task in params.tasks.items():
        if path := task.checkpoint:
            setting = f"tasks.{name}.checkpoint"
            yield _try(setting, partial(assets.existing, path, setting), path)
    for setting, path in prediction_paths(params.tasks).items():
        yield _local(setting, path, partial(_check_predictions, setting, path))
    if has_videos and any(dataset.format != "annotations" for dataset in params.datasets.values()):
        yield _parser(params.mining.model)
    if has_videos:
        yield from _streams(params.streams)
    yield _encoder("text.encoder", params.text.encoder)
    for name, zero_shot in params.zero_shot.items():
        yield from _streams(stream_settings(zero_shot), f"zero_shot.{name}.")
        yield _encoder(f"zero_shot.{name}.encoder", zero_shot.encoder)
        if path := zero_shot.backbone_classes:
            setting = f"zero_shot.{name}.backbone_classes"
            yield _local(setting, path, partial(assets.existing, path, setting))
        if zero_shot.streams == "r2plus1d":
            yield _try(f"zero_shot.{name}.streams", r2plus1d, "r2plus1d")
