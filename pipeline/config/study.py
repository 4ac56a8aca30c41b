"""The files that make a folder a study, and where the shipped ones are."""

from pathlib import Path

from pipeline import paths
from pipeline.errors import UserError

# What `adverbs init` copies beside this package. pyproject.toml puts the same in the wheel.
TEMPLATE = (
    *(".dvc/.gitignore", ".dvc/config", ".dvcignore", ".gitignore", "dvc.yaml", "stages"),
    *("data/lexicon.yaml", "data/presets", "data/reviews/README.md", "reports/templates"),
)


def shipped() -> Path:
    """The root of the template: inside an installed wheel, or else the checkout itself."""
    package = Path(__file__).parents[1]
    return next(
        root
        for root in (package / "template", package.parent)
        if (root / paths.PRESETS_DIR).is_dir()
    )


def in_study() -> bool:
    return paths.PARAMS_FILE.exists() and paths.PRESETS_DIR.is_dir()


def require_study() -> None:
    if not in_study():
        raise UserError(
            f"Run this in a study: a folder with {paths.PARAMS_FILE} and {paths.PRESETS_DIR}. "
            "`adverbs init` makes one."
        )
