"""Copy-paste augmentation: label footage by pasting moving figures and their shadows over it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from unmingle.metrics import FOREGROUND
from unmingle.synthetic.figures import Part, random_figure
from unmingle.synthetic.textures import colour, fractal_noise, log_uniform, value_noise
from unmingle.training.excerpts import Excerpt
from unmingle.video.background.model import NOISE_FLOORS
from unmingle.video.filters import blur
from unmingle.video.grid import Floats

CROP_SIDE = 80  # Pixels along the square crops that a network is trained on.
GREY_SHARE = 0.25  # Share of the examples whose colour is taken away.
SIZES = (7, 220)  # The least and greatest height of a figure, in pixels.
TINY_SHARE = 0.1  # Share of the figures that are smaller still, as insects and particles are.
CAMOUFLAGE_SHARE = 0.15  # Share of the paints that are close to the background's colour.
MIN_ALPHA = 0.5  # Share of a pixel that a figure must cover for it to be foreground.
PAINTS = 5  # Colours in one figure.
SHADOW_KINDS = {"none": 0.15, "ground": 0.3, "under": 0.2, "wall": 0.2, "mirror": 0.15}

Point = NDArray[np.float64]


class CopyPasteDataset:
    """Augmented crops of the excerpts. An example depends only on the seed and its number."""

    def __init__(self, excerpts: Sequence[Excerpt], seed: int) -> None:
        self._excerpts, self._seed, self._paste = excerpts, seed, CopyPaste(CROP_SIDE)

    def __len__(self) -> int:
        return 2**16

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, ...]:
        examples = [self._example(np.random.default_rng([self._seed, n])) for n in numbers]
        return tuple(
            torch.from_numpy(np.array([getattr(example, name) for example in examples]))
            for name in ("residual", "background", "noise", "labels")
        )

    def _example(self, rng: Generator) -> Excerpt:
        excerpt = self._excerpts[int(rng.integers(len(self._excerpts)))]
        excerpt = excerpt.crop(rng, CROP_SIDE, CROP_SIDE, np.float32)
        if rng.random() < GREY_SHARE:
            noise = excerpt.noise.copy()
            noise[..., 1] = noise[..., 1].min()
            excerpt = replace(excerpt, noise=noise, grey=True)
        return self._paste(excerpt, rng)


class CopyPaste:
    def __init__(self, side: int) -> None:
        rng = np.random.default_rng(0)
        shape = 2 * side, 2 * side
        self._side = side
        self._textures = [
            fractal_noise(rng, shape, log_uniform(rng, 2, 30), log_uniform(rng, 1, 4))
            for _ in range(32)
        ]
        self._shadings = [value_noise(rng, shape, log_uniform(rng, 15, 80)) for _ in range(16)]

    def __call__(self, excerpt: Excerpt, rng: Generator) -> Excerpt:
        """Paste up to three figures into a square float32 excerpt, and label them."""
        frames = self._perturb_background(excerpt, rng)
        background, noise, labels = excerpt.background, excerpt.noise, excerpt.labels.copy()
        for _ in range(rng.choice(4, p=[0.1, 0.5, 0.25, 0.15])):
            figure, size = random_figure(rng), log_uniform(rng, *SIZES)
            size = rng.uniform(2, SIZES[0]) if rng.random() < TINY_SHARE else size
            layers, foot, speed = self._render(figure, size, excerpt, rng)
            alpha = layers[..., 3]
            frames = _add_shadow(frames, layers, size, foot, speed, rng)
            frames = _add_halo(frames, layers, size, rng)
            # The figure has the sensor's noise too, but not the movement of what it hides.
            grain = rng.uniform(0, 0.6) * excerpt.residual.clip(-4, 4) * rng.choice([-1, 1])
            frames += alpha[..., None] * (grain.astype(np.float32)[::-1] - frames) + layers[..., :3]
            labels[alpha > MIN_ALPHA] = FOREGROUND
            if rng.random() < 0.2:
                background, noise = _add_ghost(background, noise, layers[0], size, rng)
        if rng.random() < 0.3:  # At dusk, objects are faint, but a codec's noise is not.
            dusk = np.float32(rng.uniform(0.25, 0.7))
            frames = dusk * frames + (1 - dusk) * excerpt.residual.clip(-4, 4)
            background = dusk * background
            noise = np.maximum(dusk * noise, NOISE_FLOORS, dtype=np.float32)
        if rng.random() < 0.5:
            frames = _compressed(frames, int(rng.integers(40, 95)))
        if excerpt.grey:
            frames, background = (
                x.mean(axis=-1, keepdims=True).repeat(3, axis=-1) for x in (frames, background)
            )
        return replace(
            excerpt, residual=frames - background, background=background, noise=noise, labels=labels
        )

    def _random_crop(self, patterns: list[Floats], rng: Generator) -> Floats:
        top, left = rng.integers(self._side, size=2)
        pattern = patterns[rng.integers(len(patterns))]
        crop = pattern[top : top + self._side, left : left + self._side]
        return crop.T if rng.random() < 0.5 else crop

    def _perturb_background(self, excerpt: Excerpt, rng: Generator) -> Floats:
        """Return the frames, sometimes with stronger background motion or changed lighting."""
        residual = excerpt.residual
        if rng.random() < 0.3 and not excerpt.labels.any():
            residual = residual * log_uniform(rng, 1, 2.5)
        frames = excerpt.background + residual
        if rng.random() < 0.3:
            patches = np.tanh(log_uniform(rng, 0.5, 3) * self._random_crop(self._shadings, rng))
            change = (patches + rng.uniform(-1, 0.5)) * log_uniform(rng, 0.03, 0.22)
            frames *= np.exp(change[..., None] * rng.normal(1, 0.1, 3)).astype(np.float32)
        return frames

    def _render(
        self, figure: list[Part], size: float, excerpt: Excerpt, rng: Generator
    ) -> tuple[Floats, Floats, Point]:
        """Return the figure's premultiplied RGBA in each frame, its position and its velocity."""
        side, count = self._side, len(excerpt.labels)
        foot = rng.uniform(0, side, 2) + np.array([0, size * rng.uniform(0, 0.7)])
        lean = rng.normal(0, 0.08) if rng.random() < 0.8 else rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(lean), np.sin(lean)], [-np.sin(lean), np.cos(lean)]])
        turn[0] *= rng.choice([-1, 1])
        behind, dull = excerpt.background[0, ::8, ::8].mean(axis=(0, 1)), rng.uniform(0.3, 1.5)
        paints = [
            behind * rng.normal(1, 0.15) + rng.normal(0, 4, 3)
            if rng.random() < CAMOUFLAGE_SHARE
            else colour(rng) * min(dull, 1) + behind * max(1 - dull, 0)
            for _ in range(PAINTS)
        ]
        sprite = np.zeros((side, side, 4), np.uint8)
        for part in figure:
            points = (16 * (size * part.outline @ turn + foot)).astype(np.int32)
            paint = [*paints[part.paint].clip(0, 255).tolist(), 255]
            cv2.fillPoly(sprite, [points], paint, cv2.LINE_8, 4)
        layer = sprite.astype(np.float32)
        shading = log_uniform(rng, 0.03, 0.5) * self._random_crop(self._textures, rng)
        shading += log_uniform(rng, 0.02, 0.25) * self._random_crop(self._shadings, rng)
        layer *= cv2.merge([*[np.exp(shading)] * 3, np.full_like(shading, 1 / 255)])
        speed = rng.normal(size=2) * (1, 0.5) * log_uniform(rng, 0.2, 30) * (rng.random() < 0.9)
        sharp = rng.random() < 0.85
        focus = log_uniform(rng, 0.5, 1.2) if sharp else 0.5 + size * rng.uniform(0, 0.025)
        smear = np.hypot(focus, rng.uniform(0, 0.2) * speed.clip(-8, 8))
        layer = np.asarray(cv2.GaussianBlur(layer, (0, 0), smear[0], sigmaY=smear[1]), np.float32)
        layers = []
        for t in range(count):  # Real things are not rigid, and their shading changes as they turn.
            bend = np.eye(2) + t * rng.normal(0, 0.05, (2, 2))
            move = np.column_stack([bend, t * speed + foot - bend @ foot])
            layers.append(moved := _warp(layer, move, cv2.BORDER_REPLICATE))
            flicker = log_uniform(rng, 0.01, 0.15) * self._random_crop(self._textures, rng)
            moved[..., :3] *= 1 + flicker[..., None]
        return np.array(layers), foot.astype(np.float32), speed


