"""Film the synthetic street, separate the film like any other, and picture the result."""

from pathlib import Path

import cv2
import numpy as np

from unmingle.jobs.folder import OutputFolder
from unmingle.jobs.options import USUAL_OUTPUTS, Output, VideoSettings
from unmingle.jobs.outputs import output_names
from unmingle.jobs.record import Record
from unmingle.jobs.shelf import Shelf
from unmingle.jobs.text import printable
from unmingle.jobs.truth import write_truth
from unmingle.jobs.video import VideoJob
from unmingle.jobs.workers import Workers
from unmingle.media import Clip, Image, encode_jpeg, open_clip, open_video_writer, video_suffix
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
) -> Record:
    """Write the film, its truth and a picture, beside the usual outputs."""
    blank = open_clip(np.broadcast_to(np.uint8(0), (len(street), *street.shape)), rate=RATE)
    film = f"street{video_suffix(blank)}"
    names = output_names(blank, USUAL_OUTPUTS)
    folder = OutputFolder(out, (*names.values(), film, TRUTH, COMPARISON), force=force)
    with folder.drafting() as draft:
        _film(street, blank, draft.path(film), draft.path(TRUTH), progress)
        job = VideoJob(draft.path(film), VideoSettings(), USUAL_OUTPUTS, progress, Workers())
        record = job.write(draft, Shelf(draft.staging), printable(out / film)) | {"demo": True}
        videos = {
            "Input": film,
            "Background": names[Output.BACKGROUND],
            "Foreground": names[Output.FOREGROUND],
            "Mask": names[Output.MASK],
        }
        index = int(PICTURED * len(street))
        panels = [_panel(draft.path(name), index, caption) for caption, name in videos.items()]
        picture = np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])
        draft.path(COMPARISON).write_bytes(encode_jpeg(picture, quality=92))
        draft.publish(record)
    return record


def _film(street: Street, like: Clip, film: Path, truth: Path, progress: Progress) -> None:
    masks = np.empty((len(street), *street.shape[:2]), np.uint8)
    with open_video_writer(film, like) as writer:
        for index, shot in enumerate(street):
            writer.write(shot.image, index / RATE)
            masks[index] = shot.truth
            progress("Rendering", index + 1, len(street))
    write_truth(truth, masks)


def _panel(video: Path, index: int, caption: str) -> Image:
    """One frame of a written video in a white mount, with a caption above it."""
    (picture,) = open_clip(video).read(range(index, index + 1))
    colour = np.broadcast_to(np.atleast_3d(picture.image), (*picture.image.shape[:2], 3))
    panel = np.pad(colour, ((42, 8), (8, 8), (0, 0)), constant_values=255)
    cv2.putText(panel, caption, (8, 31), cv2.FONT_HERSHEY_DUPLEX, 0.8, (29, 35, 41), 1, cv2.LINE_AA)
    return panel
