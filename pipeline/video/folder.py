"""Clips in a folder of the user's: already cut, inside their source video, or as arrays."""

import filecmp
import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline.errors import UserError
from pipeline.storage.files import file_sha256
from pipeline.video import youtube
from pipeline.video.frame_folders import frame_folders_among, frames_in

VIDEO_SUFFIXES = frozenset(
    {
        ".3g2",
        ".3gp",
        ".asf",
        ".avi",
        ".divx",
        ".dv",
        ".f4v",
        ".flv",
        ".gif",
        ".m2t",
        ".m2ts",
        ".m2v",
    }
    | {".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts"}
    | {".vob", ".webm", ".wmv", ".y4m", ".264", ".265", ".h264", ".h265", ".hevc"}
)
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
FILE_SCHEME = "file:"  # Starts a `url` that names a file in the folder.
# Hidden files, Office's lock files, and the bins and thumbnails of Windows, macOS and Synology.
_NOT_THE_USERS = (".", "~$", "$RECYCLE.BIN", "__MACOSX", "@eaDir", "#recycle")
FILES_LISTED = 3
FASTEST_STATED_RATE = 10_000

Parts = tuple[str, ...]


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return  # A link that leads back up.
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(_NOT_THE_USERS)]
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir() and os.access(entry, os.R_OK):
            yield from _walk(folder / entry.name, above | {real})
        elif entry.is_file():
            yield folder / entry.name


def files_under(folder: Path) -> list[Path]:
    """In order, at any depth, and through links to other folders."""
    return list(_walk(folder, frozenset())) if folder.is_dir() else []


def videos_under(folder: Path, frame_rate: float | None = None) -> list[Path]:
    """Given a frame rate, folders of numbered frames are videos too."""
    files = files_under(folder)
    return sorted([*filter(is_video, files), *(frame_folders_among(files) if frame_rate else ())])


def videos_among(places: list[Path], frame_rate: float | None = None) -> list[Path]:
    """Those files, and the videos in those folders."""
    if frame_rate is not None and not 0 < frame_rate <= FASTEST_STATED_RATE:
        raise UserError(
            f"--frame-rate is {frame_rate:g}. Give a rate from 0 to {FASTEST_STATED_RATE:,}."
        )
    videos = []
    for place in places:
        if not place.exists():
            raise UserError(f"{place} does not exist.")
        videos += videos_under(place, frame_rate) if place.is_dir() else [place]
    if not videos:
        advice = "Folders of numbered frames need --frame-rate."
        raise UserError(f"There is no video in {' or '.join(map(str, places))}. {advice}")
    return videos


def other_files(places: list[Path], videos: list[Path]) -> Counter[str]:
    """How many files of each suffix in those folders are no part of any of the videos."""
    used = set(videos)
    files = (file for place in places for file in files_under(place))
    return Counter(
        file.suffix.lower() or "no suffix" for file in files if used.isdisjoint([file, file.parent])
    )


def video_sha256(video: Path, frame_rate: float | None) -> str:
    """The same frames at another rate are another video."""
    if not video.is_dir():
        return file_sha256(video)
    hashes = [f"{frame_rate:g}", *map(file_sha256, frames_in(video))]
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()


def whole_clip(video: Path, frame_rate: float | None = None) -> dict[str, Any]:
    """A row of CLIPS, with no name."""
    clip = {
        "origin": "folder",
        "path": str(video.absolute()),
        "sha256": video_sha256(video, frame_rate),
    }
    rate = {"stated_rate": frame_rate if video.is_dir() else None}
    return dict.fromkeys(["start_seconds", "end_seconds", "box"]) | clip | rate


def stem_of(video: Path) -> str:
    return video.name if video.is_dir() else video.stem


def _folded(name: str) -> str:
    """File systems differ in letter case, and programs in how they spell accents and spaces."""
    return unicodedata.normalize("NFKC", name).casefold()


def _parts(name: str) -> tuple[Parts, str]:
    """A path's folders and stem, and its suffix if that is a video's."""
    path = PurePosixPath(os.path.normpath(name).replace(os.sep, "/"))
    suffix = path.suffix if path.suffix.lower() in VIDEO_SUFFIXES else ""
    return (*path.parent.parts, path.name.removesuffix(suffix)), suffix


def is_named_after(video_id: str | None, url: str | None) -> bool:
    """Whether a source video has no name of its own, but only that of the file in `url`."""
    if not (video_id and url and url.startswith(FILE_SCHEME)):
        return False
    names = video_id, url.removeprefix(FILE_SCHEME)
    return len({_folded(_parts(name)[0][-1]) for name in names}) == 1


