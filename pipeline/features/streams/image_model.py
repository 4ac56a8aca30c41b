"""An image model from huggingface.co, shown the middle frame of each snippet."""

import inspect
from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field

from pipeline.config.sections import Section
from pipeline.features.streams.base import Rows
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
        self._size_px = settings.size_px
        self.identity |= {"network": "image_model", "size_px": settings.size_px, "version": 1}

    def load(self) -> None:
        super().load()
        self._model = getattr(self._model, "vision_model", self._model)
        resizes = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}

    @torch.inference_mode()
    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        images = [s.images[s.picks[SNIPPET_FRAMES // 2]] for s in snippets]
        hidden = self._model(self._pixels(images, self._size_px), **self._options).last_hidden_state
        # Transformers give tokens x channels, and convolutional networks channels x a grid.
        return hidden.mean(dim=1 if hidden.ndim == 3 else (2, 3)).cpu().numpy()
