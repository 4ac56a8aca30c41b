"""An image model from huggingface.co, on the middle frame of each snippet."""

import inspect
from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field

from pipeline.config.sections import Section
from pipeline.features.arrays import FeatureArray
from pipeline.features.streams.hub_stream import HubStream
from pipeline.video.snippet import SNIPPET_FRAMES, Snippet


class ImageModelSettings(Section):
    model: str = "facebook/dinov2-small"
    size_px: Annotated[int, Field(ge=32, le=1024)] = 224


class ImageModel(HubStream):
    """The mean of the model's last layer over the picture's central square."""

    Settings = ImageModelSettings

    def __init__(self, settings: ImageModelSettings, key: str) -> None:
        super().__init__(settings, key)
        self.identity |= {"network": "image_model", "size_px": settings.size_px, "version": 1}

    def load(self) -> None:
        super().load()
        self._model = getattr(self._model, "vision_model", self._model)
        # Some models accept pictures of another size only with this option.
        option = "interpolate_pos_encoding"
        has_option = option in inspect.signature(self._model.forward).parameters
        self._options = {option: True} if has_option else {}

    @torch.inference_mode()
    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        images = [s.images[s.picks[SNIPPET_FRAMES // 2]] for s in snippets]
        pixels = self._pixels(images, self.settings.size_px)
        hidden = self._model(pixels, **self._options).last_hidden_state
        # Transformers give tokens x channels, and convolutional networks channels x a grid.
        return hidden.mean(dim=1 if hidden.ndim == 3 else (2, 3)).cpu().numpy()
