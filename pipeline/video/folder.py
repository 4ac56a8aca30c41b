"""Clips in a folder of the user's: already cut, inside their source video, or as arrays."""

from collections import defaultdict
from pathlib import Path

from pipeline.errors import UserError

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv"}
    | {".ts", ".webm", ".wmv"}
)


ARRAY_SUFFIXES = frozenset({".npy", ".npz"})


class ClipFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._arrays: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(root.rglob("*")):
            if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
                self._files[path.stem].append(path)
            elif path.suffix.lower() in ARRAY_SUFFIXES:
                # Ids hold underscores too, so any of them may be where the id ends.
                for cuts in range(path.stem.count("_") + 1):
                    self._arrays[path.stem.rsplit("_", cuts)[0]].append(path)

    def arrays(self, clip_id: str) -> list[Path]:
        """The files of features named CLIP_ID or CLIP_ID_SOMETHING."""
        return self._arrays.get(clip_id, [])

    def video(self, clip_id: str, video_id: str | None) -> tuple[Path, bool] | None:
        """The clip's file, and whether that file is the whole source video."""
        # ActivityNet's files put "v_" before the YouTube id.
        for stem in (clip_id, video_id, f"v_{video_id}"):
            if stem and (files := self._files.get(stem)):
                if len({file.stat().st_size for file in files}) > 1:
                    names = " and ".join(map(str, files))
                    raise UserError(f"{names} differ, and each could be {clip_id}. Keep one.")
                return files[0], stem != clip_id
        return None
