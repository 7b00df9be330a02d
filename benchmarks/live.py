"""The live form: its accuracy, the time that each frame takes, and the command on a pipe."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from harness import Benchmark, Row
from video import MOUSE, decoded, f_measures, sequences, with_means

import unmingle

SIZE, RATE = (640, 480), 30
# A calm scene, walking people, a tree that sways all over the picture, and a shaking camera.
CLIPS = [
    MOUSE,
    "tracks/pets09_S2L1/input.mp4",
    "hard/cdnet_fall/input.mp4",
    "labelled/cdnet_traffic/input.mp4",
]
FORMS = {"default": False, "wait": True}


def images(path: Path) -> Iterator[np.ndarray]:
    return (picture.image for picture in decoded(path))


def quality(options: Namespace) -> list[Row]:
    """F-measure, with the frames given as fast as they are taken."""
    rows = []
    for folder in sequences(options):
        row = {"Sequence": folder.name}
        for form in options.forms:
            with unmingle.LiveSeparator(wait=FORMS[form]) as separator:
                masks = map(separator, images(folder / "input.mp4"))
                row[form] = f_measures(folder, masks, np.asarray)[0]
        rows.append(row)
    return with_means(rows)


def timed(path: Path, count: int, settings: dict[str, object]) -> Row:
    """The frames come at the camera's rate, or at once if the separator is behind."""
    frames = [cv2.resize(image, SIZE) for image in islice(images(path), count)]
    seconds, delays = [], []
    with unmingle.LiveSeparator(**settings) as separator:
        began = time.perf_counter()
        separator(frames[0])
        start = time.perf_counter()
        for index, frame in enumerate(frames[1:]):
            due = start + index / RATE
            time.sleep(max(due - time.perf_counter(), 0))
            called = time.perf_counter()
            separator(frame)
            seconds.append(time.perf_counter() - called)
            delays.append(time.perf_counter() - due)
    return {
        "First, ms": 1000 * (start - began),
        "Mean, ms": 1000 * float(np.mean(seconds)),
        "Slowest, ms": 1000 * max(seconds),
        "Furthest behind, ms": 1000 * max(delays),
        "Frames a second": 1 / float(np.mean(seconds)),
    }


def latency(options: Namespace) -> list[Row]:
    """The time of each call at 640 × 480 and 30 frames a second, each clip in a new process."""
    rows = []
    for name in options.clips:
        path = options.data / "video" / name
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            row = process.submit(timed, path, options.frames, options.settings).result()
        rows.append({"Clip": path.parent.name, **row})
    return rows


def pipe(options: Namespace) -> list[Row]:
    """`unmingle video -` with its default outputs, fed H.264 at 640 × 480 as fast as it reads."""
    rows = []
    for name in options.clips:
        path = options.data / "video" / name
        with tempfile.TemporaryDirectory() as scratch:
            stream, out = Path(scratch, "camera.nut"), Path(scratch, "out")
            camera = ["-r", RATE, "-i", path, "-frames:v", options.frames, "-s", "640x480", "-an"]
            encoding = ["-c:v", "libx264", "-preset", "veryfast", "-crf", 18, stream]
            subprocess.run(["ffmpeg", "-v", "error", *map(str, camera + encoding)], check=True)
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            with stream.open("rb") as source:
                command = [sys.executable, "-m", "unmingle", "video", "-", "-o", out]
                subprocess.run(command, stdin=source, stdout=subprocess.DEVNULL, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            record = json.loads((out / "run.json").read_text(encoding="utf-8"))
            count, seconds = record["frame_count"], record["timings"]["total"]
            used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            row = {"Clip": path.parent.name, "Frames a second": count / seconds}
            row["CPU, ms a frame"] = 1000 * used / count
            for file in ("overlay.mp4", "mask.mov", "objects.csv", "tracks.csv"):
                row[f"{file}, MB an hour"] = (out / file).stat().st_size / count * RATE * 3600 / 1e6
            rows.append(row)
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"quality": quality, "latency": latency, "pipe": pipe})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/labelled and the clips")
    option("--set", default="labelled", help="the folder of sequences under DATA/video")
    option("--sequences", nargs="*", help="to score; by default all")
    option("--forms", nargs="+", default=list(FORMS), choices=FORMS)
    option("--clips", nargs="+", default=CLIPS, help="to time, under DATA/video")
    option("--frames", type=int, default=600, help="of each clip to time")
    option("--settings", type=json.loads, default={}, help="of LiveSeparator to time, as JSON")
    benchmark.run()
