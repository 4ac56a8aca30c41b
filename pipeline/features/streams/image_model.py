"""An image model from huggingface.co, shown the middle frame of each snippet."""

import inspect
import json
from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
import torch
from pydantic import Field

from pipeline import assets
from pipeline.device import best_device
from pipeline.errors import UserError
from pipeline.features.streams.base import Rows, Stream
from pipeline.hub import load_hub_model
from pipeline.sections import Section
from pipeline.video.snippet import SHORT_SIDE_PX, SNIPPET_FRAMES, Image, Snippet, centre


class ImageModelSettings(Section):
    model: str
    size_px: Annotated[int, Field(ge=32, le=1024)] = 224


class ImageModel(Stream):
    """The mean of the model's last layer over the picture's central square."""

    Settings = ImageModelSettings

    def __init__(self, settings: ImageModelSettings, key: str) -> None:
        self._setting = f"{key}.model"
        self._folder = assets.hub_model(settings.model, self._setting)
        self._size_px = settings.size_px
        self._device = best_device()
        try:
            preprocessor = json.loads((self._folder / "preprocessor_config.json").read_bytes())
            self._mean, self._deviation = (
                torch.tensor(preprocessor[name], device=self._device)
                for name in ("image_mean", "image_std")
            )
        except (FileNotFoundError, KeyError) as error:
            raise UserError(
                f"{self._setting}: {settings.model} does not say how to normalise images. Choose "
                "an image model with image_mean and image_std in its preprocessor_config.json."
            ) from error
        self.identity = {
            "network": "image_model",
            "files": assets.folder_fingerprint(self._folder),
            "size_px": settings.size_px,
            "version": 1,
        }

    def load(self) -> None:
        model = load_hub_model(self._folder, self._setting)
        self._model = getattr(model, "vision_model", model).to(self._device)
        resizes = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}

    def _square(self, image: Image) -> cv2.typing.MatLike:
        square = image[centre(image.shape[0], image.shape[1], SHORT_SIDE_PX)]
        method = cv2.INTER_AREA if self._size_px < SHORT_SIDE_PX else cv2.INTER_CUBIC
        return cv2.resize(square, (self._size_px, self._size_px), interpolation=method)

    @torch.inference_mode()
    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        squares = np.stack([self._square(s.images[s.picks[SNIPPET_FRAMES // 2]]) for s in snippets])
        pixels = (torch.from_numpy(squares).to(self._device) / 255 - self._mean) / self._deviation
        hidden = self._model(pixels.permute(0, 3, 1, 2), **self._options).last_hidden_state
        # Transformers give tokens x channels, and convolutional networks channels x a grid.
        return hidden.mean(dim=1 if hidden.ndim == 3 else (2, 3)).cpu().numpy()
