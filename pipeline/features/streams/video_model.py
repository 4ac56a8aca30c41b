"""A video encoder from huggingface.co, on windows of a fixed number of seconds."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.backbones.transformer import is_plain
from pipeline.features.backbones.vjepa import VJepa
from pipeline.features.kernels.linear import FastLinear, Int8Linear, has_fast_int8
from pipeline.features.streams.hub_stream import HubSettings, HubStream, Squares, squares_of
from pipeline.features.windows import Window
from pipeline.video.snippet import Snippet

VJEPA_FRAMES = 16
VJEPA_SIZE_PX = 128  # A fifth of the work of its usual 256.
TIE_SECONDS = 0.002  # A tie goes to the earlier frame, however a container rounds their times.


class VideoModelSettings(HubSettings):
    model: str = "facebook/vjepa2-vitl-fpc16-256-ssv2"
    size_px: Annotated[int, Field(ge=32, le=512)] | None = None
    window_seconds: Annotated[int, Field(ge=1, le=16)] = 2
    stride_seconds: Annotated[int, Field(ge=1, le=16)] | None = None  # By default, the window's.
    precision: Literal["auto", "float32", "int8"] = "auto"  # type: ignore[assignment]


class VideoModel(HubStream):
    """V-JEPA 2's two summaries, or for another model the mean of its last layer."""

    Settings = VideoModelSettings
    window: Window

    def __init__(self, settings: VideoModelSettings, key: str) -> None:
        super().__init__(settings, key)
        config = self._config
        self._is_vjepa = config.get("model_type") == "vjepa2" and is_plain(config)
        if self._is_vjepa:
            self._frames = VJEPA_FRAMES
            self._size_px = settings.size_px or VJEPA_SIZE_PX
            if self._size_px % config["patch_size"]:
                raise UserError(f"{key}.size_px must be a multiple of {config['patch_size']}.")
        elif {"num_frames", "image_size"} <= config.keys():
            if settings.precision == "int8":
                raise UserError(f"{key}.precision can be int8 only for V-JEPA 2.")
            self._frames = config["num_frames"]
            self._size_px = config["image_size"]
            if settings.size_px not in (None, self._size_px):
                raise UserError(f"{key}.size_px must be {self._size_px} for {settings.model}.")
        else:
            raise UserError(
                f"{key}.model: {settings.model} is not a video encoder such as V-JEPA 2, VideoMAE, "
                "TimeSformer or ViViT. Choose one, or set `kind` to image_model or xclip."
            )
        stride_seconds = settings.stride_seconds or settings.window_seconds
        self.window = Window(settings.window_seconds, stride_seconds)
        self.identity |= {
            "network": "video_model",
            "size_px": self._size_px,
            "window_seconds": settings.window_seconds,
            "stride_seconds": stride_seconds,
            "version": 1,
        }

    def _load_network(self) -> None:
        if self._is_vjepa:
            uses_int8 = self.settings.precision == "int8" and has_fast_int8(self._device)
            weights = self._checkpoint(self._config, Int8Linear if uses_int8 else FastLinear)
            self._network = VJepa(weights, self._frames, self._size_px)
        else:
            self._model = self._faster(self._stock_model())

    def _pictures(self, snippets: Sequence[Snippet]) -> Squares:
        """The frames are always equally far apart, so a short clip is held and never stretched."""
        frames = [(snippet, n) for snippet in snippets for n in range(len(snippet.seconds))]
        seconds = np.array([snippet.seconds[n] for snippet, n in frames])
        offsets = (np.arange(self._frames) + 0.5) / self._frames - 0.5
        wanted = (seconds.min() + seconds.max()) / 2 + offsets * self.window.seconds
        nearest = np.abs(np.subtract.outer(wanted - TIE_SECONDS, seconds)).argmin(axis=1)
        images = [snippet.images[n] for snippet, n in (frames[index] for index in nearest)]
        return squares_of(images, self._size_px)[None]

    def _embed(self, pixels: Tensor) -> Tensor:
        if self._is_vjepa:
            return self._network(pixels)
        return self._model(pixels).last_hidden_state.float().mean(dim=1)
