"""Saves and loads models as safetensors files."""

from pathlib import Path

from safetensors.torch import load_file, save

from pipeline.config.extensions import load_class, trusted_file
from pipeline.errors import unknown
from pipeline.learning.models.base import AdverbModel
from pipeline.learning.models.descriptions import MethodFile, WeightsDescription
from pipeline.learning.models.probe import Probe
from pipeline.storage.files import write_bytes


def save_model(model: AdverbModel, path: Path, method_file: MethodFile | None = None) -> None:
    description = WeightsDescription(
        vocabulary=model.vocabulary,
        streams=model.streams,
        settings=model.settings,
        kind=model.kind,
        options=model.options,
        method_file=method_file,
    )
    weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    write_bytes(path, save(weights, description.header()))


def rebuild_model(model_class: type[AdverbModel], path: Path) -> AdverbModel:
    description = WeightsDescription.read_header(path)
    options = description.options
    if description.settings:
        options = options | {"settings": description.settings}
    model = model_class(description.vocabulary, description.streams, **options)
    model.load_state_dict(load_file(path))
    return model


def load_model(path: Path) -> AdverbModel:
    """The code of a user's method comes only from a file that the user has named."""
    description = WeightsDescription.read_header(path)
    if description.kind == Probe.kind and not description.method_file:
        return rebuild_model(Probe, path)
    # A probe needs none of the methods, whose compiled kernels are slow to import.
    from pipeline.learning.methods import METHODS
    from pipeline.learning.methods.base import Method

    if file := description.method_file:
        method = load_class(trusted_file(file.name, file.sha256, path.parent), Method, str(path))
        return rebuild_model(method.model_class, path)
    classes = {method.model_class.kind: method.model_class for method in METHODS.values()}
    if description.kind not in classes:
        raise unknown(f"The kind of model in {path}", description.kind, classes)
    return rebuild_model(classes[description.kind], path)
