"""Finding the file of each clip in a folder, and the video id in an address."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.params import Dataset, Download
from pipeline.storage.schemas import ANNOTATIONS
from pipeline.storage.tables import records
from pipeline.video import youtube
from pipeline.video.clips import missing_files, obtain_clips

NO_WAITING = Download(workers=1, pause_seconds=0, retries=0)
ID = "a-B_c1D2e3E"
ID_IN_ADDRESS = {
    youtube.WATCH + ID: ID,
    f"HTTP://m.YouTube.com/watch?list=x&v={ID}&t=1": ID,
    f"youtu.be/{ID}?t=1": ID,
    f"https://www.youtube-nocookie.com/embed/{ID}": ID,
    f"https://youtube.com/shorts/{ID}x": None,
    f"https://video.example/watch?v={ID}": None,
    ID: None,
    "null": None,
    None: None,
}


@given(st.lists(st.sampled_from(list(ID_IN_ADDRESS))))
def test_ids_are_read_from_addresses_and_keep_their_index(urls):
    index = range(len(urls), 0, -1)
    expected = pd.Series([ID_IN_ADDRESS[url] for url in urls], index, "str")
    pd.testing.assert_series_equal(youtube.id_in(pd.Series(urls, index)), expected)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name in ("none", "null"):
        (folder / f"{name}.mp4").write_text(name)
    return Dataset(captions="", clips=str(folder))


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "dataset": st.sampled_from(["NA", "other"]),
                "clip_id": st.sampled_from(["none", "nan", "NA"]),
                "video_id": st.sampled_from([None, "null"]),
                "start_seconds": st.sampled_from([None, 1.0]),
            }
        )
    )
)
def test_each_clip_gets_one_row_whatever_values_are_missing(dataset, rows):
    annotations = ANNOTATIONS.of(rows).set_axis([7] * len(rows))
    clips = obtain_clips(annotations, "NA", dataset, NO_WAITING).clips

    expected = {}
    for row in (row for row in rows if row["dataset"] == "NA"):
        if row["clip_id"] == "none":  # It has a file of its own, which is already cut.
            outcome = None, None
        elif row["video_id"]:
            outcome = row["start_seconds"], None
        else:
            outcome = None, "not_in_folder"
        expected.setdefault(row["clip_id"], (row["clip_id"], *outcome))
    outcomes = [(c["clip_id"], c["start_seconds"], c["dropped"]) for c in records(clips)]
    assert outcomes == list(expected.values())
    assert bool(missing_files(clips)) == any(reason for *_, reason in outcomes)
