"""Stock float32 X-CLIP, and whether ours ranks the same class first. `backbones` uses both."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.measure import real_data
from pipeline.datasets.actions.classes import words_of
from pipeline.features.backbones.hub import load_tokenizer
from pipeline.features.streams import open_streams
from pipeline.video.decode import Span
from pipeline.video.sampling import read_snippets


def stock_xclip(stream: Any) -> Callable[[Tensor], Tensor]:
    model = stream._stock_model()
    return lambda pixels: model.get_video_features(pixels).pooler_output


@torch.inference_mode()
def same_top_1(clips_per_class: int = 3, seconds: int = 4) -> float:
    """The percentage of Kinetics clips on which both choose the same of the classes."""
    folders = sorted(path for path in (real_data() / "videos/kinetics").iterdir() if path.is_dir())
    texts = [words_of(folder.name) for folder in folders]
    stream: Any = open_streams({"xclip": {}})["xclip"]
    stream.ensure_loaded()
    our_classes = stream.text_vectors(texts)
    model = stream._stock_model()
    tokens = load_tokenizer(stream._folder)(texts, padding=True, return_tensors="pt")
    stock_classes = normalize(model.get_text_features(**tokens).pooler_output)

    agreements = []
    for folder in folders:
        for path in sorted(folder.glob("*.mp4"))[:clips_per_class]:
            snippets = list(islice(read_snippets(path, Span(), is_whole=True), seconds))
            pixels = stream._normalised(stream._pictures(snippets)).cpu()
            stock = model.get_video_features(pixels).pooler_output.mean(dim=0)
            ours = stream(snippets).mean(axis=0)
            agreements.append(
                (our_classes @ ours).argmax() == int((stock_classes @ stock).argmax())
            )
    return 100 * float(np.mean(agreements))
