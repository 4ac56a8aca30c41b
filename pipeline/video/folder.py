"""Clips in a folder of the user's: already cut, inside their source video, or as arrays."""

import filecmp
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline import youtube
from pipeline.errors import UserError
from pipeline.files import file_sha256

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv"}
    | {".ts", ".webm", ".wmv"}
)
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
FILE_SCHEME = "file:"  # Starts a `url` that names a file in the folder.


def _is_video(path: Path) -> bool:
    """macOS leaves a ._ file beside each one that it copies."""
    return path.suffix.lower() in VIDEO_SUFFIXES and path.name[:2] != "._" and path.is_file()


def videos_under(folder: Path) -> list[Path]:
    visible = (
        p for p in folder.rglob("*") if not any(n[0] == "." for n in p.relative_to(folder).parts)
    )
    return sorted(filter(_is_video, visible))


def videos_among(places: list[Path]) -> list[Path]:
    """Those files, and the videos in those folders."""
    for place in (place for place in places if not place.exists()):
        raise UserError(f"{place} does not exist.")
    if files := [file for p in places for file in (videos_under(p) if p.is_dir() else [p])]:
        return files
    raise UserError(f"There is no video in {' or '.join(map(str, places))}.")


def whole_clip(file: Path) -> dict[str, Any]:
    """A row of CLIPS, with no name."""
    clip = {"origin": "folder", "path": str(file.absolute()), "sha256": file_sha256(file)}
    return dict.fromkeys(["start_seconds", "end_seconds", "box"]) | clip


class ClipFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._arrays: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(root.rglob("*")):
            if _is_video(path):
                self._files[path.stem].append(path)
                if named_by_yt_dlp := re.search(rf"\[({youtube.ID})\]$", path.stem):
                    self._files[named_by_yt_dlp[1]].append(path)
            elif path.suffix.lower() in ARRAY_SUFFIXES:
                # Ids hold underscores too, so any of them may be where the id ends.
                for cuts in range(path.stem.count("_") + 1):
                    self._arrays[path.stem.rsplit("_", cuts)[0]].append(path)

    def arrays(self, clip_id: str) -> list[Path]:
        """The files of features named CLIP_ID or CLIP_ID_SOMETHING."""
        return self._arrays.get(clip_id, [])

    def video(
        self, clip_id: str, video_id: str | None, url: str | None
    ) -> tuple[Path, bool] | None:
        """The clip's file, and whether that file is the whole source video."""
        if url and url.startswith(FILE_SCHEME):
            names = [(url.removeprefix(FILE_SCHEME), True)]
        else:  # ActivityNet's files put "v_" before the YouTube id.
            names = [(clip_id, False), (video_id or clip_id, True), (f"v_{video_id}", True)]
        for name, is_whole_source in names:
            if files := self._named(PurePosixPath(name)):
                if not all(filecmp.cmp(files[0], file, shallow=False) for file in files[1:]):
                    listed = " and ".join(map(str, files))
                    raise UserError(f"{listed} differ, and each could be {clip_id}. Keep one.")
                return files[0], is_whole_source
        return None

    def _named(self, name: PurePosixPath) -> list[Path]:
        """Those that fit best. A name may lack folders or a suffix, or be another machine's."""
        suffix = name.suffix.lower() if name.suffix.lower() in VIDEO_SUFFIXES else ""
        wanted = name.parent.parts[::-1]
        fits: dict[tuple[int, bool], list[Path]] = defaultdict(list)
        for file in self._files.get(name.stem if suffix else name.name, ()):
            folders = file.relative_to(self.root).parent.parts[::-1]
            # The folders that both of them give have to agree: walk/1.mp4 is not run/1.mp4.
            shared = min(len(wanted), len(folders))
            if folders[:shared] == wanted[:shared]:
                fits[shared, file.suffix.lower() == suffix].append(file)
        return fits[max(fits)] if fits else []
