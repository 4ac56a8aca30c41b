"""X-CLIP (Ni et al., 2022), on frames spread evenly over each snippet."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import UserError
from pipeline.features.arrays import FeatureArray
from pipeline.features.backbones import xclip
from pipeline.features.backbones.hub import quick_tokenizer
from pipeline.features.backbones.transformer import Checkpoint
from pipeline.features.streams.hub_stream import HubSettings, HubStream, Squares, squares_of
from pipeline.video.snippet import SNIPPET_FRAMES, Snippet

TEXTS_PER_CALL = 64


class XClipSettings(HubSettings):
    model: str = "microsoft/xclip-base-patch32"


class XClip(HubStream):
    """The video's vector in the space that the model shares with text."""

    Settings = XClipSettings
    snippets_per_call = 2

    def __init__(self, settings: XClipSettings, key: str) -> None:
        super().__init__(settings, key)
        if self._config.get("model_type") != "xclip":
            raise UserError(f"{key}.model: {settings.model} is not an X-CLIP model. Choose one.")
        self._vision = xclip.vision_config(self._config)
        self._text = xclip.text_config(self._config)
        if any(half["hidden_act"] not in xclip.ACTIVATIONS for half in (self._vision, self._text)):
            choices = " or ".join(xclip.ACTIVATIONS)
            raise UserError(f"{key}.model: choose an X-CLIP model whose hidden_act is {choices}.")
        frames = self._vision["num_frames"]
        self._frame_indices = np.arange(frames) * SNIPPET_FRAMES // frames
        self.identity |= {"network": "xclip", "version": 1}

    def _load_network(self) -> None:
        self._encoder = xclip.VideoEncoder(self._checkpoint(self._vision))

    def _pictures(self, snippets: Sequence[Snippet]) -> Squares:
        clips = ([s.images[s.picks[index]] for index in self._frame_indices] for s in snippets)
        return np.stack([squares_of(images, self._vision["image_size"]) for images in clips])

    def _embed(self, pixels: Tensor) -> Tensor:
        return self._encoder(pixels)

    @torch.inference_mode()
    def text_vectors(self, texts: list[str]) -> FeatureArray:
        """A vector for each text. Its product with a unit video vector is the model's logit.

        There are few texts, so they run in float32 on the CPU. The stream need not be loaded.
        """
        encoder = xclip.TextEncoder(Checkpoint(self._folder, self._text, self._setting))
        tokenizer = quick_tokenizer(self._folder, self._text["max_position_embeddings"])
        tokenizer.enable_padding()
        vectors = []
        for first in range(0, len(texts), TEXTS_PER_CALL):
            encodings = tokenizer.encode_batch(texts[first : first + TEXTS_PER_CALL])
            vectors.append(encoder(torch.tensor([encoding.ids for encoding in encodings])))
        return torch.cat(vectors).numpy()
