"""Quality, speed and memory of video separation, beside OpenCV's MOG2 and KNN."""

import json
import tempfile
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
from harness import Benchmark, Row, race, run_python

import unmingle
from unmingle.jobs.truth import open_truth
from unmingle.media import Picture, open_clip
from unmingle.metrics import Score, score_masks
from unmingle.video.methods import METHODS

PEERS = {"MOG2": cv2.createBackgroundSubtractorMOG2, "KNN": cv2.createBackgroundSubtractorKNN}
HIGHWAY = "labelled/cdnet_highway/input.mp4"
SHORT = "labelled/sbi_IBMtest2/input.mp4"
SPIDER = "unscored/tracktor_spider_1080p/input.mp4"
MOUSE = "unscored/tracktor_mouse/input.mp4"


def ours(
    path: Path, method: str, weights: Path | None = None, frames: range | None = None
) -> Iterator[np.ndarray | None]:
    """A method; or "live", the default's live form, waiting for its fits.

    Outside `frames` there may be None for a mask. Those within are the same as in a whole run.
    """
    if method == "live":
        images = (picture.image for picture in decoded(path))
        return map(unmingle.LiveSeparator(wait=True), images)
    separation = unmingle.separate_video(path, method=method, weights=weights)
    frames = frames or separation.frames
    return chain([None] * frames.start, (frame.mask for frame in separation.part(frames)))


def peer(name: str, path: Path) -> Iterator[np.ndarray]:
    """OpenCV's own loop with default settings: 255 is foreground, 127 shadow."""
    capture, subtractor = cv2.VideoCapture(str(path)), PEERS[name]()
    while (frame := capture.read()[1]) is not None:
        yield subtractor.apply(frame)


def decoded(path: Path) -> Iterator[Picture]:
    clip = open_clip(path)
    return clip.read(range(len(clip.times)))


def cleaned(mask: np.ndarray) -> np.ndarray:
    """The usual clean-up: a 3 × 3 median, a 7 × 7 closing and a 7 × 7 median."""
    mask = cv2.medianBlur((mask == 255).view(np.uint8), 3)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    return cv2.medianBlur(closed, 7) > 0


def f_measures(
    folder: Path, masks: Iterable[np.ndarray], *finishes: Callable[[np.ndarray], np.ndarray]
) -> list[float]:
    """F over a sequence's labelled frames, for each way of finishing its masks."""
    truth = open_truth(folder / "truth.npz")
    labelled, scores = set(truth.frames), [Score(0, 0, 0)] * len(finishes)
    for index, mask in enumerate(masks):
        if index in labelled:
            scores = [
                score + score_masks(finish(mask), truth.labels(index))
                for score, finish in zip(scores, finishes, strict=True)
            ]
    return [score.f_measure for score in scores]


def our_f_measure(folder: Path, method: str, weights: Path | None) -> float:
    labelled = open_truth(folder / "truth.npz").frames
    masks = ours(folder / "input.mp4", method, weights, range(min(labelled), max(labelled) + 1))
    return f_measures(folder, masks, np.asarray)[0]


def quality(options: Namespace) -> list[Row]:
    """F-measure on the labelled sequences."""
    rows = []
    for folder in sequences(options):
        path, row = folder / "input.mp4", {"Sequence": folder.name}
        for method in options.methods:
            row[method] = our_f_measure(folder, method, options.weights)
        for name in options.peers:
            row[name], row[f"{name} cleaned"] = f_measures(
                folder, peer(name, path), lambda mask: mask == 255, cleaned
            )
        rows.append(row)
    return with_means(rows)


def adapt(options: Namespace) -> list[Row]:
    """F of refrpca-net, before and after `unmingle train` on a sequence's unlabelled frames."""
    rows = []
    for folder in sequences(options):
        path = folder / "input.mp4"
        with tempfile.TemporaryDirectory() as out:
            seconds, _ = run_python("-m", "unmingle", "train", path, "-o", out)
            before, after = (
                our_f_measure(folder, "refrpca-net", weights)
                for weights in (None, Path(out, "weights.safetensors"))
            )
        rows.append(
            {"Sequence": folder.name, "Shipped": before, "Trained": after, "Seconds": seconds}
        )
    return with_means(rows)


def sequences(options: Namespace) -> list[Path]:
    folders = sorted((options.data / "video" / options.set).iterdir())
    return [one for one in folders if not options.sequences or one.name in options.sequences]


def with_means(rows: list[Row]) -> list[Row]:
    means = {column: mean(row[column] for row in rows) for column in list(rows[0])[1:]}
    return [*rows, {"Sequence": "Mean", **means}]


def speed(options: Namespace) -> list[Row]:
    """Frames a second from the file to the last mask, fitting included."""
    streams = {method: partial(ours, method=method) for method in options.methods}
    streams |= {name: partial(peer, name) for name in options.peers} | {"Decoding alone": decoded}

    def entrants(path: Path) -> dict[str, Callable[[], object]]:
        return {name: lambda s=stream: deque(s(path), 0) for name, stream in streams.items()}

    race(entrants(options.data / "video" / SHORT), 1)  # Compiles, and loads the libraries.
    rows = []
    for name in options.clips:
        path = options.data / "video" / name
        seconds, count = race(entrants(path), options.repeats), len(open_clip(path).times)
        rows.append({"Clip": path.parent.name} | {key: count / s for key, s in seconds.items()})
    return rows


def command(options: Namespace) -> list[Row]:
    """`unmingle video` with every output, each run in a new process."""
    data = options.data / "video"
    thousand = open_clip(data / MOUSE).times[1000]
    runs = {
        "90 frames, compiling first": [data / SHORT],
        "90 frames, compiled": [data / SHORT],
        "tracktor_mouse, 1,000 frames": [data / MOUSE, "--end", thousand],
        "tracktor_mouse, 10,000 frames": [data / MOUSE],
        "tracktor_spider_1080p": [data / SPIDER],
        "The same, masks only": [data / SPIDER, "--outputs", "mask"],
    }
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        for name, arguments in runs.items():
            seconds, megabytes = run_python(
                *("-m", "unmingle", "video", *arguments, "-o", out, "--force"),
                NUMBA_CACHE_DIR=scratch,
            )
            timings = json.loads((out / "run.json").read_text(encoding="utf-8"))["timings"]
            parts = ", ".join(f"{task} {s:.0f}" for task, s in timings.items() if s >= 1)
            rows.append({"Run": name, "Seconds": seconds, "Peak MB": megabytes, "Tasks, s": parts})
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(
        __doc__, {"quality": quality, "speed": speed, "command": command, "adapt": adapt}
    )
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/labelled and video/unscored")
    option("--methods", nargs="*", default=[*METHODS, "live"])
    option("--set", default="labelled", help="the folder of sequences under DATA/video")
    option("--sequences", nargs="*", help="to score; by default all")
    option("--weights", type=Path, help="for the one network in --methods")
    option("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    option("--clips", nargs="+", default=[HIGHWAY, SPIDER], help="to time, under DATA/video")
    benchmark.run()
