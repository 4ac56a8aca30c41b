"""Trains and scores the methods of one zero-shot task."""

import polars as pl

from pipeline import paths, tables
from pipeline.cluster import using_ray
from pipeline.evaluation.actions import missed_classes, score_actions
from pipeline.evaluation.halves import compare_on_halves
from pipeline.evaluation.judge import FEW_TEST_ROWS
from pipeline.files import write_json
from pipeline.params import Params
from pipeline.zero_shot.backbones import overlap_note
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.training import all_logits
from stages import common


def main(params: Params, name: str) -> None:
    settings, folder = params.zero_shot[name], paths.ZERO_SHOT_DIR / name
    rows = tables.ACTION_ROWS.read(folder / "classes/rows.parquet")
    classes = tables.CLASSES.read(folder / "classes/classes.parquet")
    status = tables.FEATURE_STATUS.read(folder / "features/status.parquet")
    clips = tables.CLIPS.read(folder / "classes/clips.parquet")
    data = ActionData(rows, classes, clips, status, folder / "features")
    with using_ray(params.ray):
        logits = all_logits(
            data, settings, params.learning.seeds, paths.MODELS_DIR / "zero_shot" / name
        )

    test, out = data.test, paths.ZERO_SHOT_SCORES_DIR / name
    names, videos = test.classes["action"].to_list(), data.video_ids.gather(test.clips)
    intervals = params.evaluation.resamples, params.evaluation.confidence
    scores = score_actions(logits, data.held_out.truth, test.truth, videos, *intervals)
    # A temperature changes no clip's order of classes.
    ordered = {method: logits[method]["test"] for method in map(str, settings.methods)}
    for table, found in [
        (tables.ACTION_SCORES, scores),
        (tables.HALVES, compare_on_halves(ordered, test.truth)),
        (tables.MISSED_CLASSES, missed_classes(ordered, test.truth, names)),
    ]:
        table.write(found, out / f"{table.name}.parquet")

    reasons = status.select(*tables.CLIP_KEY, why="dropped")
    rows = rows.join(reasons, tables.CLIP_KEY, "left").with_columns(pl.coalesce("dropped", "why"))
    is_rendered = paths.is_rendered(settings.test.clips, params.demo)
    rendered = "The clips are rendered, so the scores say nothing of real footage. " * is_rendered
    few = "So few test clips say little. " * (len(test.clips) < FEW_TEST_ROWS)
    close = classes.filter(role="too_close")["action", "nearest_test_class", "distance"]
    notes = {
        "caveat": (few + rendered + overlap_note(settings, names)).strip(),
        "rows": {side: tables.account(rows.filter(dataset=side)) for side in ("train", "test")},
        "too_close": close.rows(),
    }
    write_json(out / "notes.json", notes)


if __name__ == "__main__":
    common.run(main)
