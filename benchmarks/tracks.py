"""Identities, path lengths and events, beside DVR-Scan; and what tracking adds to a run."""

import json
import re
import runpy
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
from crowds import CROWDS, idf1
from harness import Benchmark, Row, run_python

import unmingle
from unmingle.cli import main
from unmingle.media import open_clip, write_image
from unmingle.media.video.writers import open_video_writer
from unmingle.video import Circle, Frame

MOUSE = "video/unscored/tracktor_mouse/input.mp4"
ARENA = Circle(309, 235, 212)
SEEDS = range(10, 15)  # The constants were chosen on 0 and 1.
TIMED = "labelled/cdnet_highway", "unscored/trackpy_bulk_water"
WEATHER = "rain_in_infrared", "night_mode_switch", "nightfall_gain", "clock_overlay"
MARGIN = 60  # Pixels around a swayed frame, so that nobody is pushed out of the view.
DRIFTS = 0.4, 2, 10, 40  # Pixels by the last of 100 frames.
DRIFTING = "labelled/cdnet_highway", "unscored/tracktor_mouse", "tracks/fasttrack_zebrafish"

# These two have labels for only a part of their length. The frames in which something passes are
# model-labelled, from contact sheets, and all others are quiet.
PASSAGES = {"cdnet_canoe": range(839, 1088), "wallflower_WavingTrees": range(242, 260)}


def identities(options: Namespace) -> list[Row]:
    """IDF1 on real recordings, with no count."""
    rows = []
    for folder in sorted(options.data.glob("video/tracks/*")):
        truth = np.loadtxt(folder / "gt.txt", delimiter=",")[:, :6] - [1, 0, 0, 0, 0, 0]
        count = len(np.unique(truth[:, 1]))
        frames = list(unmingle.separate_video(folder / "input.mp4"))
        found = unmingle.track(frames)
        halved = truth[truth[:, 0] % 2 == 0]
        half_rate = unmingle.track(frames[::2])
        objects = unmingle.track((frame.objects for frame in frames), rate=1 / frames[1].time)
        lowrank = unmingle.track(unmingle.separate_video(folder / "input.mp4", method="lowrank"))
        rows.append(
            {
                "Sequence": folder.name,
                "Individuals": count,
                "Tracks": len(found.tracks),
                "IDF1": idf1(truth, found.positions),
                "Every other frame": idf1(halved, half_rate.positions),
                "Objects alone": idf1(truth, objects.positions),
                "lowrank": idf1(truth, lowrank.positions),
            }
        )
    return rows


def generated(options: Namespace) -> list[Row]:
    """IDF1 on generated masks, as the mean of five draws."""
    rows = []
    for name, crowd in CROWDS.items():
        films = map(crowd.film, SEEDS)
        scores = [idf1(truth, unmingle.track(frames).positions) for frames, truth in films]
        rows.append({"Scene": name, "IDF1": float(np.mean(scores))})
    return rows


def handheld(options: Namespace) -> list[Row]:
    """IDF1 and distance when the frames and masks from a tripod are swayed and jolted."""
    rows = []
    for folder in sorted(options.data.glob("video/tracks/*")):
        truth = np.loadtxt(folder / "gt.txt", delimiter=",")[:, :6] - [1, 0, 0, 0, 0, 0]
        frames = list(unmingle.separate_video(folder / "input.mp4"))
        sway = 40 * np.sin(np.arange(len(frames))[:, None] / [9, 13])
        sway = np.rint(sway + np.random.default_rng(0).normal(0, 4, sway.shape))
        row: dict[str, object] = {"Sequence": folder.name}
        for name, moves, told in ("Still", 0, 0), ("Moved", 1, 1), ("Without transforms", 1, 0):
            shifts, boxes = MARGIN + moves * sway, truth.copy()
            boxes[:, 2:4] += shifts[truth[:, 0].astype(int)]
            steps = -told * np.diff(shifts, axis=0, prepend=shifts[:1])
            found = unmingle.track(map(_moved, frames, shifts, steps))
            way = sum(one.distance for one in found.tracks)
            row[name] = f"{idf1(boxes, found.positions):.3f}, {way:,.0f} px"
        rows.append(row)
    return rows


