"""Gives each clip a vector, from stored features or from a network that trains with the head."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pipeline.compute.device import send
from pipeline.compute.threads import cores, in_threads
from pipeline.errors import UserError
from pipeline.learning.models.inputs import StreamLayout
from pipeline.video.clips import source_of
from pipeline.video.decode import isolated
from pipeline.video.sampling import read_snippets
from pipeline.video.snippet import SHORT_SIDE_PX, Snippet, centre

RESIZED_SHORT_SIDE_PX = 128
CROP_PX = 112
MAX_SECONDS_SCORED = 25
PIXEL_MEAN = (0.43216, 0.394666, 0.37645)
PIXEL_DEVIATION = (0.22803, 0.22145, 0.216989)


class StoredMeans(nn.Module):
    """Looks up each clip's mean features, and standardises them."""

    def __init__(self, means: Tensor, widths: list[int]) -> None:
        super().__init__()
        self._means = means
        self.width = sum(widths)
        self.layout = StreamLayout(widths, heads=1, standardise=True)

    def standardise(self, means: Tensor) -> Tensor:
        return self.layout(send(means, self.layout.mean.device))[:, 0].float()

    def forward(self, clips: Tensor) -> Tensor:
        return self.standardise(self._means[clips])


def r2plus1d() -> nn.Module:
    """Returns R(2+1)D-18 with random weights, because pretrained ones have seen test classes."""
    try:
        from torchvision.models.video import r2plus1d_18
    except (ImportError, RuntimeError) as error:
        raise UserError(
            "R(2+1)D needs a torchvision that matches torch. Install the extra `r2plus1d`, as in "
            f"pip install '.[r2plus1d]'.\n({error})"
        ) from error
    network = r2plus1d_18(weights=None)
    network.fc = nn.Identity()
    return network


def _crop(snippet: Snippet, draws: Sequence[float] | None) -> Any:
    """Returns frames x 112 x 112 x RGB. With no `draws`, the crop is in the centre.

    `draws` has three random numbers from 0 to 1. They choose the top, the left and the flip.
    """
    scale = RESIZED_SHORT_SIDE_PX / SHORT_SIDE_PX
    frames = np.stack(
        [cv2.resize(frame, None, None, scale, scale, cv2.INTER_AREA) for frame in snippet.frames]
    )
    height, width = frames.shape[1:3]
    if draws is None:
        return frames[:, *centre(height, width, CROP_PX)]
    top = int(draws[0] * (height - CROP_PX + 1))
    left = int(draws[1] * (width - CROP_PX + 1))
    frames = frames[:, top : top + CROP_PX, left : left + CROP_PX]
    return frames if draws[2] < 0.5 else frames[:, :, ::-1]


class EndToEnd(nn.Module):
    """Trains on a random second and crop of each clip, and is scored on up to 25 of its seconds."""

    width = 512

    def __init__(self, clips: list[dict[str, Any]], lengths_seconds: list[int]) -> None:
        """`clips` has the rows of a CLIPS table."""
        super().__init__()
        self._clips = clips
        self._lengths_seconds = lengths_seconds
        self.network = r2plus1d()

    def _read_pixels(self, clip: int, draws: Sequence[float]) -> Any:
        """In training, the first random number in `draws` picks the second, and the rest a crop."""
        path, span = source_of(self._clips[clip])
        seconds = self._lengths_seconds[clip]
        crop_draws = None
        if self.training:
            start = span.start_seconds + int(draws[0] * seconds)
            end = min(start + 1, span.end_seconds or np.inf)
            span = replace(span, start_seconds=start, end_seconds=end)
            crop_draws = draws[1:]
        wanted = set(np.linspace(0, seconds - 1, MAX_SECONDS_SCORED).round().tolist())
        snippets = enumerate(isolated(read_snippets, path, span))
        return np.stack([_crop(snippet, crop_draws) for n, snippet in snippets if n in wanted])

    def _embed(self, pixels: Any) -> Tensor:
        device = next(self.network.parameters()).device
        mean, deviation = send(torch.tensor([PIXEL_MEAN, PIXEL_DEVIATION]), device)
        frames = (send(torch.from_numpy(pixels), device) / 255 - mean) / deviation
        return self.network(frames.movedim(-1, 1))

    def forward(self, clips: Tensor) -> Tensor:
        jobs = list(zip(clips.tolist(), torch.rand(len(clips), 4).tolist(), strict=True))
        decoded = in_threads(lambda job: self._read_pixels(*job), jobs, cores())
        if self.training:
            return self._embed(np.concatenate(list(decoded)))
        return torch.stack([self._embed(pixels).mean(dim=0) for pixels in decoded])
