"""Score the masks of a finished run against labelled ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unmingle.errors import InputError
from unmingle.jobs.commands.video import VideoRecord
from unmingle.jobs.folder import numbered_picture
from unmingle.jobs.outputs.frames import MASK_FOLDER
from unmingle.jobs.record import RECORD, RunRecord
from unmingle.jobs.truth import open_truth
from unmingle.media import Image, open_clip, read_image
from unmingle.metrics import Score, score_masks

MASK_FILES = "mask.mov", "mask.tif"


@dataclass(frozen=True)
class RunScore:
    score: Score
    scored_frames: int
    labelled_frames: int
    """More than were scored, if the run covers only a part of its input or lost frames."""


def score_run(out: Path, truth_path: Path) -> RunScore:
    if RunRecord.read(out / RECORD).command != "video":
        raise InputError(f"{out / RECORD}: is not the record of a video run")
    record = VideoRecord.read(out / RECORD)
    first, length = record.first_frame, record.input.frame_count
    covered = range(first, first + record.frame_count)
    truth = open_truth(truth_path)
    scored = {index for index in truth.frames if index in covered}
    for loss in record.lost:
        scored.difference_update(loss.frames)
    if not scored:
        raise InputError(f"{truth_path}: labels none of the run's frames, {first} to {covered[-1]}")
    if record.complete and max(truth.frames) >= length:
        raise InputError(
            f"{truth_path}: labels frame {max(truth.frames)}, but the run's input ends at frame "
            f"{length - 1}; is it the truth of another clip?"
        )
    total = Score()
    for index, mask in _read_masks(out, record.outputs, covered, scored):
        labels = truth.labels(index)
        if labels.shape != mask.shape:
            raise InputError(
                f"{truth_path}: its masks are {_size(labels)}, but the run's are {_size(mask)}"
            )
        total += score_masks(mask, labels)
    return RunScore(total, len(scored), len(truth.frames))


def _read_masks(
    out: Path, outputs: list[str], covered: range, wanted: set[int]
) -> Iterator[tuple[int, Image]]:
    if file := next((out / name for name in MASK_FILES if name in outputs), None):
        clip = open_clip(file)
        if len(clip.times) != len(covered):
            raise InputError(f"{file}: has {len(clip.times)} frames, not the run's {len(covered)}")
        for picture in clip.read(range(covered.index(min(wanted)), covered.index(max(wanted)) + 1)):
            if covered[picture.index] in wanted:
                yield covered[picture.index], picture.image
    elif MASK_FOLDER in outputs:
        for index in sorted(wanted):
            yield index, read_image(out / MASK_FOLDER / numbered_picture(MASK_FOLDER, index))
    else:
        raise InputError(f"{out}: the run wrote no masks; run it again with mask among --outputs")


def _size(image: Image) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
