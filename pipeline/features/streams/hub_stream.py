"""The base class of the streams that run a model from huggingface.co."""

import copy
from collections.abc import Sequence
from typing import Any, Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.compute.gpu_check import checked_device
from pipeline.compute.turns import GpuTurns
from pipeline.config.sections import Section
from pipeline.errors import UserError
from pipeline.features.arrays import FeatureArray
from pipeline.features.backbones.hub import load_hub_model, read_config
from pipeline.features.backbones.transformer import Checkpoint, LinearClass
from pipeline.features.kernels.linear import FastLinear, inference_dtype, with_fast_linears
from pipeline.features.sample import sample_snippet
from pipeline.features.streams.base import Stream, central_square
from pipeline.storage import assets
from pipeline.video.snippet import SHORT_SIDE_PX, Image, Snippet

Squares = NDArray[np.uint8]  # ... x height x width x RGB
_PREPROCESSOR_FILES = ("preprocessor_config.json", "video_preprocessor_config.json")


class HubSettings(Section):
    model: str
    precision: Literal["auto", "float32"] = "auto"


class HubStream(Stream):
    """A subclass chooses the pictures, loads its network and runs it."""

    def __init__(self, settings: HubSettings, key: str) -> None:
        super().__init__(settings, key)
        self._setting = f"{key}.model"
        self._folder = assets.hub_model(settings.model, self._setting).absolute()
        self._config = read_config(self._folder)
        preprocessor: dict[str, Any] = {}
        for name in _PREPROCESSOR_FILES:
            preprocessor = read_config(self._folder, name) | preprocessor
        if not {"image_mean", "image_std"} <= preprocessor.keys():
            raise UserError(
                f"{self._setting}: {settings.model} does not say how to normalise images. Choose "
                "a model with image_mean and image_std in its preprocessor_config.json."
            )
        self._statistics = torch.tensor([preprocessor["image_mean"], preprocessor["image_std"]])
        self.identity = {"files": assets.folder_fingerprint(self._folder)}
        if settings.precision != "auto":
            self.identity["precision"] = settings.precision

    def earlier_identity(self) -> dict[str, Any]:
        return self.identity | {"files": assets.whole_folder_fingerprint(self._folder)}

    def load(self) -> None:
        self._load_on(checked_device(self.settings.model, self._sample_rows, self.identity))

    def _sample_rows(self, device: torch.device) -> FeatureArray:
        trial = copy.copy(self)
        trial._load_on(device)
        return trial([sample_snippet()])

    def _load_on(self, device: torch.device) -> None:
        self._device = device
        self._dtype = inference_dtype(device, self.settings.precision)
        self._turns = GpuTurns(device)
        self._statistics = self._statistics.to(device)
        self._load_network()

    def _load_network(self) -> None:
        raise NotImplementedError

    def _checkpoint(self, config: dict[str, Any], linear: LinearClass = FastLinear) -> Checkpoint:
        """The weights, for a network in `backbones`."""
        return Checkpoint(self._folder, config, self._setting, self._device, self._dtype, linear)

    def _stock_model(self, needs_pooler: bool = False) -> Any:
        """The model as transformers builds it, in float32 on the CPU."""
        return load_hub_model(self._folder, self._setting, needs_pooler)

    def _faster(self, network: Any) -> Any:
        """A stock model, or a part of one, on the device. Its inputs must have `_dtype`."""
        return with_fast_linears(network, self._device, self._dtype)

    def _pictures(self, snippets: Sequence[Snippet]) -> Squares:
        """What the network sees, with one item for each row."""
        raise NotImplementedError

    def _embed(self, pixels: Tensor) -> Tensor:
        """Items x channels, from normalised items x ... x RGB x height x width."""
        raise NotImplementedError

    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        return self._turns.run(self._rows, self._pictures(snippets))

    def _normalised(self, squares: Squares) -> Tensor:
        mean, deviation = self._statistics
        pixels = torch.from_numpy(squares).to(self._device) / 255
        return pixels.sub_(mean).div_(deviation).movedim(-1, -3)

    @torch.inference_mode()
    def _rows(self, squares: Squares) -> Tensor:
        return self._embed(self._normalised(squares).to(self._dtype))


def squares_of(images: Sequence[Image], size_px: int) -> Squares:
    """Each image's central square, at this size."""
    method = cv2.INTER_AREA if size_px < SHORT_SIDE_PX else cv2.INTER_CUBIC
    squares = (central_square(image, SHORT_SIDE_PX) for image in images)
    return np.stack([cv2.resize(s, (size_px, size_px), interpolation=method) for s in squares])
