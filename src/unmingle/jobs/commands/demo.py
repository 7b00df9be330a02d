"""Film the synthetic street, separate the film like any other, and picture the result."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from unmingle.jobs.commands.video import VideoJob, VideoRecord, VideoRun
from unmingle.jobs.executors.workers import Workers
from unmingle.jobs.folder import OutputFolder
from unmingle.jobs.job import Run
from unmingle.jobs.outputs import USUAL_OUTPUTS, load_outputs
from unmingle.jobs.segments.checkpoints import CheckpointStore
from unmingle.jobs.text import printable
from unmingle.jobs.truth import write_truth
from unmingle.media import Clip, Image, open_clip
from unmingle.media.image.codecs import encode_jpeg
from unmingle.media.video.writers import open_video_writer, video_suffix
from unmingle.progress import Progress, silent
from unmingle.synthetic import Street

TRUTH = "truth.npz"
COMPARISON = "comparison.jpg"

RATE = 25
"""Frames a second."""

PICTURED = 0.4
"""How far into the film the pictured frame lies: there the street is at its fullest."""


def run_demo(
    out: Path, street: Street, *, force: bool = False, progress: Progress = silent
) -> VideoRecord:
    """Write the film, its truth and a picture, beside the usual outputs."""
    blank = open_clip(np.broadcast_to(np.uint8(0), (len(street), *street.shape)), rate=RATE)
    film = f"street{video_suffix(blank)}"
    names = {name: output.file_name(blank) for name, output in load_outputs(USUAL_OUTPUTS).items()}
    folder = OutputFolder(out, (*names.values(), film, TRUTH, COMPARISON), force=force)
    with folder.stage() as staging:
        _film(street, blank, staging.path(film), staging.path(TRUTH), progress)
        # The film is published with its own result, so the run works in this staging folder.
        job, usual = VideoJob(), OutputFolder(out, tuple(names.values()))
        run = Run(job, staging.path(film), printable(out / film), usual, Workers(), progress)
        run.staging = staging
        record = VideoRun(job, run).write(CheckpointStore(staging.root))
        record = run.stamp(replace(record, demo=True))
        videos = {"input": film} | {key: names[key] for key in ("background", "foreground", "mask")}
        index = int(PICTURED * len(street))
        panels = [_panel(staging.path(name), index, key.title()) for key, name in videos.items()]
        picture = np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])
        staging.path(COMPARISON).write_bytes(encode_jpeg(picture, quality=92))
        staging.publish(record)
    return record


def _film(street: Street, like: Clip, film: Path, truth: Path, progress: Progress) -> None:
    masks = np.empty((len(street), *street.shape[:2]), np.uint8)
    with open_video_writer(film, like) as writer:
        for index, frame in enumerate(street):
            writer.write(frame.image, index / RATE)
            masks[index] = frame.truth
            progress("Rendering", index + 1, len(street))
    write_truth(truth, masks)


def _panel(video: Path, index: int, caption: str) -> Image:
    """One frame of a written video in a white mount, with a caption above it."""
    (picture,) = open_clip(video).read(range(index, index + 1))
    colour = np.broadcast_to(np.atleast_3d(picture.image), (*picture.image.shape[:2], 3))
    panel = np.pad(colour, ((42, 8), (8, 8), (0, 0)), constant_values=255)
    cv2.putText(panel, caption, (8, 31), cv2.FONT_HERSHEY_DUPLEX, 0.8, (29, 35, 41), 1, cv2.LINE_AA)
    return panel
