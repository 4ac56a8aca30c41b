"""Writes the demo: three datasets in two styles, and the classes of a zero-shot task.

Each dataset is laid out like one of the paper's sources. A zero-shot class is a subject and an
action, and a third of the classes are never seen in training.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.compute.overrides import one_opencv_thread
from pipeline.compute.threads import cores, in_threads
from pipeline.config.params import Demo
from pipeline.storage.files import write_json
from pipeline.storage.spreadsheets import write_csv
from pipeline.synthetic.demo.animate import CLIP_SECONDS, animate
from pipeline.synthetic.demo.narrate import VERBS, narrate
from pipeline.synthetic.demo.scenes import ACTIONS, SUBJECTS, Scene, draw_scene
from pipeline.video.encode import at_frame_rate, write_video
from pipeline.video.snippet import FRAME_RATE, Image

CLIPS_PER_VIDEO = 2
CLIPS_PER_DUET = 16
UNSEEN_CLASSES = [(SUBJECTS[n % len(SUBJECTS)], action) for n, action in enumerate(ACTIONS)]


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


# A layout returns the content of the caption file, and the clips in each video file by its stem.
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


class DemoDataset(NamedTuple):
    layout: Layout
    is_neon: bool
    end_share: float  # The share of all clips that this dataset and those before it take.


DATASETS = {
    "daylight": DemoDataset(_as_vatex, is_neon=False, end_share=0.7),
    "neon": DemoDataset(_as_msrvtt, is_neon=True, end_share=0.85),
    "neon_reels": DemoDataset(_as_activitynet, is_neon=True, end_share=1.0),
}


def draw_clip(seed: int, number: int) -> Clip:
    random = np.random.default_rng([seed, number])
    scene = draw_scene(random)
    return Clip(number, scene, narrate(scene, number == 0, random), random)


def _frames(clips: list[Clip], is_neon: bool) -> Iterator[Image]:
    return (image for clip in clips for image in animate(clip.scene, is_neon, clip.random))


def _draw_duet(seed: int, number: int) -> tuple[list[Scene], Iterator[Image]]:
    """A duet is a video that shows two unseen classes at once."""
    random = np.random.default_rng([seed, number, 2])
    chosen = (UNSEEN_CLASSES[n] for n in random.choice(len(UNSEEN_CLASSES), 2, replace=False))
    first, second = (replace(draw_scene(random), subject=s, action=a) for s, a in chosen)
    return [first, second], animate(second, False, random, over=animate(first, False, random))


def _write_classes(scenes_of_file: dict[str, list[Scene]], out: Path) -> None:
    rows: dict[str, list[tuple[str, str]]] = {"train": [], "test": []}
    for file, scenes in scenes_of_file.items():
        for scene in scenes:
            side = "test" if (scene.subject, scene.action) in UNSEEN_CLASSES else "train"
            rows[side].append((file, f"{scene.subject}_{VERBS[scene.action][0]}"))
    for side in rows:
        write_csv(pd.DataFrame(rows[side], columns=["file", "class"]), out / f"{side}.csv")


def render_demo(settings: Demo, out: Path) -> None:
    """Writes videos, captions and classes. It writes no adverb labels: those have to be mined."""
    videos: dict[str, Iterator[Image]] = {}
    scenes: dict[str, list[Scene]] = {}
    first = 0
    for name, (layout, is_neon, end_share) in DATASETS.items():
        end = CLIPS_PER_VIDEO * round(end_share * settings.clips / CLIPS_PER_VIDEO)
        captions, files = layout([draw_clip(settings.seed, number) for number in range(first, end)])
        write_json(out / name / "captions.json", captions)
        for stem, clips in files.items():
            file = f"{name}/videos/{stem}.mp4"
            videos[file] = _frames(clips, is_neon)
            scenes[file] = [] if is_neon else [clip.scene for clip in clips]
        first = end
    for number in range(settings.clips // CLIPS_PER_DUET):
        file = f"duets/duet{number}.mp4"
        scenes[file], videos[file] = _draw_duet(settings.seed, number)
    _write_classes(scenes, out / "classes")

    def render(file: str) -> None:
        write_video(out / file, at_frame_rate(videos[file], FRAME_RATE))

    with one_opencv_thread():
        list(in_threads(render, list(videos), cores(), "Rendering", "videos"))