def _add_shadow(
    frames: Floats, layers: Floats, size: float, foot: Floats, speed: Point, rng: Generator
) -> Floats:
    """Add the figure's shadow on the ground or on a wall, or its reflection, or nothing."""
    kind = rng.choice(list(SHADOW_KINDS), p=list(SHADOW_KINDS.values()))
    if kind == "none" or size < SIZES[0]:
        return frames
    shear, squash, offset = 0.0, 1.0, size * rng.normal(0, (0.3, 0.1))
    depth, softness = rng.uniform(0.08, 0.5), 0.6 + size * log_uniform(rng, 0.01, 0.08)
    if kind == "ground":
        shear, offset = rng.normal(0, 0.6), np.zeros(2)
        squash = rng.choice([-1, 1]) * rng.uniform(0.15, 0.5)
    elif kind == "under":
        squash, offset = 0.45, size * rng.normal((0, 0.1), (0.12, 0.04))
    elif kind == "mirror":
        squash, offset = -rng.uniform(0.4, 1), np.zeros(2)
    if kind in ("ground", "under") and rng.random() < 0.5:  # In sunlight.
        depth, softness = rng.uniform(0.35, 0.85), rng.uniform(0.7, 2)
    loss = (depth * rng.normal(1, 0.06, 3)).astype(np.float32)
    for t, layer in enumerate(layers):
        ground = foot[1] + t * speed[1]
        cast = np.array([[1, shear, -shear * ground], [0, squash, (1 - squash) * ground]])
        cast[:, 2] += offset
        source = layer if kind == "mirror" else layer[..., 3].copy()
        projected = _warp(source, cast, cv2.BORDER_CONSTANT)
        for _ in range(2):
            projected = blur(projected, int(2 * softness) | 1)
        if kind == "mirror":
            frames[t] += depth * (0.5 * projected[..., :3] - projected[..., 3:] * frames[t])
        else:
            frames[t] *= 1 - projected[..., None] * loss
    return frames


