import hashlib
import subprocess
from pathlib import Path

import pytest

from pipeline.errors import UserError
from pipeline.storage import assets, files
from tests.server import serving

CONTENT = b"weights"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ADVERBS_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("algorithm", ["sha256", "git-blob"])
def test_a_pinned_file_is_downloaded_once(algorithm):
    blob = (
        subprocess.check_output(["git", "hash-object", "--stdin"], input=CONTENT).decode().strip()
    )
    checksum = hashlib.sha256(CONTENT).hexdigest() if algorithm == "sha256" else blob
    with serving({"/w.pt": CONTENT}) as (address, asked):
        for _ in range(2):
            path = assets.fetch(
                assets.Pinned(f"{address}/w.pt", checksum, algorithm), assets.supply("x.weights")
            )
            assert path.read_bytes() == CONTENT
    assert [request.path for request in asked] == ["/w.pt"]


@pytest.mark.parametrize(("answer", "fault"), [(CONTENT, "checksum"), (404, "Cannot download")])
def test_a_wrong_or_missing_file_is_not_kept(answer, fault):
    with (
        serving({"/w.pt": answer}) as (address, _),
        pytest.raises(UserError, match=f"{fault}.* set x.weights to its path"),
    ):
        assets.fetch(assets.Pinned(f"{address}/w.pt", "0" * 64), assets.supply("x.weights"))
    assert not [path for path in files.cache().rglob("*") if path.is_file()]


def test_a_misspelt_spacy_model_is_named():
    with pytest.raises(UserError, match=r"mining\.model .* Did you mean 'en_core_web_trf'"):
        assets.spacy_model("en_core_web_tfr")


def test_of_two_processes_that_finish_one_folder_the_first_is_kept(tmp_path, monkeypatch):
    replace = Path.replace

    def just_too_late(partial, path):
        files.write_text(path.with_name("first") / "weights", "first")
        path.with_name("first").rename(path)
        return replace(partial, path)

    with files.atomic(tmp_path / "run") as folder:
        files.write_text(folder / "weights", "second")
        monkeypatch.setattr(
            Path, "replace", lambda p, to: (just_too_late if p.is_dir() else replace)(p, to)
        )
    assert (tmp_path / "run/weights").read_text() == "first"
