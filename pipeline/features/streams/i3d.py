"""The paper's two streams: I3D on RGB frames and on optical flow."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from pipeline import assets
from pipeline.device import best_device
from pipeline.features.flow import snippet_flow
from pipeline.features.i3d import load_i3d
from pipeline.features.streams.base import Rows, Stream
from pipeline.files import file_sha256
from pipeline.sections import Section
from pipeline.video.snippet import Snippet, centre

CROP_PX = 224
FLOW_LIMIT_PX = 20


class RgbSettings(Section):
    weights: str | None = None


class FlowSettings(RgbSettings):
    flow: Literal["tvl1", "dis"] = "tvl1"


class _I3DStream(Stream):
    channels: ClassVar[int]
    published: ClassVar[assets.Pinned]

    def __init__(self, settings: RgbSettings, key: str) -> None:
        if settings.weights is None:
            path = assets.fetch(self.published, assets.supply(f"{key}.weights"))
        else:
            path = assets.existing(settings.weights, f"{key}.weights")
        self._network = load_i3d(path, self.channels)
        self._device = best_device()
        self.identity = {"network": "i3d", "weights_sha256": file_sha256(path), "version": 1}

    def load(self) -> None:
        self._network.to(self._device)

    @abstractmethod
    def _input(self, snippet: Snippet) -> Tensor:
        """Frames x 224 x 224 x channels in [-1, 1], on the device."""

    @torch.inference_mode()
    def __call__(self, snippets: Sequence[Snippet]) -> Rows:
        video = torch.stack([self._input(snippet) for snippet in snippets])
        # A core gains nothing from a batch, and would pay for it in memory.
        batches = video.split(1) if self._device.type == "cpu" else [video]
        return torch.cat([self._network(batch) for batch in batches]).cpu().numpy()


class I3DRgb(_I3DStream):
    Settings = RgbSettings
    channels = 3
    published = assets.I3D_RGB

    def _input(self, snippet: Snippet) -> Tensor:
        frames = np.stack([f[centre(f.shape[0], f.shape[1], CROP_PX)] for f in snippet.frames])
        return torch.from_numpy(frames).to(self._device) / 127.5 - 1


class I3DFlow(_I3DStream):
    Settings = FlowSettings
    channels = 2
    published = assets.I3D_FLOW

    def __init__(self, settings: FlowSettings, key: str) -> None:
        super().__init__(settings, key)
        self._algorithm = settings.flow
        self.identity["flow"] = settings.flow

    def _input(self, snippet: Snippet) -> Tensor:
        flow = snippet_flow(snippet, self._algorithm)
        rows, columns = centre(flow.shape[1], flow.shape[2], CROP_PX)
        cropped = torch.from_numpy(flow[:, rows, columns]).to(self._device)
        return cropped.clamp(-FLOW_LIMIT_PX, FLOW_LIMIT_PX) / FLOW_LIMIT_PX
