"""Three datasets in two domains, each laid out like one of the paper's sources."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Demo
from pipeline.storage.files import write_json
from pipeline.synthetic.demo.actions import CLIPS_FOR_EACH_DUET, draw_duet, write_labels
from pipeline.synthetic.demo.animate import CLIP_SECONDS, animate
from pipeline.synthetic.demo.narrate import narrate
from pipeline.synthetic.demo.scenes import Scene, draw_scene
from pipeline.video.encode import write_video
from pipeline.video.snippet import FRAME_RATE, Image

CLIPS_PER_VIDEO = 2


@dataclass(frozen=True)
class Clip:
    number: int
    scene: Scene
    captions: list[str]
    random: np.random.Generator

    @property
    def video_id(self) -> str:
        return f"demo-{self.number // CLIPS_PER_VIDEO:06d}"

    @property
    def span(self) -> tuple[int, int]:
        start = self.number % CLIPS_PER_VIDEO * CLIP_SECONDS
        return start, start + CLIP_SECONDS


# A layout gives the caption file's content, and the clips in each video file, by its stem.
Layout = Callable[[list[Clip]], tuple[object, dict[str, list[Clip]]]]


def _as_vatex(clips: list[Clip]) -> tuple[object, dict[str, list[Clip]]]:
    files = {f"{c.video_id}_{c.span[0]:06d}_{c.span[1]:06d}": [c] for c in clips}
    return [{"videoID": name, "enCap": clip.captions} for name, (clip,) in files.items()], files


def _as_msrvtt(clips: list[Clip]) -> tuple[object, dict[str, list[Clip]]]:
    files = {f"video{clip.number}": [clip] for clip in clips}
    videos = [
        {
            "video_id": name,
            "url": f"https://video.example/watch?v={clip.video_id}",
            "start time": clip.span[0],
            "end time": clip.span[1],
        }
        for name, (clip,) in files.items()
    ]
    sentences = [
        {"video_id": name, "caption": caption.lower().rstrip(".")}
        for name, (clip,) in files.items()
        for caption in clip.captions
    ]
    return {"videos": videos, "sentences": sentences}, files


def _as_activitynet(clips: list[Clip]) -> tuple[object, dict[str, list[Clip]]]:
    files: dict[str, list[Clip]] = {}
    for clip in clips:
        files.setdefault(f"v_{clip.video_id}", []).append(clip)
    videos = {
        name: {
            "duration": parts[-1].span[1],
            "timestamps": [clip.span for clip in parts for _ in clip.captions],
            "sentences": [caption for clip in parts for caption in clip.captions],
        }
        for name, parts in files.items()
    }
    return videos, files


# Each dataset's layout, whether it is neon, and where its share of the clips ends.
DATASETS: dict[str, tuple[Layout, bool, float]] = {
    "daylight": (_as_vatex, False, 0.7),
    "neon": (_as_msrvtt, True, 0.85),
    "neon_reels": (_as_activitynet, True, 1.0),
}


def draw_clip(seed: int, number: int) -> Clip:
    random = np.random.default_rng([seed, number])
    scene = draw_scene(random)
    return Clip(number, scene, narrate(scene, number == 0, random), random)


def _frames(clips: list[Clip], neon: bool) -> Iterator[Image]:
    return (image for clip in clips for image in animate(clip.scene, neon, clip.random))


def render_demo(settings: Demo, out: Path) -> None:
    """Writes videos, captions and zero-shot classes. The adverbs have to be mined."""
    videos: dict[str, Iterator[Image]] = {}
    scenes: dict[str, list[Scene]] = {}
    first = 0
    for name, (layout, neon, end_share) in DATASETS.items():
        end = CLIPS_PER_VIDEO * round(end_share * settings.clips / CLIPS_PER_VIDEO)
        captions, files = layout([draw_clip(settings.seed, number) for number in range(first, end)])
        write_json(out / name / "captions.json", captions)
        for stem, clips in files.items():
            videos[file := f"{name}/videos/{stem}.mp4"] = _frames(clips, neon)
            scenes[file] = [] if neon else [clip.scene for clip in clips]
        first = end
    for number in range(settings.clips // CLIPS_FOR_EACH_DUET):
        file = f"duets/duet{number}.mp4"
        scenes[file], videos[file] = draw_duet(settings.seed, number)
    write_labels(scenes, out / "classes")

    def render(file: str) -> None:
        timed = (
            (n / FRAME_RATE, (n + 1) / FRAME_RATE, image) for n, image in enumerate(videos[file])
        )
        write_video(out / file, timed)

    cv2.setNumThreads(1)
    list(in_threads(render, list(videos), cores(), "Rendering", "videos"))
