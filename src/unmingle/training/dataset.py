"""Gather what a `MaskedRPCANet` is trained on: the user's recordings, and generated scenes."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.media import Image
from unmingle.media.image.photo import read_photo
from unmingle.media.threads import serial_media
from unmingle.progress import Progress
from unmingle.training.excerpts import Crops, Excerpts, open_excerpts
from unmingle.training.generated import SCENE_EXCERPTS, generate
from unmingle.training.recorded import Recording, take_excerpts
from unmingle.training.regrouping import Regrouped
from unmingle.training.scenes import Library
from unmingle.training.scenes.scene import GENRES, Genre
from unmingle.video.grid import Grid
from unmingle.video.levels import Levels, offset_of
from unmingle.video.methods import Method

EXCERPTS = 96  # From each recording,
MOST_EXCERPTS = 480  # and from all of them: 1 GB.
HELD_OUT = 16  # One excerpt in so many serves for validation.
SCENES_IN_TASK = 4


def gather_library(recordings: Sequence[Recording], cutouts: Path | None) -> Library:
    """A picture of each recording, and the PNG files in a folder of `cutouts`."""
    photographs = []
    for clip in (recording.clip for recording in recordings):
        grid = Grid.working(clip.shape)
        images = [grid.resample(each.image) for each in clip.sample(range(len(clip.times)), 3)]
        if len(images) > 1:
            picture = Levels.measure(images).of(images[len(images) // 2])
            pixels = (picture - offset_of(picture)).clip(0, 255).astype(np.uint8)
            photographs.append(np.broadcast_to(pixels, (*picture.shape[:2], 3)))
    paths = sorted(cutouts.glob("*.png")) if cutouts else []
    if cutouts and not paths:
        raise InputError(f"{cutouts}: is not a folder with PNG files")
    return Library(photographs, list(map(_read_cutout, paths)))


def _read_cutout(path: Path) -> Image:
    pixels = read_photo(path).pixels
    if pixels.shape[2:] != (4,) or pixels.dtype != np.uint8:
        raise InputError(f"{path}: a cut-out must be 8-bit colour with transparency")
    return pixels


def prepare(
    path: Path,
    recordings: Sequence[Recording],
    library: Library,
    scenes: int,
    teacher: Method,
    seed: int,
    workers: Executor,
    progress: Progress,
) -> Excerpts:
    """Write the excerpts to `path`. The `teacher` labels the recordings' own objects."""
    count = max(1, min(EXCERPTS, MOST_EXCERPTS // len(recordings)))
    real, total = count * len(recordings), len(recordings) + scenes
    excerpts = open_excerpts(path, real + scenes * SCENE_EXCERPTS)
    groups = [range(scenes)[n : n + SCENES_IN_TASK] for n in range(0, scenes, SCENES_IN_TASK)]
    tasks = [workers.submit(generate_scenes, path, real, group, library, seed) for group in groups]
    with ThreadPoolExecutor(default_threads()) as pool:
        for n, recording in enumerate(recordings):
            progress("Preparing", n, total)
            rng, out = np.random.default_rng([seed, 0, n]), excerpts[n * count : (n + 1) * count]
            take_excerpts(rng, recording, teacher, library, out, pool)
    if not excerpts["size"][:real].any():
        raise InputError(f"{recordings[0].clip.name}: has too few consecutive frames of one view")
    for group, task in zip(groups, tasks, strict=True):
        progress("Preparing", len(recordings) + group.start, total)
        task.result()
    return excerpts


def generate_scenes(
    path: Path,
    first: int,
    numbers: range,
    library: Library,
    seed: int,
    genres: Mapping[str, Genre] = GENRES,
) -> None:
    """Write the scenes with these numbers to their places, which begin at `first`."""
    excerpts = open_excerpts(path)[first:]
    with serial_media(), warnings.catch_warnings(action="ignore"):
        for n in numbers:
            out = excerpts[n * SCENE_EXCERPTS : (n + 1) * SCENE_EXCERPTS]
            generate(np.random.default_rng([seed, 1, n]), library, out, genres)


def divide(excerpts: Excerpts, side: int, seed: int, device: str) -> tuple[Regrouped, Crops]:
    """Crops for training and for validation."""
    places = np.flatnonzero(excerpts["size"].any(axis=1))
    held = places[HELD_OUT - 1 :: HELD_OUT]
    training = Crops(excerpts, np.setdiff1d(places, held), side, 2 * seed, device)
    return Regrouped(training), training.of(held if len(held) else places, 2 * seed + 1)
