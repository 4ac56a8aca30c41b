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

from pipeline import assets, cluster
from pipeline.captions.lexicon import load_lexicon
from pipeline.errors import UserError
from pipeline.features.streams import checked_streams
from pipeline.files import cache, locate
from pipeline.learning.methods import find_method
from pipeline.params import Params
from pipeline.zero_shot.backbones import stream_settings
from pipeline.zero_shot.encoders import r2plus1d

State = Literal["ok", "to download", "MISSING"]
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


def attempt(what: str, check: Callable[[], object], detail: str = "") -> Need:
    try:
        check()
    except UserError as error:
        return Need(what, "MISSING", str(error))
    return Need(what, "ok", detail)


def _download(what: str, name: str, is_cached: bool) -> Need:
    return (
        Need(what, "ok", name)
        if is_cached
        else Need(what, "to download", name, GIGABYTES.get(name, 0))
    )


def _hub_model(setting: str, name: str) -> Need:
    if locate(name).is_dir():
        return attempt(setting, partial(assets.hub_model, name, setting), name)
    try:
        return _download(setting, name, assets.is_cached(name))
    except ValueError:
        return Need(setting, "MISSING", f"'{name}' is neither a folder nor owner/name.")


def _encoder(setting: str, name: str) -> Need:
    if name == "glove":
        return _download(setting, name, assets.GLOVE.path.exists())
    if locate(name).is_file() or name.lower().endswith(assets.VECTOR_SUFFIXES):
        return attempt(setting, partial(assets.existing, name, setting), name)
    return _hub_model(setting, name)


def _streams(streams: dict[str, dict[str, Any]], under: str = "") -> Iterator[Need]:
    for name, (kind, own) in checked_streams(streams).items():
        setting = f"{under}streams.{name}"
        if hasattr(own, "model"):
            yield _hub_model(setting, own.model)
        elif getattr(own, "weights", None):
            yield attempt(setting, partial(assets.existing, own.weights, setting), own.weights)
        elif pinned := {"i3d_rgb": assets.I3D_RGB, "i3d_flow": assets.I3D_FLOW}.get(kind):
            yield _download(setting, "I3D", pinned.path.exists())


def _connect(address: str) -> None:
    with cluster.using_ray(address):
        cluster.connect()


def _programs(params: Params) -> Iterator[Need]:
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


def find_needs(params: Params) -> Iterator[Need]:
    yield from _programs(params)
    methods = {m for task in params.tasks.values() for m in task.methods or params.train.methods}
    yield attempt("Methods", lambda: list(map(find_method, methods)))
    lexicon = params.filter.lexicon
    yield attempt("filter.lexicon", lambda: load_lexicon(assets.existing(lexicon, "It")), lexicon)
    if params.published == "github":
        yield Need("published", "to download", "github")
    elif params.published:
        yield attempt(
            "published", partial(assets.existing, params.published, "It"), params.published
        )
    for name, task in params.tasks.items():
        if task.checkpoint:
            yield attempt(
                f"tasks.{name}.checkpoint", partial(assets.existing, task.checkpoint, "It")
            )
    if any(dataset.format != "annotations" for dataset in params.datasets.values()):
        if (model := params.mining.model) in assets.SPACY_PACKAGES:
            yield _download(
                "mining.model", model, (cache() / assets.SPACY_PACKAGES[model] / model).exists()
            )
        else:
            yield attempt("mining.model", partial(assets.spacy_model, model), model)
    yield from _streams(params.streams)
    yield _encoder("text.encoder", params.text.encoder)
    for name, branch in params.zero_shot.items():
        yield from _streams(stream_settings(branch), f"zero_shot.{name}.")
        yield _encoder(f"zero_shot.{name}.encoder", branch.encoder)
        if branch.streams == "r2plus1d":
            yield attempt(f"zero_shot.{name}.streams", r2plus1d, "r2plus1d")
