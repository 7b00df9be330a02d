"""Gather what a `FootageNet` is trained on: the user's recordings, and generated scenes."""

import tempfile
import warnings
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unmingle.errors import InputError
from unmingle.media import Clip, open_clip
from unmingle.media.clip import spread
from unmingle.media.video.writers import open_video_writer
from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.nn import FootageNet
from unmingle.progress import Progress
from unmingle.synthetic.dynamic import dynamic_background
from unmingle.training.copy_paste import CopyPasteDataset
from unmingle.training.excerpts import Excerpt, Labels, take_excerpts
from unmingle.video.camera.registration import warp
from unmingle.video.filters import dilate
from unmingle.video.grid import Grid, Mask
from unmingle.video.methods import MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.methods.network import NetworkMethod
from unmingle.video.pipeline import Split

EXCERPTS = 96  # From each recording,
MOST_EXCERPTS = 480  # and from all of them: 600 MB.
SCENE_SHAPE, SCENE_FRAMES, SCENE_EXCERPTS = (112, 144), 36, 6
SURE = 1.5  # The logit beyond which a network's own output is taken as a label.
HELD_OUT = 16  # One excerpt in so many serves for validation.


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
        grid, logits = Grid(*mask.shape), split.estimate.logits
        if self.labels and index in self.labelled:
            given = self.labels(index)
            if given.shape != self.clip.shape[:2]:
                raise InputError(
                    f"{self.clip.name}: has frames of {self.clip.shape[:2]},"
                    f" but labels of {given.shape}"
                )
            return warp(grid.pick(given), split.window.transforms[t], back=True, nearest=True)
        if self.labels:
            return np.full(mask.shape, UNSCORED, np.uint8)
        if logits is not None:
            sure = [logits[t] > SURE, logits[t] < -SURE]
            return np.select(sure, [FOREGROUND, BACKGROUND], UNSCORED).astype(np.uint8)
        # The default method's masks take in shadows and miss camouflage: they only say where not.
        near = dilate(mask, 2 * round(4 * grid.size) + 3)
        return np.where(near, UNSCORED, BACKGROUND).astype(np.uint8)


def prepare(
    recordings: Sequence[Recording],
    scenes: int,
    teacher: FootageNet | None,
    seed: int,
    pool: Executor,
    progress: Progress,
) -> tuple[CopyPasteDataset, CopyPasteDataset]:
    """Examples for training and for validation. A `teacher` labels the footage's own objects."""
    rng, total = np.random.default_rng(seed), len(recordings) + scenes
    method = NetworkMethod(teacher, MethodOptions()) if teacher else LowRank(MethodOptions())
    count = max(1, min(EXCERPTS, MOST_EXCERPTS // len(recordings)))
    real: list[Excerpt] = []
    for done, recording in enumerate(recordings):
        progress("Preparing", done, total)
        middles = recording.middles(count)
        real += take_excerpts(recording.clip, middles, method, recording.label, pool, rng)
    generated: list[Excerpt] = []
    for number in range(scenes):
        progress("Preparing", len(recordings) + number, total)
        generated += _generate(np.random.default_rng([seed, number]), pool)
    if not real:
        raise InputError(f"{recordings[0].clip.name}: has no two readable frames of one view")

    excerpts = real + generated
    kept = [excerpt for number, excerpt in enumerate(excerpts, 1) if number % HELD_OUT]
    held = excerpts[HELD_OUT - 1 :: HELD_OUT] or excerpts
    return CopyPasteDataset(kept, 2 * seed), CopyPasteDataset(held, 2 * seed + 1)


def _generate(rng: np.random.Generator, pool: Executor) -> list[Excerpt]:
    """From one empty scene, compressed and fitted as footage is."""

    def empty(index: int, split: Split, t: int, mask: Mask) -> Labels:
        return np.full(mask.shape, BACKGROUND, np.uint8)

    frames = dynamic_background(rng, SCENE_SHAPE, SCENE_FRAMES)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        with open_video_writer(film := Path(folder, "scene.mp4"), open_clip(frames)) as writer:
            for index, frame in enumerate(frames):
                writer.write(frame, index / 25)
        middles = spread(range(SCENE_FRAMES), SCENE_EXCERPTS)
        method = LowRank(MethodOptions())
        return list(take_excerpts(open_clip(film), middles, method, empty, pool, rng))
