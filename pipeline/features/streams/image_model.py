"""An image model from huggingface.co, on the middle frame of each snippet."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor
from torch.nn import functional

from pipeline.errors import UserError
from pipeline.features.backbones.dinov2 import DinoV2
from pipeline.features.backbones.transformer import is_plain
from pipeline.features.streams.hub_stream import HubSettings, HubStream, Squares, squares_of
from pipeline.video.snippet import SNIPPET_FRAMES, Snippet


class ImageModelSettings(HubSettings):
    model: str = "facebook/dinov2-small"
    size_px: Annotated[int, Field(ge=32, le=1024)] = 224
    pooling: Literal["mean", "trained"] = "mean"


class ImageModel(HubStream):
    """The mean of the model's last layer, or the output of its own pooler at length 1."""

    Settings = ImageModelSettings

    def __init__(self, settings: ImageModelSettings, key: str) -> None:
        super().__init__(settings, key)
        if {"num_frames", "frames_per_clip"} & self._config.keys():
            raise UserError(f"{key}.model is a video encoder, so set `kind` to video_model.")
        self.identity |= {"network": "image_model", "size_px": settings.size_px, "version": 1}
        self._uses_pooler = settings.pooling == "trained"
        if self._uses_pooler:
            self.identity["pooling"] = settings.pooling

    def _load_network(self) -> None:
        self._dinov2 = None
        if self._config.get("model_type") == "dinov2" and is_plain(self._config):
            self._dinov2 = DinoV2(self._checkpoint(self._config), self.settings.size_px)
            return
        model = self._stock_model(self._uses_pooler)
        self._model = self._faster(getattr(model, "vision_model", model))
        # Some models accept pictures of another size only with this option.
        option = "interpolate_pos_encoding"
        has_option = option in inspect.signature(self._model.forward).parameters
        self._options = {option: True} if has_option else {}

    def _pictures(self, snippets: Sequence[Snippet]) -> Squares:
        images = [snippet.images[snippet.picks[SNIPPET_FRAMES // 2]] for snippet in snippets]
        return squares_of(images, self.settings.size_px)

    def _embed(self, pixels: Tensor) -> Tensor:
        if self._dinov2:
            hidden = self._dinov2(pixels)
            pooled = hidden[:, 0]
        else:
            output = self._model(pixels, **self._options)
            hidden = output.last_hidden_state
            pooled = output.get("pooler_output")
        if not self._uses_pooler:
            # Transformers give tokens x channels, and convolutional networks channels x a grid.
            return hidden.float().mean(dim=1 if hidden.ndim == 3 else (2, 3))
        if pooled is None:
            raise UserError(f"{self._setting}: this model has no pooler. Set `pooling: mean`.")
        return functional.normalize(pooled.float().flatten(1))
