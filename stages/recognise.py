"""Trains and scores the methods of one zero-shot task."""

from pipeline import paths
from pipeline.compute.cluster import using_ray
from pipeline.config.params import Params
from pipeline.evaluation.actions import missed_classes, score_actions
from pipeline.evaluation.halves import compare_on_halves
from pipeline.evaluation.intervals import sample_note
from pipeline.storage import schemas, tables
from pipeline.storage.files import write_json
from pipeline.zero_shot.backbones import overlap_note
from pipeline.zero_shot.data import ActionData
from pipeline.zero_shot.training import all_logits
from stages import run


def main(params: Params, name: str) -> None:
    settings, folder = params.zero_shot[name], paths.ZERO_SHOT_DIR / name
    rows = schemas.ACTION_ROWS.read(folder / "classes/rows.parquet")
    classes = schemas.CLASSES.read(folder / "classes/classes.parquet")
    status = schemas.FEATURE_STATUS.read(folder / "features/status.parquet")
    clips = schemas.CLIPS.read(folder / "classes/clips.parquet")
    data = ActionData(rows, classes, clips, status, folder / "features")
    with using_ray(params.ray):
        logits = all_logits(
            data, settings, params.learning.seeds, paths.MODELS_DIR / "zero_shot" / name
        )

    test, out = data.test, paths.ZERO_SHOT_SCORES_DIR / name
    names, groups = test.classes["action"].to_list(), data.groups.iloc[test.clips]
    intervals = params.evaluation.resamples, params.evaluation.confidence
    scores = score_actions(logits, data.held_out.truth, test.truth, groups, *intervals)
    # A temperature changes no clip's order of classes.
    ordered = {method: logits[method]["test"] for method in map(str, settings.methods)}
    for table, found in [
        (schemas.ACTION_SCORES, scores),
        (schemas.HALVES, compare_on_halves(ordered, test.truth)),
        (schemas.MISSED_CLASSES, missed_classes(ordered, test.truth, names)),
    ]:
        table.write(found, out / f"{table.name}.parquet")

    is_copy = status["clip_id"].isin(data.copies["clip_id"]) & (status["dataset"] == "train")
    reasons = tables.drop(status, is_copy, "video_in_test")
    of_clip = rows[schemas.CLIP_KEY].merge(reasons, how="left", on=schemas.CLIP_KEY)
    rows["dropped"] = rows["dropped"].fillna(of_clip["dropped"])
    caveats = [sample_note(len(test.clips), groups.nunique())]
    if paths.is_rendered(settings.test.clips, params.demo):
        caveats.append("The clips are rendered, so the scores say nothing of real footage.")
    caveats.append(overlap_note(settings, names))
    close = classes.loc[
        classes["role"] == "too_close", ["action", "nearest_test_class", "distance"]
    ]
    notes = {
        "caveat": " ".join(caveats).strip(),
        "rows": {side: tables.account(rows[rows["dataset"] == side]) for side in ("train", "test")},
        "too_close": close.to_numpy().tolist(),
    }
    write_json(out / "notes.json", notes)


if __name__ == "__main__":
    run(main)
