"""Edits of real clips, and their features. They are made once and kept in the store."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import real_data
from pipeline.config.params import Dataset, Download, Edits, Views
from pipeline.datasets.captions.readers import read_dataset
from pipeline.features.extract import write_features
from pipeline.features.streams import open_streams
from pipeline.features.text import embed_names
from pipeline.storage.files import atomic, file_sha256, fingerprint, store
from pipeline.storage.schemas import ACTION_VECTORS
from pipeline.synthetic import edits
from pipeline.synthetic.edits.render import render_edits
from pipeline.video.clips import obtain_clips

SETTINGS = Edits(clips="kinetics", per_clip=8, seconds=4)
STREAMS: dict[str, dict[str, Any]] = {
    "dinov2": {"kind": "image_model", "size_px": 70},
    "motion": {},
}
VIEWS = Views(stream="dinov2", draws=1, alone=False)
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def prepare(features: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Writes the features, and returns the annotations, the clips' status and the text vectors."""
    code = [file_sha256(path) for path in sorted(Path(edits.__file__).parent.glob("*.py"))]
    folder = store("benchmarks") / fingerprint(SETTINGS.model_dump(), code)
    if not folder.exists():
        with atomic(folder) as partial:
            print(render_edits(SETTINGS, real_data() / "videos/kinetics", partial))
    dataset = Dataset(captions=str(folder / "labels.csv"), clips=str(folder / "videos"))
    rows = read_dataset(dataset, "edits")
    clips = obtain_clips(rows, "edits", dataset, Download(workers=1, pause_seconds=0, retries=0))
    status = write_features(clips.clips, open_streams(STREAMS), features, VIEWS)
    actions, adverbs = (sorted(set(rows[column])) for column in ("action", "adverb"))
    texts = [*adverbs, *(f"{action} {adverb}" for action in actions for adverb in adverbs)]
    vectors = embed_names(actions, ENCODER, texts)
    return rows, status, ACTION_VECTORS.of((text, v.tolist()) for text, v in vectors.items())
