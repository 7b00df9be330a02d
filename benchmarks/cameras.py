"""Separation with a camera that sways, pans or zooms."""

import tempfile
import warnings
from argparse import Namespace
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness import Benchmark, Row, race
from video import our_f_measure, with_means

import unmingle
from unmingle.jobs.truth import open_truth
from unmingle.media import open_clip
from unmingle.metrics import FOREGROUND, Score, score_masks
from unmingle.video import Frame

LONGEST = 240  # Frames of a sequence that are used, around the middle of its labelled ones.
VIEW = 0.7  # Share of the tripod's sides that the moving camera sees.
SCORED = 40  # Labelled frames, evenly spread.
SWAY = {"sway": 1.0, "pan": 0.15, "zoom": 0.15}  # How much each move sways.
TIMED = "davis_cows", "davis_car-roundabout", "davis_bmx-trees"


def camera_path(move: str, count: int, height: int, width: int) -> np.ndarray:
    """(count, 2, 3): from the tripod's picture to each view. Every move has a hand's tremor."""
    t, side = np.arange(count), min(height, width)
    swing = -np.cos(np.pi * t / min(count, 120))
    sway = SWAY[move]
    x = sway * side * (0.05 * np.sin(t / 17) + 0.017 * np.sin(t / 3.1))
    y = sway * side * (0.04 * np.sin(t / 23) + 0.012 * np.sin(t / 2.3))
    x += 0.13 * width * swing * (move == "pan")
    zooms = 1.13 * 1.45 ** (swing / 2 * (move == "zoom")) / (1 if move == "zoom" else 1.13)
    path = []
    for left, top, angle, zoom in zip(x, y, 1.1 * sway * np.sin(t / 9), zooms, strict=True):
        centre = np.array([width / 2 + left, height / 2 + top])
        path.append(cv2.getRotationMatrix2D(centre, angle, zoom))
        path[-1][:, 2] += VIEW * np.array([width, height]) / 2 - centre
    return np.array(path)


@dataclass(frozen=True)
class Tripod:
    """An excerpt of a sequence, and the labels, masks and backgrounds of its `scored` frames."""

    frames: np.ndarray
    scored: np.ndarray
    labels: np.ndarray
    masks: np.ndarray
    backgrounds: np.ndarray

    @classmethod
    def of(cls, folder: Path, cache: Path) -> "Tripod":
        path = cache / f"{folder.name}.npz"
        if not path.exists():
            np.savez(path, **cls._measure(folder))
        return cls(**np.load(path))

    @staticmethod
    def _measure(folder: Path) -> dict[str, Any]:
        clip, truth = open_clip(folder / "input.mp4"), open_truth(folder / "truth.npz")
        busy = [n for n in truth.frames if (truth.labels(n) == FOREGROUND).any()]
        start = busy[len(busy) // 2] - LONGEST // 2
        start = max(min(start, len(clip.times) - LONGEST), 0)
        frames = np.array([one.image for one in clip.read(range(start, start + LONGEST))])
        labelled = [n - start for n in truth.frames if 0 <= n - start < len(frames)]
        scored = labelled[:: -(-len(labelled) // SCORED)]
        with warnings.catch_warnings(action="ignore"):
            found = scored_frames(frames, scored)
        masks, backgrounds = [x.mask for x in found], [x.background for x in found]
        labels = [truth.labels(start + n) for n in scored]
        arrays = frames, scored, labels, masks, backgrounds
        return {field.name: x for field, x in zip(fields(Tripod), arrays, strict=True)}


def scored_frames(source: Any, scored: Iterable[int]) -> list[Frame]:
    """Only the windows that hold them are separated."""
    separation, wanted = unmingle.separate_video(source), set(scored)
    starts = sorted({n - n % separation.plan.window for n in wanted})
    parts = (separation.frames[start : start + separation.plan.window] for start in starts)
    return [frame for part in parts for frame in separation.part(part) if frame.index in wanted]


def viewed(images: np.ndarray, path: np.ndarray, interpolation: int) -> np.ndarray:
    size = round(VIEW * images.shape[2]), round(VIEW * images.shape[1])
    moves = zip(images, path, strict=True)
    return np.array([cv2.warpAffine(x, move, size, flags=interpolation) for x, move in moves])


def f_measure(masks: Any, labels: np.ndarray) -> float:
    return sum(map(score_masks, masks, labels), Score()).f_measure


def moved(tripod: Tripod, move: str) -> Row:
    path = camera_path(move, *tripod.frames.shape[:3])
    labels = viewed(tripod.labels, path[tripod.scored], cv2.INTER_NEAREST)
    masks = viewed(tripod.masks.view(np.uint8), path[tripod.scored], cv2.INTER_LINEAR) > 0
    backgrounds = viewed(tripod.backgrounds, path[tripod.scored], cv2.INTER_CUBIC)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = scored_frames(viewed(tripod.frames, path, cv2.INTER_CUBIC), tripod.scored)
    return {
        "Tripod": f_measure(masks, labels),
        "F": f_measure([frame.mask for frame in found], labels),
        "dB": cv2.PSNR(np.array([frame.background for frame in found]), backgrounds),
        "Warned": float(bool(caught)),
    }


def generated(options: Namespace) -> list[Row]:
    """Fixed cameras, moved: F beside the tripod's on the same view, and the background's PSNR."""
    folders, rows = sorted((options.data / "video").glob("[hl]*/*/"), key=lambda x: x.name), []
    with tempfile.TemporaryDirectory() as temporary:
        for folder in chosen(folders, options):
            tripod = Tripod.of(folder, options.cache or Path(temporary))
            moves = {move: moved(tripod, move) for move in options.moves}
            cells = {f"{move}: {name}": x for move in moves for name, x in moves[move].items()}
            rows.append({"Sequence": folder.name, **cells})
    return with_means(rows)


def handheld(options: Namespace) -> list[Row]:
    """F on the cameras that really move, and whether there was a warning."""
    rows = []
    for folder in chosen(sorted((options.data / "video/moving").iterdir()), options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            score = our_f_measure(folder, "refrpca-net", None)
        rows.append({"Sequence": folder.name, "F": score, "Warned": float(bool(caught))})
    return with_means(rows)


def speed(options: Namespace) -> list[Row]:
    """Frames a second at 854 × 480, from the file to the last mask."""
    paths = {name: options.data / "video/moving" / name / "input.mp4" for name in TIMED}

    def separate(path: Path) -> None:
        deque(unmingle.separate_video(path), 0)

    with warnings.catch_warnings(action="ignore"):
        seconds = race({name: partial(separate, x) for name, x in paths.items()}, options.repeats)
    return [
        {"Sequence": name, "Frames a second": len(open_clip(path).times) / seconds[name]}
        for name, path in paths.items()
    ]


def chosen(folders: list[Path], options: Namespace) -> list[Path]:
    return [one for one in folders if not options.sequences or one.name in options.sequences]


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"generated": generated, "handheld": handheld, "speed": speed})
    benchmark.parser.add_argument("--data", type=Path, required=True, help="the folder of data")
    benchmark.parser.add_argument("--sequences", nargs="+", help="default: all")
    benchmark.parser.add_argument("--moves", nargs="+", choices=SWAY, default=list(SWAY))
    benchmark.parser.add_argument("--cache", type=Path, help="a folder for the tripod's results")
    benchmark.run()
