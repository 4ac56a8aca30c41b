"""Keeps a user's files apart from the outputs, which DVC deletes before it reruns a stage."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline import paths
from pipeline.config.params import Params
from pipeline.datasets.guesses import is_table_of_guesses
from pipeline.doctor.fingerprints import prediction_paths, stream_paths, zero_shot_paths
from pipeline.errors import UserError
from pipeline.storage.files import is_within, locate, study_root

_FIXED_OUTPUTS = (
    paths.CHECKED_FILE,
    paths.FINGERPRINTS_DIR,
    paths.LINKS_DIR,
    paths.MANIFESTS_DIR,
    paths.PUBLISHED_DIR,
    paths.PAIRS_FILE,
    paths.UNCOVERED_FILE,
    paths.ANNOTATIONS_FILE,
    paths.VERDICTS_FILE,
    paths.FEATURES_DIR,
    paths.ACTION_VECTORS_FILE,
    paths.SAVED_MODEL_DIR,
    paths.ZERO_SHOT_MODELS_DIR,
    paths.SCORES_DIR,
    paths.UNCOVERED_WORDS_FILE,
    paths.METRICS_FILE,
    paths.COUNTS_FILE,
    paths.SUMMARY_FILE,
    paths.PAGE_FILE,
    paths.GALLERY_DIR,
    paths.PLOTS_DIR,
    paths.TABLES_DIR,
    paths.FIGURES_DIR,
)


def outputs(params: Params) -> list[Path]:
    """Every file and folder that the stages write with these params."""
    written = list(_FIXED_OUTPUTS)
    for name in params.datasets:
        written += [paths.captions_file(name), paths.clips_file(name), paths.downloads_file(name)]
    for name in params.tasks:
        written += [paths.SPLITS_DIR / name, paths.MODELS_DIR / name]
    written += [paths.DEMO_DIR / name for name in params.demo]
    written += [paths.EDITS_DIR / name for name in params.edits]
    written += [paths.ZERO_SHOT_DIR / name for name in params.zero_shot]
    return written


def is_made_by_a_stage(path: str, params: Params) -> bool:
    """Whether the params name this path because an earlier stage writes it."""
    edited = [
        paths.EDITS_DIR / name / part
        for name in params.edits
        for part in ("", "labels.csv", "videos")
    ]
    return paths.is_rendered(path, params.demo) or Path(path) in edited


def is_fetched(captions: str, params: Params) -> bool:
    return params.published is not None and Path(captions).is_relative_to(paths.PUBLISHED_DIR)


def data_inputs(params: Params) -> Iterator[tuple[str, str]]:
    """The setting and path of the user's own labels, footage and predictions."""
    places = {f"edits.{name}.clips": edits.clips for name, edits in params.edits.items()}
    for name, dataset in params.datasets.items():
        places[f"datasets.{name}.clips"] = dataset.clips
        if not is_fetched(dataset.captions, params):
            places[f"datasets.{name}.captions"] = dataset.captions
    for name, task in params.zero_shot.items():
        for side, source in {"train": task.train, "test": task.test}.items():
            places[f"zero_shot.{name}.{side}.labels"] = source.labels
            places[f"zero_shot.{name}.{side}.clips"] = source.clips
    yield from (place for place in places.items() if not is_made_by_a_stage(place[1], params))
    yield from prediction_paths(params.tasks).items()


def _model_inputs(params: Params) -> Iterator[tuple[str, str]]:
    places: dict[str, str | None] = {
        "published": params.published,
        "filter.lexicon": params.filter.lexicon,
        "mining.model": params.mining.model,
        "text.encoder": params.text.encoder,
        **stream_paths(params.streams),
        **{
            f"train.{name}.file": str(method["file"])
            for name, method in params.train.custom_methods.items()
        },
        **{f"tasks.{name}.checkpoint": task.checkpoint for name, task in params.tasks.items()},
    }
    for name, task in params.zero_shot.items():
        places |= zero_shot_paths(name, task)
    return ((setting, path) for setting, path in places.items() if path and locate(path).exists())


def refuse_inputs_among_outputs(params: Params) -> None:
    # A queued experiment runs in a copy of the study, and reads the study's own files too.
    written = [root / output for root in {Path.cwd(), study_root()} for output in outputs(params)]
    data = list(data_inputs(params))
    for setting, path in [*data, *_model_inputs(params)]:
        for output in written:
            if is_within(locate(path), output):
                raise UserError(
                    f"{setting} is '{path}', which lies in {output}. DVC deletes that output when "
                    "it reruns a stage. Move your files out of it, and correct the setting."
                )
            if (setting, path) in data and is_within(output, locate(path)):
                raise UserError(
                    f"{setting} is '{path}', which holds the output {output}. Keep the study and "
                    "your footage in separate folders."
                )


def refuse_predictions_as_labels(params: Params, name: str, captions: pd.DataFrame) -> None:
    """A table of predictions has the columns of labels, so a dataset's folder may seem to offer it.

    `captions` has the rows that were read for the dataset `name`. A table that `sheets` names is
    read on purpose, and so is one from `adverbs predict`, of which only the checked rows count.
    """
    dataset = params.datasets[name]
    folder = locate(dataset.captions)
    tables = set(captions["origin"].dropna().str.replace(r", row \d+$", "", regex=True))
    unnamed = {(folder / table).resolve() for table in tables - set(dataset.sheets or ())}
    for setting, path in prediction_paths(params.tasks).items():
        if locate(path).resolve() in unnamed and not is_table_of_guesses(locate(path)):
            raise UserError(
                f"{setting} is '{path}', which would also be read as labels. Move it out of "
                f"{dataset.captions}, or name the tables of labels in datasets.{name}.sheets."
            )


def untracked_inputs(params: Params) -> Iterator[str]:
    """A warning for each place in the study where the user has files that Git does not keep."""
    for path in dict.fromkeys(path for _, path in data_inputs(params)):
        if is_within(locate(path).resolve(), Path.cwd()) and shutil.which("git"):
            command = ["git", "--literal-pathspecs", "ls-files", "--others", "--"]
            if subprocess.run([*command, locate(path)], capture_output=True).stdout:
                yield f"`git clean -xdf` would delete files in {path}. Keep them outside the study."