class ClipFolder:
    def __init__(self, root: Path, frame_rate: float | None = None) -> None:
        """Given a frame rate, folders of numbered frames are videos too."""
        self.root = root
        self._root_names = {_folded(path.name) for path in (root.absolute(), root.resolve())}
        # By whole path, and by each shorter ending of it. Both are folded, and have no suffix.
        self._by_path: dict[Parts, list[Path]] = defaultdict(list)
        self._by_ending: dict[Parts, list[Path]] = defaultdict(list)
        self._arrays: dict[str, list[Path]] = defaultdict(list)
        self._find = cache(self._find_once)
        files = files_under(root)
        self._frame_folders = set(frame_folders_among(files) if frame_rate else ())
        for path in [*files, *sorted(self._frame_folders)]:
            if is_video(path) or path in self._frame_folders:
                parts = tuple(map(_folded, (*path.parts[len(root.parts) : -1], self._stem(path))))
                self._by_path[parts].append(path)
                for first in range(1, len(parts)):
                    self._by_ending[parts[first:]].append(path)
                if named_by_yt_dlp := re.search(rf"\[({youtube.ID})\]$", path.stem):
                    self._by_ending[(_folded(named_by_yt_dlp[1]),)].append(path)
            elif path.suffix.lower() in ARRAY_SUFFIXES:
                # Ids hold underscores too, so any of them may be where the id ends.
                for cuts in range(path.stem.count("_") + 1):
                    self._arrays[path.stem.rsplit("_", cuts)[0]].append(path)

    def _stem(self, video: Path) -> str:
        return video.name if video in self._frame_folders else video.stem

    def has_videos_in(self, folder: Path) -> bool:
        return any(folder in file.parents for files in self._by_path.values() for file in files)

    def arrays(self, clip_id: str) -> list[Path]:
        """The files of features named CLIP_ID or CLIP_ID_SOMETHING."""
        return self._arrays.get(clip_id, [])

    def video(
        self, clip_id: str, video_id: str | None, url: str | None, within: Path | None = None
    ) -> tuple[Path, bool] | None:
        """The clip's file, and whether that file is the whole source video."""
        is_local = url is None or url.startswith(FILE_SCHEME)
        if url and is_local:
            names = [(url.removeprefix(FILE_SCHEME), True)]
        else:  # ActivityNet's files put "v_" before the YouTube id.
            names = [(clip_id, False), (video_id or clip_id, True), (f"v_{video_id}", True)]
        for name, is_whole_source in names:
            # Two ids on the web may differ in letter case alone.
            if file := self._find(name, within, not is_local):
                return file, is_whole_source
        return None

    def file(self, name: str) -> Path | None:
        """A name may lack its first folders, or its suffix."""
        return self._find(name, None, False)

    def _candidates(self, parts: Parts, within: Path | None) -> Iterator[list[Path]]:
        """Best first. A folder in the name is never dropped: walk/1.mp4 is not 1.mp4."""
        if within:
            folders = tuple(map(_folded, within.relative_to(self.root).parts))
            yield self._by_path.get(folders + parts, [])
            yield [file for file in self._by_ending.get(parts, []) if within in file.parents]
            return
        yield self._by_path.get(parts, [])
        yield self._by_ending.get(parts, [])
        for place, part in enumerate(parts[:-1]):
            if part in self._root_names:  # The name starts above this folder.
                yield self._by_path.get(parts[place + 1 :], [])

    def _find_once(self, name: str, within: Path | None, keep_case: bool) -> Path | None:
        parts, suffix = _parts(name)
        typed = unicodedata.normalize("NFC", "/".join(parts))

        def fit(file: Path) -> tuple[bool, bool, bool]:
            spelt = unicodedata.normalize("NFC", file.with_name(self._stem(file)).as_posix())
            is_preview = file.suffix.lower() == ".gif" or file in self._frame_folders
            return (
                file.suffix.lower() == suffix.lower(),
                spelt.endswith((typed, f"{typed}]")),
                not is_preview,
            )

        for files in self._candidates(tuple(map(_folded, parts)), within):
            if files := [file for file in files if fit(file)[1] or not keep_case]:
                best = max(map(fit, files))
                first, *others = (file for file in files if fit(file) == best)
                if not all(filecmp.cmp(first, other, shallow=False) for other in others):
                    listed = " and ".join(map(str, [first, *others][:FILES_LISTED]))
                    raise UserError(
                        f"{listed} differ, and each could be {name}. Give more of its path."
                    )
                return first
        return None
