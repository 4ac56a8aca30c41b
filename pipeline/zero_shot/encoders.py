"""A vector for each clip: from stored streams, or from a network that trains with the head."""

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
from pipeline.video.isolation import isolated
from pipeline.video.places import source_of
from pipeline.video.sampling import read_snippets
from pipeline.video.snippet import SHORT_SIDE_PX, Snippet, centre

SIDE_PX, RESIZED_SHORT_SIDE_PX, SNIPPETS_SCORED = 112, 128, 25
PIXEL_MEAN, PIXEL_DEVIATION = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)


class StoredMeans(nn.Module):
    """Each clip's mean features, standardised on the training clips."""

    def __init__(self, means: Tensor, widths: list[int], training: Tensor | None = None) -> None:
        super().__init__()
        self._means, self.width = means, sum(widths)
        self.layout = StreamLayout(widths, heads=1, standardise=True)
        if training is not None:
            self.layout.measure([means[training]])

    def forward(self, clips: Tensor) -> Tensor:
        return self.layout(send(self._means[clips], self.layout.mean.device))[:, 0].float()


def r2plus1d() -> nn.Module:
    """With random weights, as the strict protocol asks: pretrained ones have seen test classes."""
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


def _pixels(snippet: Snippet, place: Sequence[float] | None) -> Any:
    """Frames x 112 x 112 x RGB. `place` has three draws: down, across and whether to mirror."""
    scale = RESIZED_SHORT_SIDE_PX / SHORT_SIDE_PX
    frames = np.stack(
        [cv2.resize(f, None, None, scale, scale, cv2.INTER_AREA) for f in snippet.frames]
    )
    height, width = frames.shape[1:3]
    if place is None:
        return frames[:, *centre(height, width, SIDE_PX)]
    top, left = int(place[0] * (height - SIDE_PX + 1)), int(place[1] * (width - SIDE_PX + 1))
    return frames[:, top : top + SIDE_PX, left : left + SIDE_PX][
        :, :, :: 1 if place[2] < 0.5 else -1
    ]


class EndToEnd(nn.Module):
    """Trains on a random second and crop of each clip, and is scored on up to 25 of its seconds."""

    width = 512

    def __init__(self, clips: list[dict[str, Any]], seconds: list[int]) -> None:
        """From rows of CLIPS, and the length of each."""
        super().__init__()
        self._clips, self._seconds, self.network = clips, seconds, r2plus1d()

    def _snippets(self, clip: int, draws: Sequence[float]) -> Any:
        (path, span), seconds = source_of(self._clips[clip]), self._seconds[clip]
        if self.training:
            start = span.start_seconds + int(draws[0] * seconds)
            end = min(start + 1, span.end_seconds or np.inf)
            span = replace(span, start_seconds=start, end_seconds=end)
        wanted = set(np.linspace(0, seconds - 1, SNIPPETS_SCORED).round().tolist())
        place = draws[1:] if self.training else None
        snippets = enumerate(isolated(read_snippets, path, span))
        return np.stack([_pixels(snippet, place) for n, snippet in snippets if n in wanted])

    def _embed(self, pixels: Any) -> Tensor:
        device = next(self.network.parameters()).device
        mean, deviation = send(torch.tensor([PIXEL_MEAN, PIXEL_DEVIATION]), device)
        frames = (send(torch.from_numpy(pixels), device) / 255 - mean) / deviation
        return self.network(frames.movedim(-1, 1))

    def forward(self, clips: Tensor) -> Tensor:
        jobs = list(zip(clips.tolist(), torch.rand(len(clips), 4).tolist(), strict=True))
        decoded = in_threads(lambda job: self._snippets(*job), jobs, cores())
        if self.training:
            return self._embed(np.concatenate(list(decoded)))
        return torch.stack([self._embed(pixels).mean(dim=0) for pixels in decoded])
