"""Video files whose frames can be told apart after lossy coding."""

from fractions import Fraction

import av
import cv2
import numpy as np

BITS = 10
CODECS = {".mp4": "libx264", ".mkv": "libx264", ".ts": "libx264", ".webm": "libvpx-vp9"}


def write(path, images, rate=25, first_seconds=0, rotation=0, ticks=None):
    """Writes a video with B-frames, if the codec has them, and a keyframe every four seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(rate)
    with av.open(str(path), "w") as container:
        options = {"crf": "16", "g": str(int(4 * rate)), "sc_threshold": "0", "cpu-used": "8"}
        stream = container.add_stream(CODECS[path.suffix], rate=rate, options=options)
        stream.height, stream.width = images[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for number, image in zip(ticks or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = number + int(first_seconds * rate)
            frame.time_base = 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(frames):
    """Each frame shows its number in binary, as stripes."""
    bits = (np.arange(frames)[:, None] >> np.arange(BITS) & 1).astype(np.uint8) * 255
    return [np.tile(row.repeat(8)[None, :, None], (64, 1, 3)) for row in bits]


def number_of(image):
    columns = ((np.arange(BITS) + 0.5) * image.shape[1] / BITS).astype(int)
    return int((image[image.shape[0] // 2, columns, 0] > 127) @ (1 << np.arange(BITS)))


def panning(seconds, rate=25, short_sides_per_second=0.1, height=128):
    """A texture that slides to the right, the same at any rate and size."""
    noise = np.random.default_rng(0).random((128, 400, 3), np.float32)
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2.5), None, 0, 255, cv2.NORM_MINMAX)
    scale = height / 128
    shifts = short_sides_per_second * height * np.arange(round(seconds * rate)) / rate - 200 * scale
    matrices = [np.array([[scale, 0, shift], [0, scale, 0]]) for shift in shifts]
    return [
        cv2.warpAffine(texture, m, (height * 5 // 4, height)).astype(np.uint8) for m in matrices
    ]
