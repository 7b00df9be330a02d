"""What a camera does to a picture: focus, exposure, grain, captions and compression."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.media import open_clip
from unmingle.media.video.encoding import Encoding, VideoWriter
from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.textures import (
    Effect,
    Shape,
    flat,
    floats,
    log_uniform,
    rgb,
    softened,
    wobble,
)

WORDS = "ALARM", "REC", "", "21C", "Gate", "LIVE", ""


def lens(rng: Generator, shape: Shape, length: int) -> Effect:
    """Some blur, sharpening that leaves a halo, and at times a focus that hunts."""
    usual = rng.choice([0, rng.uniform(0.3, 0.8), rng.uniform(0.6, 1.3)], p=[0.25, 0.55, 0.2])
    hunt, hunting = (
        wobble(rng, log_uniform(rng, 20, 200)),
        (rng.random() < 0.06) * rng.uniform(1, 3),
    )
    halo, radius = (rng.random() < 0.35) * rng.uniform(0.2, 1.2), log_uniform(rng, 0.8, 3)

    def effect(picture: Pixels, t: float) -> Pixels:
        picture = softened(picture, usual + hunting * max(hunt(t) - 0.4, 0))
        return picture + halo * (picture - softened(picture, radius)) if halo else picture

    return effect


def exposure(rng: Generator, shape: Shape, length: int) -> Effect:
    """A gain and a white balance that wander, and a response that is not linear."""
    drifts = [wobble(rng, log_uniform(rng, 15, max(length, 30))) for _ in range(4)]
    depth, balance = log_uniform(rng, 0.01, 0.35), log_uniform(rng, 0.002, 0.04)
    bend, lift = rng.uniform(0, 1), rng.normal(0, 15)

    def effect(picture: Pixels, t: float) -> Pixels:
        level, *tints = (drift(t) for drift in drifts)
        change = depth * level
        gains = np.exp(change + balance * np.array(tints))
        matrix = np.column_stack([np.diag(gains), [lift * change] * 3])
        return floats(cv2.transform(picture * (1 - bend * change / 300 * picture), matrix))

    return effect


def grain(
    rng: Generator, shape: Shape, length: int, most: float, *, grey: bool, coarse: bool = False
) -> Effect:
    """Noise that may be blotchy, coloured or greater in the light, and may rise as night falls."""
    field = rng.standard_normal((2 * shape[0], 2 * shape[1], 3), np.float32)
    field = rgb(field[..., 0]) + (0 if grey else rng.choice([0, 0.4, 3])) * field[..., [1, 2, 0]]
    blotches = rng.choice([0, 0.5, 0.8, 1.3], p=[0.45, 0.25, 0.2, 0.1])
    field = softened(
        floats(field), rng.choice([blotches, rng.uniform(1, 3)]) if coarse else blotches
    )
    field *= (
        log_uniform(rng, 1.5 if coarse else 0.4, most) * (rng.random() < 0.93) / float(field.std())
    )
    shot, dusk = rng.random() < 0.25, length * rng.uniform(0.2, 0.95)
    night = rng.uniform(4, 16) / max(float(field.std()), 0.5) if rng.random() < 0.16 else 1
    times = sorted([dusk, dusk + length * log_uniform(rng, 0.01, 0.4)])
    gains = [1, night][:: rng.choice([-1, 1])]

    def effect(picture: Pixels, t: float) -> Pixels:
        top, left = rng.integers(shape)
        noise = field[top : top + shape[0], left : left + shape[1]]
        noise = noise * float(np.interp(t, times, gains) * rng.choice([-1, 1]))
        return floats(picture + (noise * np.sqrt(np.abs(picture) / 80 + 0.05) if shot else noise))

    return effect


def clock(rng: Generator, shape: Shape, length: int) -> Effect:
    """A burnt-in time, a counter or a reading that changes."""
    font, size = int(rng.choice([0, 1, 2, 3, 4])), log_uniform(rng, 0.3, 0.9)
    size *= 2 if font == 1 else 1
    line = rng.choice(
        [rng.uniform(10, 30), shape[0] - rng.uniform(3, 20), rng.uniform(10, shape[0])]
    )
    ink = flat(shape, [(255,) * 3, (235,) * 3, (255, 255, 40), (10,) * 3][rng.integers(5) % 4])
    black, boxed, outlined = flat(shape, 255 - ink[0, 0]), *(rng.random(2) < 0.25)
    rate, start = log_uniform(rng, 1, 30), rng.integers(86400)
    form = str(
        rng.choice(
            [
                "{h:02}:{m:02}:{s:02}",
                "{h:02}:{m:02}:{s:02}.{f:02}",
                "{m:02}{s:02}",
                "{h:02}:{m:02}:{s:02} {w}",
            ]
        )
    )
    form = str(rng.choice(["", "CAM 2  ", "2019-11-23 ", "07/04/2021 "])) + form
    thickness = int(rng.choice([1, 1, 2]))
    sample = form.format(h=0, m=0, s=0, f=0, w=WORDS[0])
    (width, height), _ = cv2.getTextSize(sample, font, size, thickness)
    origin = shape[1] - width - int(rng.uniform(0, max(shape[1] - width, 10))), int(line)

    def effect(picture: Pixels, t: float) -> Pixels:
        seconds, part = divmod(int(100 * (start + t / rate)), 100)
        word = WORDS[seconds // 17 % len(WORDS)]
        text = form.format(
            h=seconds // 3600 % 24, m=seconds // 60 % 60, s=seconds % 60, f=part, w=word
        )
        letters = np.zeros(shape, np.uint8)
        cv2.putText(letters, text, origin, font, size, (255,), thickness, cv2.LINE_AA)
        under = floats(cv2.dilate(letters, np.ones((3, 3))) * outlined)
        if boxed:
            corner = origin[0] + width + 2, origin[1] - height - 2
            cv2.rectangle(under, (origin[0] - 2, origin[1] + 3), corner, (255,), -1)
        picture = picture + rgb(under / 255) * (black - picture)
        return floats(picture + rgb(floats(letters) / 255) * (ink - picture))

    return effect


def jpeg(rng: Generator, frames: NDArray[np.uint8], coarse: bool) -> NDArray[np.uint8]:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*(12, 50) if coarse else (35, 95)))]
    codes = (cv2.imencode(".jpg", frame, quality)[1] for frame in frames)
    return np.array([cv2.imdecode(code, cv2.IMREAD_UNCHANGED) for code in codes])


def h264(rng: Generator, frames: NDArray[np.uint8], coarse: bool) -> NDArray[np.uint8]:
    crf = rng.integers(*(24, 42) if coarse else (15, 31))
    options = {"preset": "superfast", "crf": str(crf), "bf": "0", "threads": "1"}
    encoding = Encoding("mp4", "libx264", "yuv420p", options | {"g": str(rng.integers(10, 100))})
    clip = open_clip(frames)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scene.mp4")
        with VideoWriter(path, clip, clip.shape, clip.dtype, encoding) as writer:
            for frame, time in zip(frames, clip.times, strict=True):
                writer.write(frame, time)
        return np.array([each.image for each in open_clip(path).read(range(len(frames)))])
