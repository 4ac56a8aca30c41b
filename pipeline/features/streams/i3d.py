"""The paper's two streams: I3D on RGB frames and on optical flow."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain
from threading import Semaphore
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from pipeline.compute.device import best_device, has_fast_bfloat16
from pipeline.config.sections import Section
from pipeline.features.arrays import FeatureArray
from pipeline.features.backbones.flow import Grey, dis, flow_fields
from pipeline.features.backbones.i3d import load_i3d
from pipeline.features.backbones.tvl1 import tvl1
from pipeline.features.streams.base import Stream, central_square
from pipeline.storage import assets
from pipeline.storage.files import file_sha256
from pipeline.video.snippet import Snippet

CROP_PX = 224
FLOW_LIMIT_PX = 20
DIS_PX = 288  # DIS is local, so it needs only the crop and what may move into it.
# One batch can be copied while another runs. More would only take the GPU's memory.
_GPU_SLOTS = Semaphore(2)


class RgbSettings(Section):
    weights: str | None = None
    precision: Literal["auto", "float32"] = "auto"


class FlowSettings(RgbSettings):
    flow: Literal["tvl1", "dis"] = "tvl1"


class _I3DStream(Stream):
    channels: ClassVar[int]
    published: ClassVar[assets.Pinned]

    def __init__(self, settings: RgbSettings, key: str) -> None:
        super().__init__(settings, key)
        if settings.weights is None:
            path = assets.fetch(self.published, assets.supply(f"{key}.weights"))
        else:
            path = assets.existing(settings.weights, f"{key}.weights").absolute()
        self._network = load_i3d(path, self.channels)  # Wrong weights stop a run at its start.
        self.identity = {"network": "i3d", "weights_sha256": file_sha256(path), "version": 1}
        if settings.precision != "auto":
            self.identity["precision"] = settings.precision

    def load(self) -> None:
        self._device = best_device()
        may_round = self.settings.precision == "auto" and has_fast_bfloat16(self._device)
        dtype = torch.bfloat16 if may_round else torch.float32
        self._network = self._network.tuned_for(self._device, dtype)
        if self._device.type == "cpu":
            self.snippets_per_call = 1

    @abstractmethod
    def _input(self, snippets: Sequence[Snippet]) -> Tensor:
        """Snippets x frames x 224 x 224 x channels in [-1, 1], on the device."""

    @torch.inference_mode()
    def __call__(self, snippets: Sequence[Snippet]) -> FeatureArray:
        with _GPU_SLOTS if self._device.type == "cuda" else nullcontext():
            batches = self._input(snippets).split(self.snippets_per_call)
            return torch.cat([self._network(batch) for batch in batches]).cpu().numpy()


class I3DRgb(_I3DStream):
    Settings = RgbSettings
    channels = 3
    published = assets.I3D_RGB

    def _input(self, snippets: Sequence[Snippet]) -> Tensor:
        frames = np.array([[central_square(f, CROP_PX) for f in s.frames] for s in snippets])
        return torch.from_numpy(frames).to(self._device).float().div_(127.5).sub_(1)


class I3DFlow(_I3DStream):
    Settings = FlowSettings
    channels = 2
    published = assets.I3D_FLOW

    def __init__(self, settings: FlowSettings, key: str) -> None:
        super().__init__(settings, key)
        self.identity |= {"flow": settings.flow, "version": 2}

    def _estimate(self, pairs: list[tuple[Grey, Grey]]) -> list[Tensor]:
        if self.settings.flow == "dis":
            squares = [
                (central_square(before, DIS_PX).copy(), central_square(after, DIS_PX).copy())
                for before, after in pairs
            ]
            return [torch.from_numpy(central_square(field, CROP_PX)) for field in dis(squares)]
        before, after = torch.from_numpy(np.array(pairs)).to(self._device).split(1, dim=1)
        return [central_square(field, CROP_PX) for field in tvl1(before, after).movedim(1, -1)]

    def _input(self, snippets: Sequence[Snippet]) -> Tensor:
        fields = list(chain.from_iterable(flow_fields(snippets, self._estimate)))
        flow = torch.stack(fields).to(self._device).unflatten(0, (len(snippets), -1))
        return flow.clamp_(-FLOW_LIMIT_PX, FLOW_LIMIT_PX).div_(FLOW_LIMIT_PX)
