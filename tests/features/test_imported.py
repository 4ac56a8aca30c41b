import numpy as np
import pandas as pd
import pytest

from pipeline.config.params import Dataset, Download, Views
from pipeline.errors import UserError
from pipeline.features.extract import write_features
from pipeline.features.shards import Manifest, read_features
from pipeline.features.streams import open_streams
from pipeline.storage.schemas import ANNOTATIONS
from pipeline.storage.tables import records
from pipeline.video.clips import obtain_clips

STREAMS = {name: {"kind": "imported", "suffix": f"_{name}"} for name in ("rgb", "flow")}
ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


def find(folder, clip_ids):
    rows = pd.DataFrame({"clip_id": clip_ids, "video_id": "v", "dataset": "set"})
    rows = ANNOTATIONS.completed(rows)
    dataset = Dataset(format="annotations", captions="", clips=str(folder))
    return obtain_clips(rows, "set", dataset, Download(workers=1, pause_seconds=0, retries=0)).clips


def import_arrays(tmp_path, arrays, clip_ids):
    (tmp_path / "in").mkdir(exist_ok=True)
    for stem, array in arrays.items():
        np.savez(tmp_path / "in" / stem, array)
    views = Views(stream="rgb", draws=1, alone=True)
    clips = find(tmp_path / "in", clip_ids)
    return write_features(clips, open_streams(STREAMS), tmp_path / "out", views)


def test_the_authors_files_are_read_and_bad_ones_get_reasons(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/junk_rgb.npz").write_text("junk")
    arrays = {"-a_1_2_rgb": ROWS, "-a_1_2_flow": ROWS[:3], "half_rgb": ROWS, "junk_flow": ROWS}
    arrays |= {"axis_rgb": np.stack([ROWS - 1, ROWS + 1], axis=1), "axis_flow": ROWS[:, None]}
    arrays |= {"nan_rgb": ROWS * np.nan, "empty_rgb": ROWS[:0], "pickled_rgb": np.array([{}])}
    expected = {"-a_1_2": None, "axis": None, "half": "not_in_folder", "absent": "not_in_folder"}
    expected |= {
        "nan": "not_finite",
        "empty": "not_finite",
        "junk": "unreadable",
        "pickled": "unreadable",
    }
    status = records(import_arrays(tmp_path, arrays, list(expected)))
    assert {row["clip_id"]: row["dropped"] for row in status} == expected
    assert status[0]["detail"] == "trimmed to the shortest of {'rgb': 4, 'flow': 3}"
    assert status[1]["detail"] is None
    for stream in STREAMS:
        trimmed, averaged = read_features(
            tmp_path / "out" / stream, [("set", "-a_1_2"), ("set", "axis")]
        )
        assert (trimmed.tolist(), averaged.tolist()) == (ROWS[:3].tolist(), ROWS.tolist())
    assert "imported, so there is no video" in Manifest.read(tmp_path / "out").why_no_views


def test_arrays_of_two_backbones_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"b_rgb\.npz has 4 channels and .*a_rgb\.npz has 3"):
        import_arrays(tmp_path, {"a_rgb": ROWS, "a_flow": ROWS, "b_rgb": ROWS.T}, ["a", "b"])


def test_an_edited_array_changes_the_table_that_dvc_watches(tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    before = find(tmp_path, ["a"])
    np.save(tmp_path / "a.npy", ROWS + 1)
    assert not find(tmp_path, ["a"]).equals(before)
