"""Clips in a folder of the user's: already cut, or inside their whole source video."""

from collections import defaultdict
from pathlib import Path

from pipeline.errors import UserError

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv"}
    | {".ts", ".webm", ".wmv"}
)


class VideoFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(root.rglob("*")):
            if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
                self._files[path.stem].append(path)

    def find(self, clip_id: str, video_id: str | None) -> tuple[Path, bool] | None:
        """The clip's file, and whether that file is the whole source video."""
        # ActivityNet's files put "v_" before the YouTube id.
        for stem in (clip_id, video_id, f"v_{video_id}"):
            if stem and (files := self._files.get(stem)):
                if len({file.stat().st_size for file in files}) > 1:
                    names = " and ".join(map(str, files))
                    raise UserError(f"{names} differ, and each could be {clip_id}. Keep one.")
                return files[0], stem != clip_id
        return None
