"""Trains the heads, and gives every method's logits for the held-out and the test clips."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.functional import normalize

from pipeline.compute.device import best_device, send
from pipeline.compute.jobs import TRAINING_CODE, StoredWork, code_fingerprint
from pipeline.compute.processes import complete
from pipeline.compute.threads import cores
from pipeline.config.params import ZeroShot
from pipeline.errors import UserError
from pipeline.features.streams.xclip import XClip, XClipSettings
from pipeline.learning.models.checkpoints import MODEL_FILE
from pipeline.learning.progress import Progress
from pipeline.storage.files import fingerprint, write_bytes
from pipeline.storage.tables import records
from pipeline.zero_shot.backbones import XCLIP
from pipeline.zero_shot.data import ActionData, Side
from pipeline.zero_shot.encoders import EndToEnd, StoredMeans
from pipeline.zero_shot.heads import HEADS, Head, NearestNeighbour

FORMAT, LOGITS_FILE = "zero_shot_head/1", "logits.safetensors"
CLIPS_PER_SCORING_BATCH = 1024
SECONDS_PER_PRODUCT = 1e-10  # Forwards and backwards, on one core.
Logits = dict[str, Any]  # For held_out and for test: seeds x clips x classes.


@dataclass(frozen=True)
class HeadJob(StoredWork):
    """Trains twice: without the held-out classes, to choose a threshold, and then with them."""

    data: ActionData
    settings: ZeroShot
    method: str
    seed: int

    @property
    def _streams(self) -> tuple[str, ...]:
        return () if isinstance(self.settings.streams, str) else tuple(self.settings.streams)

    @cached_property
    def key(self) -> str:
        data, code = self.data, [*TRAINING_CODE, "zero_shot"]
        if not self._streams:
            code.append("video")  # R(2+1)D decodes its own frames.
        sides = data.rehearsal, data.held_out, data.seen, data.test
        own = {"streams", "encoder", "width", "epochs", "learning_rate", "batch_size"}
        return fingerprint(
            code_fingerprint(*code),
            data.features.sha256(self._streams),
            records(data.clips[["sha256", "start_seconds", "end_seconds", "box"]]),
            [(s.clips.tolist(), np.argwhere(s.truth).tolist(), s.vectors.tolist()) for s in sides],
            [self.method, self.seed, self.settings.model_dump(include=own)],
        )

    def rough_seconds(self) -> float:
        (clips, classes), width = self.data.seen.truth.shape, self.settings.width
        products = width**2 / 2 * (classes if self.method == "pairwise" else 1)
        return 2 * self.settings.epochs * clips * SECONDS_PER_PRODUCT * products

    def _encoder(self, side: Side) -> nn.Module:
        features = self.data.features
        if not self._streams:
            torch.set_num_threads(cores())  # Convolutions are not ours to cut into parts.
            lengths = features.lengths(features.manifest.streams[0])
            return EndToEnd(records(self.data.clips), lengths.tolist())
        widths = list(features.widths(self._streams).values())
        return StoredMeans(features.means(self._streams), widths, torch.tensor(side.clips))

    def _fit(self, side: Side, name: str) -> tuple[nn.Module, Head]:
        settings, device = self.settings, best_device()
        torch.manual_seed(self.seed)
        clips, truth, classes = map(torch.tensor, (side.clips, side.truth, side.vectors))
        encoder: Any = self._encoder(side)
        head = HEADS[self.method](encoder.width, classes.shape[1], settings.width)
        both, classes = nn.ModuleList([encoder, head]).to(device), classes.to(device)
        optimiser = torch.optim.Adam(both.parameters(), settings.learning_rate, fused=True)
        every, factor = head.decay
        decay = torch.optim.lr_scheduler.StepLR(
            optimiser, math.ceil(every * settings.epochs), factor
        )
        order = torch.Generator().manual_seed(self.seed)
        path = self._progress_file.with_suffix(f".{name}.progress")
        progress = Progress(path, [both, optimiser, decay], order, device)
        for _ in progress.remaining(settings.epochs, f"{self.method}, {name}, seed {self.seed}"):
            for part in torch.randperm(len(clips), generator=order).split(settings.batch_size):
                shares = send(normalize(truth[part].float(), p=1), device)
                optimiser.zero_grad()
                head.loss(encoder(clips[part]), classes, shares).backward()
                optimiser.step()
            decay.step()
            progress.finish_epoch()
        both.eval()
        return encoder, head

    @staticmethod
    @torch.no_grad()
    def _logits(encoder: nn.Module, head: Head, side: Side) -> Tensor:
        classes = torch.tensor(side.vectors, device=best_device())
        parts = torch.tensor(side.clips).split(CLIPS_PER_SCORING_BATCH)
        logits = torch.cat([head.logits(encoder(part), classes) for part in parts]).cpu()
        if not logits.isfinite().all():
            raise UserError("A zero-shot head's scores are not finite. Lower its learning rate.")
        return logits

    def _work(self, folder: Path) -> None:
        held_out = self._logits(*self._fit(self.data.rehearsal, "rehearsal"), self.data.held_out)
        encoder, head = self._fit(self.data.seen, "final")
        folder.mkdir()
        test = self._logits(encoder, head, self.data.test)
        write_bytes(folder / LOGITS_FILE, save({"held_out": held_out, "test": test}))
        description = {
            "format": FORMAT,
            "method": self.method,
            "widths": head.widths,
            "encoder": self.settings.encoder,
            "streams": self.settings.streams,
            "stream_widths": self.data.features.widths(self._streams),
            "identities": {name: self.data.features.identity(name) for name in self._streams},
        }
        weights = nn.ModuleDict({"encoder": encoder, "head": head}).state_dict()
        write_bytes(folder / MODEL_FILE, save(weights, {"adverbs": json.dumps(description)}))


def _xclip_logits(data: ActionData, model: str) -> Logits:
    stream = XClip(XClipSettings(model=model), "xclip_model")
    video = normalize(data.features.means((XCLIP,))).numpy()
    return {
        name: (video[side.clips] @ stream.text_vectors(side.classes["text"].to_list()).T)[None]
        for name, side in {"held_out": data.held_out, "test": data.test}.items()
    }


def all_logits(
    data: ActionData, settings: ZeroShot, seeds: list[int], out: Path
) -> dict[str, Logits]:
    """By method. The heads are left in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    folders = {m: [out / m / f"seed_{n}" for n in seeds] for m in settings.methods if m in HEADS}
    complete(
        {
            folder: HeadJob(data, settings, method, seed)
            for method in folders
            for seed, folder in zip(seeds, folders[method], strict=True)
        }
    )
    logits: dict[str, Logits] = {}
    for method in settings.methods:
        if method not in HEADS:
            logits[method] = _xclip_logits(data, settings.xclip_model)
            continue
        runs = [load_file(folder / LOGITS_FILE) for folder in folders[method]]
        logits[method] = {side: np.stack([run[side] for run in runs]) for side in runs[0]}
        if method == "nearest_neighbour":
            cooled = logits[method].items()
            logits[f"{method}_at_1"] = {
                side: x * NearestNeighbour.TEMPERATURE for side, x in cooled
            }
    return logits
