"""Excerpts of real recordings, with things pasted over them so that some labels are exact."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.errors import InputError
from unmingle.media import Clip, Picture
from unmingle.media.clip import spread
from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.training.excerpts import FRAMES, HEIGHT, WIDTH, Excerpts, put_excerpt
from unmingle.training.scenes import Library
from unmingle.training.scenes.actors import SHADOW, Cast, Labels
from unmingle.training.scenes.scene import ANIMALS, CAST_SHADOWS, CLOSE, CROWD, PASSERS
from unmingle.training.scenes.textures import floats, softened
from unmingle.video.background.model import BLOCK
from unmingle.video.camera.homography import warp
from unmingle.video.filters import brightness, dilate
from unmingle.video.footage import Footage
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import offset_of
from unmingle.video.masks.segmenter import MaskConfig
from unmingle.video.methods import Method
from unmingle.video.methods.network.features import Features
from unmingle.video.pipeline import Separation, Split
from unmingle.video.records import Logits

NEAR = 64  # Frames between excerpts that are cheaper to decode than to seek across.
SURE = 1.5  # The logit beyond which a network's own output is taken as a label.
TROUPES = PASSERS, PASSERS, CROWD, CLOSE, ANIMALS
CROSSING = 60  # The length of the clip for which the pasted things' speeds are drawn.
SOFTNESS = 0.6  # Pixels of blur on what is pasted, which would otherwise be sharper than any lens.


@dataclass(frozen=True)
class Recording:
    clip: Clip
    labelled: Collection[int] = ()
    labels: Callable[[int], Labels] | None = None
    """Of one of the `labelled` frames."""

    def middles(self, count: int) -> list[int]:
        frames = range(len(self.clip.times))
        if stray := [index for index in self.labelled if index not in frames]:
            raise InputError(f"{self.clip.name}: has no frame {stray[0]}, which is labelled")
        chosen = sorted(self.labelled) or frames
        return [chosen[place] for place in spread(range(len(chosen)), count)]

    def label(self, index: int, split: Split, t: int, mask: Mask) -> Labels:
        """The user's labels if there are any; else what is beyond doubt."""
        grid, sparse = Grid(*mask.shape), split.estimate.sparse
        if self.labels and index in self.labelled:
            given = self.labels(index)
            if given.shape != self.clip.shape[:2]:
                raise InputError(
                    f"{self.clip.name}: has frames of {self.clip.shape[:2]},"
                    f" but labels of {given.shape}"
                )
            return warp(
                split.window.grid.pick(given),
                split.window.transforms[t],
                grid,
                back=True,
                interpolation=cv2.INTER_NEAREST,
            )
        if self.labels:
            return np.full(mask.shape, UNSCORED, np.uint8)
        if isinstance(sparse, Logits):
            sure = [sparse.objects[t] > SURE, sparse.objects[t] > -SURE, sparse.shadow(t) > 0]
            return np.select(sure, [FOREGROUND, UNSCORED, SHADOW], BACKGROUND).astype(np.uint8)
        if sparse.votes is not None:
            sure = [sparse.votes[t] > SURE, sparse.votes[t] > -SURE]
            return np.select(sure, [FOREGROUND, UNSCORED], BACKGROUND).astype(np.uint8)
        # The masks of `lowrank` take in shadows and miss camouflage: they only say where not.
        near = dilate(mask, 2 * round(4 * grid.size) + 3)
        return np.where(near, UNSCORED, BACKGROUND).astype(np.uint8)


def take_excerpts(
    rng: Generator,
    recording: Recording,
    method: Method,
    library: Library,
    out: Excerpts,
    pool: Executor,
) -> None:
    """Fill as much of `out` as the recording can. `method` labels the real things in it."""
    clip = recording.clip
    footage = Footage(clip, range(len(clip.times)), Grid.working(clip.shape))
    separation, background = Separation(footage, method, MaskConfig()), None
    for place, pictures in enumerate(_pictures_around(footage, recording.middles(len(out)))):
        share = max(separation.shares(pictures, pool), key=lambda share: share.weights.min())
        if not share.weights.all():  # There is a cut among them.
            continue
        split = separation.split(list(map(footage.prepare, pictures)), share)
        window, estimate = split.window, split.estimate
        if background is not estimate.background:
            background, features = estimate.background, Features(estimate.background)
        masks = (separation.segmenter.aligned_mask(window, estimate, t) for t in range(FRAMES))
        labels = [
            recording.label(picture.index, split, t, mask)
            for t, (picture, mask) in enumerate(zip(pictures, masks, strict=False))
        ]
        there_and_back = np.pad(np.arange(len(pictures)), (0, FRAMES - len(pictures)), "reflect")
        frames, coefficients = window.images[there_and_back], estimate.coefficients[there_and_back]
        noise, levels = features.noise(frames, coefficients), estimate.background.model.levels

        box = _span(rng, features.whole[0].stop, HEIGHT), _span(rng, features.whole[1].stop, WIDTH)
        frames, marks = frames.astype(np.float32), np.array(labels)[there_and_back][:, *box]
        frames[:, *box] = levels.values(
            _pasted(rng, levels.of(frames[:, *box]), marks, noise, library)
        )
        put_excerpt(out, place, features(frames, coefficients, noise, box), marks)


def _span(rng: Generator, length: int, wanted: int) -> slice:
    start = BLOCK * int(rng.integers(max(length - wanted, 0) // BLOCK + 1))
    return slice(start, min(start + wanted, length))


def _pasted(
    rng: Generator, frames: Floats, labels: Labels, noise: Floats, library: Library
) -> Floats:
    """Frames in levels with things pasted over them, which are added to the `labels` in place."""
    colour = floats(np.broadcast_to(frames, (*frames.shape[:3], 3)))
    offset = offset_of(colour[0])
    colour = colour - offset
    cast = Cast(
        rng, TROUPES[rng.integers(len(TROUPES))], colour[0], CROSSING, library, CAST_SHADOWS
    )
    start = int(rng.integers(CROSSING))
    for t, frame in enumerate(colour):
        painted, marks = cast(frame, start + t, None)
        covered = marks == FOREGROUND
        frame += softened(painted - frame, SOFTNESS)
        frame[covered] += noise[t] * rng.standard_normal((np.count_nonzero(covered), 1))
        np.copyto(labels[t], marks, where=covered | (labels[t] == BACKGROUND))
    return offset + (colour if frames.shape[3] == 3 else brightness(colour)[..., None])


def _pictures_around(footage: Footage, middles: list[int]) -> Iterator[list[Picture]]:
    """The `FRAMES` frames around each of these, or all of a shorter clip, unless one is lost."""
    count = min(FRAMES, len(footage.frames))
    reader, held = footage.read(footage.frames), deque[Picture](maxlen=count)
    for middle in middles:
        start = min(max(middle - count // 2, 0), len(footage.frames) - count)
        if start > (held[-1].index if held else 0) + NEAR:
            reader = footage.read(footage.frames[start:])
        while not held or held[-1].index < start + count - 1:
            if (picture := next(reader, None)) is None:
                return
            held.append(picture)
        if [picture.index for picture in held] == list(range(start, start + count)):
            yield list(held)