def drift(options: Namespace) -> list[Row]:
    """The root mean square error of camera.csv, in pixels, on real frames made to drift."""
    rows = []
    for name, camera in product(DRIFTING, ("auto", "moving")):
        clip = open_clip(options.data / "video" / name / "input.mp4")
        images = [picture.image for picture in clip.read(range(100))]
        row: dict[str, object] = {"Clip": Path(name).name, "--camera": camera}
        for length in DRIFTS:
            shifts = np.linspace(0, length, len(images))[:, None] * [0.8, -0.6]
            with tempfile.TemporaryDirectory() as scratch:
                (source := Path(scratch, "frames")).mkdir()
                for n, (image, shift) in enumerate(zip(images, shifts, strict=True)):
                    view = _shifted(image, shift)[:-28, 36:]
                    write_image(source / f"{n}.tif", view)
                wanted = "--outputs=camera", "--method=lowrank", f"--camera={camera}"
                main(["video", str(source), "-o", f"{scratch}/out", *wanted])
                found = np.loadtxt(f"{scratch}/out/camera.csv", delimiter=",", skiprows=1)
            row[f"{length} px"] = f"{np.sqrt(np.square(found[:, 3:5] - shifts).sum(1).mean()):.2f}"
        rows.append(row)
    return rows


def mouse(options: Namespace) -> list[Row]:
    """The mouse in its arena, and the same in a copy of the recording with every other frame."""
    clip, rows = open_clip(options.data / MOUSE), []
    with tempfile.TemporaryDirectory() as scratch:
        with open_video_writer(half := Path(scratch, "half.mp4"), clip) as writer:
            for picture in clip.read(range(len(clip.times))):
                if picture.index % 2 == 0:
                    writer.write(picture.image, picture.time)
        for name, source in {"30": clip, "15": half}.items():
            found = unmingle.track(unmingle.separate_video(source, region=ARENA))
            row = {"Frames a second": name, "Tracks": len(found.tracks), "Rows": len(found)}
            rows.append(row | {"Pixels travelled": max(one.distance for one in found.tracks)})
    return rows


