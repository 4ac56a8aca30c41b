import hashlib
import subprocess
from pathlib import Path
from unittest.mock import patch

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


def test_large_weights_are_hashed_again_only_after_they_change(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "REMEMBER_HASH_FROM_BYTES", 1)
    weights = tmp_path / "model/weights"
    files.write_bytes(weights, b"first")
    with patch.object(assets, "file_sha256", wraps=files.file_sha256) as hashed:
        first = assets.folder_fingerprint(weights.parent)
        assert assets.folder_fingerprint(weights.parent) == first
        assert hashed.call_count == 1
    (record,) = (files.cache() / "hashes").iterdir()
    record.write_bytes(b"\xff damaged")
    assert assets.folder_fingerprint(weights.parent) == first
    files.write_bytes(weights, b"other")
    assert assets.folder_fingerprint(weights.parent) != first


def test_a_model_whose_download_was_interrupted_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    commit = "0" * 40
    folder = tmp_path / "models--owner--name/snapshots" / commit
    files.write_text(folder / "config.json", "{}")
    assert not assets.is_cached(f"owner/name@{commit}")
    files.write_text(folder / "model.safetensors", "")
    assert assets.is_cached(f"owner/name@{commit}")


def test_the_downloader_is_called_only_while_a_commit_lacks_a_file(tmp_path):
    """It goes online even when it has every file. A branch may have moved, so that is asked."""
    commit = "0" * 40
    folder = tmp_path / commit

    def download(*_, **__):
        for name in ("config.json", "model.safetensors", "tokenizer.json"):
            files.write_text(folder / name, "{}")
        return str(folder)

    with patch("huggingface_hub.snapshot_download", side_effect=download) as downloader:

        def calls_after(revision):
            assert assets.hub_model(f"owner/name@{revision}", "") == folder
            return downloader.call_count

        assert [calls_after(commit), calls_after(commit)] == [1, 1]
        (folder / "tokenizer.json").unlink()
        assert [calls_after(commit), calls_after(commit)] == [2, 2]
        assert [calls_after("main"), calls_after("main")] == [3, 4]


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