def _add_halo(frames: Floats, layers: Floats, size: float, rng: Generator) -> Floats:
    """Add ambient occlusion around the figure, and the glow or ringing of a lens or a codec."""
    wide, narrow = int(size * rng.uniform(0.1, 0.8)) | 1, 2 * int(rng.integers(1, 5)) + 1
    dimness, glow = float(rng.uniform(-0.1, 0.45)), float(rng.uniform(-0.3, 0.5))
    for frame, layer in zip(frames, layers, strict=True):
        near = blur(layer[..., :3] - layer[..., 3:] * frame, narrow)
        frame *= 1 - dimness * blur(layer[..., 3].copy(), wide)[..., None]
        frame += glow * near
    return frames


def _add_ghost(
    background: Floats, noise: Floats, layer: Floats, size: float, rng: Generator
) -> tuple[Floats, Floats]:
    """Leave a ghost in the background and its noise estimate, as a slow object does."""
    shift = np.column_stack([np.eye(2), rng.normal(0, 0.1 * size, 2)])
    side = int(size * rng.uniform(0.1, 0.5)) + 3
    trace = blur(_warp(layer, shift, cv2.BORDER_REPLICATE), side)
    tinge = (trace[..., :3] - trace[..., 3:] * background) * np.float32(rng.uniform(0.05, 0.5))
    spread = np.abs(tinge[0].mean(axis=-1, keepdims=True)) * np.array([1, 0.15], np.float32)
    return background + tinge, np.hypot(noise, np.float32(rng.uniform(0, 1)) * spread)


def _compressed(frames: Floats, quality: int) -> Floats:
    """Add JPEG artefacts, so that their absence does not give the pasted figures away."""
    strip = frames.reshape(-1, *frames.shape[2:]).clip(0, 255).astype(np.uint8)
    _, code = cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, quality])
    damage = np.subtract(np.asarray(cv2.imdecode(code, cv2.IMREAD_COLOR)), strip, dtype=np.float32)
    return np.asarray(frames + damage.reshape(frames.shape), np.float32)


def _warp(image: Floats, affine: Floats, border: int) -> Floats:
    return np.asarray(cv2.warpAffine(image, affine, image.shape[1::-1], borderMode=border))