def events(options: Namespace) -> list[Row]:
    """Passages that are found, and the share of the quiet frames that is kept."""
    rows, method = [], {"method": options.method} if options.method else {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, source, labels in (*_recordings(options), *_weather(options, Path(scratch))):
            found = unmingle.track(unmingle.separate_video(source, **method)).events
            spans = {"unmingle": [(event.first_frame, event.last_frame) for event in found]}
            if options.dvr_scan:
                spans["DVR-Scan"] = _dvr_scan(source)
                spans["DVR-Scan, unpadded"] = _dvr_scan(source, "-tb", "0", "-tp", "1")
            row = {"Sequence": name, "Passages": len(_passages(labels))}
            rows.append(row | {tool: _judge(labels, each) for tool, each in spans.items()})
    return rows


def cost(options: Namespace) -> list[Row]:
    """The share of the command's time, with its default outputs, that goes to tracks and events."""
    rows = []
    for name in TIMED:
        with tempfile.TemporaryDirectory() as out:
            source = options.data / "video" / name / "input.mp4"
            run_python("-m", "unmingle", "video", source, "-o", out, "--threads=1")
            timings = json.loads(Path(out, "run.json").read_bytes())["timings"]
        spent = sum(timings[stage] for stage in ("observing", "linking", "tracks", "events"))
        row = {"Clip": Path(name).name, "Run, s": timings["total"], "Tracking, s": spent}
        rows.append(row | {"Added": f"{spent / (timings['total'] - spent):.1%}"})
    return rows


def _shifted(image: np.ndarray, shift: np.ndarray, margin: int = 0) -> np.ndarray:
    size = image.shape[1] + 2 * margin, image.shape[0] + 2 * margin
    flags = cv2.INTER_NEAREST if margin else cv2.INTER_LANCZOS4
    return cv2.warpAffine(image, np.c_[np.eye(2), shift], size, flags=flags)


def _moved(frame: Frame, shift: np.ndarray, step: np.ndarray) -> SimpleNamespace:
    return SimpleNamespace(
        index=frame.index,
        time=frame.time,
        cut=False,
        image=_shifted(frame.image, shift, MARGIN),
        mask=_shifted(frame.mask.view(np.uint8), shift, MARGIN).view(bool),
        transform=np.c_[np.eye(3, 2), [*step, 1]],
    )


def _recordings(options: Namespace) -> Iterator[tuple[str, Path, np.ndarray]]:
    """With a label for each frame: 1 if something is there, 0 if not, and -1 if nobody has said."""
    for path in sorted(options.data.glob("video/*/*/truth.npz")):
        name, source = path.parent.name, path.with_name("input.mp4")
        if path.parts[-3] == "moving" or name not in (options.sequences or [name]):
            continue
        labels = np.full(len(open_clip(source).times), 0 if name in PASSAGES else -1)
        labels[list(PASSAGES.get(name, []))] = 1
        with np.load(path) as truth:
            labels[truth["frames"]] = (truth["masks"] == 1).any((1, 2))
        yield name, source, labels


def _weather(options: Namespace, folder: Path) -> Iterator[tuple[str, Path, np.ndarray]]:
    """The generated scenes of a script of cases, which hand their frames to its `separate`."""
    if not options.cases:
        return
    sys.path.append(str(options.cases.parent))
    script = runpy.run_path(str(options.cases))
    for name in WEATHER:
        path = folder / f"{name}.mp4"

        def save(frames: np.ndarray, rate: float = 25, path: Path = path) -> tuple[None, ...]:
            with open_video_writer(path, open_clip(frames, rate=rate)) as writer:
                for index, frame in enumerate(frames):
                    writer.write(frame, index / rate)
            return None, None, None

        case = script[name]
        with patch.dict(case.__globals__, separate=save, events=lambda _, truth, __: truth):
            yield name, path, case().any((1, 2)).astype(int)


def _passages(labels: np.ndarray) -> list[np.ndarray]:
    """The frames of each run of labelled frames that have something in them."""
    frames = np.flatnonzero(labels >= 0)
    runs = np.split(frames, np.flatnonzero(np.diff(labels[frames])) + 1)
    return [run for run in runs if labels[run[0]]]


def _judge(labels: np.ndarray, spans: list[tuple[int, int]]) -> str:
    """Passages found, the share of their frames that is kept, and that of the quiet frames."""
    kept = np.zeros(len(labels), bool)
    for first, last in spans:
        kept[first : last + 1] = True
    quiet = f"{kept[labels == 0].mean():.0%}" if (labels == 0).sum() >= 10 else "–"
    found = sum(kept[run].any() for run in _passages(labels))
    return f"{found}, {kept[labels == 1].mean():.0%}, {quiet}"


def _dvr_scan(source: Path, *options: str) -> list[tuple[int, int]]:
    command = [sys.executable, "-m", "dvr_scan", "-i", str(source), "--scan-only", "-q", *options]
    stamps = re.findall(r"(\d+):(\d+):([\d.]+)", subprocess.check_output(command, text=True))
    seconds = [3600 * int(h) + 60 * int(m) + float(s) for h, m, s in stamps]
    frames = open_clip(source).times.searchsorted(np.array(seconds) - 1e-3).reshape(-1, 2)
    return [(first, stop - 1) for first, stop in frames.tolist()]


if __name__ == "__main__":
    parts = identities, generated, handheld, drift, mouse, events, cost
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/tracks, video/labelled and so on")
    option("--sequences", nargs="*", help="whose events to score; by default all")
    option("--method", help="whose masks the events come from, if not the default's")
    option("--cases", type=Path, help="a script of generated scenes of bad weather")
    option("--dvr-scan", action="store_true", help="run it too; it has to be installed")
    benchmark.run()
