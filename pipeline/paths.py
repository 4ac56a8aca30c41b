"""Where the stages of a study leave their outputs for one another."""

from collections.abc import Iterable
from pathlib import Path

CHECKED_FILE = Path("data/checked")
FINGERPRINTS_DIR = Path("data/fingerprints")
LINKS_DIR = Path("data/links")
MANIFESTS_DIR = Path("data/manifests")
DEMO_DIR = Path("data/demo")
EDITS_DIR = Path("data/edits")
PUBLISHED_DIR = Path("data/published")
CAPTIONS_DIR = Path("data/captions")
PAIRS_FILE = Path("data/pairs.parquet")
ANNOTATIONS_FILE = Path("data/annotations.parquet")
UNCOVERED_FILE = Path("data/uncovered.parquet")
REVIEWS_DIR = Path("data/reviews")
VERDICTS_FILE = Path("data/verdicts.parquet")
DOWNLOADS_DIR = Path("data/downloads")
CLIPS_DIR = Path("data/clips")
FEATURES_DIR = Path("data/features")
FEATURE_STATUS_FILE = FEATURES_DIR / "status.parquet"
ACTION_VECTORS_FILE = Path("data/action_vectors.parquet")
SPLITS_DIR = Path("data/splits")
ZERO_SHOT_DIR = Path("data/zero_shot")
MODELS_DIR = Path("models")
REPORTS_DIR = Path("reports")
SCORES_DIR = REPORTS_DIR / "scores"
ZERO_SHOT_SCORES_DIR = SCORES_DIR / "zero_shot"


def is_edited(path: str) -> bool:
    return Path(path).is_relative_to(EDITS_DIR)


def is_rendered(path: str, demos: Iterable[str]) -> bool:
    return any(Path(path).is_relative_to(DEMO_DIR / name) for name in demos)
