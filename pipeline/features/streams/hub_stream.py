"""The base class of the streams that run a model from huggingface.co."""

import json
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from pipeline.compute.device import best_device
from pipeline.errors import UserError
from pipeline.features.backbones.hub import load_hub_model
from pipeline.features.streams.base import Stream, central_square
from pipeline.storage import assets
from pipeline.video.snippet import SHORT_SIDE_PX, Image


class HubStream(Stream):
    def __init__(self, settings: Any, key: str) -> None:
        super().__init__(settings, key)
        self._setting = f"{key}.model"
        self._folder = assets.hub_model(settings.model, self._setting).absolute()
        try:
            preprocessor = self._json("preprocessor_config.json")
            self._statistics = torch.tensor([preprocessor["image_mean"], preprocessor["image_std"]])
        except (FileNotFoundError, KeyError) as error:
            raise UserError(
                f"{self._setting}: {settings.model} does not say how to normalise images. Choose "
                "a model with image_mean and image_std in its preprocessor_config.json."
            ) from error
        self.identity = {"files": assets.folder_fingerprint(self._folder)}

    def earlier_identity(self) -> dict[str, Any]:
        return self.identity | {"files": assets.whole_folder_fingerprint(self._folder)}

    def _json(self, name: str) -> Any:
        return json.loads((self._folder / name).read_bytes())

    def load(self) -> None:
        self._statistics = self._statistics.to(best_device())
        self._model = load_hub_model(self._folder, self._setting).to(best_device())

    def _pixels(self, images: Sequence[Image], size_px: int) -> Tensor:
        """Each image's central square, normalised: images x RGB x height x width, on the device."""
        method = cv2.INTER_AREA if size_px < SHORT_SIDE_PX else cv2.INTER_CUBIC
        squares = [central_square(image, SHORT_SIDE_PX) for image in images]
        resized = np.stack(
            [cv2.resize(s, (size_px, size_px), interpolation=method) for s in squares]
        )
        mean, deviation = self._statistics
        pixels = torch.from_numpy(resized).to(mean.device) / 255
        return ((pixels - mean) / deviation).movedim(-1, 1)
