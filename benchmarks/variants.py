"""Judge the command on awkward files, against the truth that their manifest names."""

import io
import json
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import soundfile
import tifffile

from unmingle.cli import main

LEAST_F = 0.9
MOST_LEVELS = 4  # Mean error, of 255. A wrong range, matrix or rotation gives more.
LEAST_DECIBELS = 15  # Of the stems' sum against the mix before its codec; a shift gives less.


def unmingle(*arguments: object) -> tuple[int, list[str]]:
    """Run the command in this process. Returns its exit code and its lines of errors."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        code = main(list(map(str, arguments)))
    return code, [line for line in errors.getvalue().splitlines() if ": warning: " not in line]


def read_masks(out: Path) -> tuple[np.ndarray, np.ndarray]:
    """The masks, with eight pixels in a byte, and their times. A stack's are not read."""
    if (out / "mask.tif").exists():
        masks = np.array([np.packbits(mask > 0) for mask in tifffile.imread(out / "mask.tif")])
        return masks, np.zeros(len(masks))
    with av.open(str(out / "mask.mov")) as file:
        frames = [(np.packbits(f.to_ndarray(format="gray") > 0), f.time) for f in file.decode()]
    return tuple(map(np.array, zip(*frames, strict=True)))


def judge(folder: Path, entry: dict) -> dict[str, object]:
    """A row for one entry of the manifest. The file is named by a relative path."""
    path = folder / entry["path"]
    truth = entry["truth"] and np.load(folder / entry["truth"])
    with tempfile.TemporaryDirectory() as scratch, chdir(path.parent):
        code, errors = unmingle(entry["kind"], path.name, "-o", out := Path(scratch, "out"))
        if entry.get("expect") == "error" or len(truth.get("frames", "..")) < 2:
            right = code == 1 and len(errors) == 1 and path.name in errors[0] and not out.exists()
            found = " ".join(errors)
        elif code != (3 if entry.get("expect") == "partial" else 0):
            right, found = False, " ".join(errors)
        else:
            right, found = JUDGES[entry["kind"]](out, entry, truth)
    return {"File": entry["path"], "Exit": code, "Right": bool(right), "Found": found}


def _background_form(out: Path) -> tuple[int, int, int, Fraction]:
    if (out / "background.tif").exists():
        with tifffile.TiffFile(out / "background.tif") as stack:
            page, count = stack.pages.first, stack.imagej_metadata["frames"]
            across, down = page.resolution
            return count, page.imagelength, page.imagewidth, Fraction(down / across)
    with av.open(str(out / "background.mp4")) as file:
        stream = file.streams.video[0]
        size = stream.codec_context.height, stream.codec_context.width
        return stream.frames, *size, stream.sample_aspect_ratio


def _video(out: Path, entry: dict, truth: dict) -> tuple[bool, str]:
    masks, times = read_masks(out)
    count, whole = len(masks), entry.get("expect") != "partial"
    record = json.loads((out / "run.json").read_bytes())
    form = _background_form(out)
    if form != (count, *truth["masks"].shape[1:], Fraction(*entry.get("sar", [1]))):
        return False, f"frames, height, width and pixel aspect are {form}"
    true = np.array([np.packbits(mask) for mask in truth["masks"][:count]])
    hits, ours, theirs = (np.unpackbits(bits).sum() for bits in (masks & true, masks, true))
    f = 2 * hits / (ours + theirs)
    error = _levels_off(out / "plate.png", truth["background"], entry)
    drift = np.abs(times - truth["times"][:count]).max()
    stated = "stack" not in entry["path"] and Path(entry["path"]).suffix  # Others state no times.
    right = (count == len(truth["masks"])) == record["complete"] == whole
    right &= f > LEAST_F and error < MOST_LEVELS and (drift < 1e-3 or not stated)
    timing = f", times within {1000 * drift:.1f} ms" if stated else ""
    return right, f"{count} frames, F {f:.3f}, plate off by {error:.1f}{timing}"


def _audio(out: Path, entry: dict, truth: dict) -> tuple[bool, str]:
    mix = truth["voice"] + truth["backing"]
    (voice, rate), (music, _) = (
        soundfile.read(out / f"{stem}.wav", always_2d=True) for stem in ("voice", "music")
    )
    if (rate, voice.shape, music.shape) != (truth["rate"], mix.shape, mix.shape):
        return False, f"{voice.shape} at {rate} Hz"
    if not mix.any():
        return not (voice.any() or music.any()), "silence"
    decibels = 10 * np.log10(np.sum(mix**2, axis=0) / np.sum((voice + music - mix) ** 2, axis=0))
    if entry["path"].endswith(".ogg") and len(decibels) == 6:
        decibels = np.delete(decibels, 3)  # Vorbis keeps only the bass of the subwoofer's channel.
    return decibels.min() > LEAST_DECIBELS, f"the stems sum to the mix at {decibels.min():.0f} dB"


def _image(out: Path, entry: dict, truth: dict) -> tuple[bool, str]:
    clean = cv2.imread(str(out / "clean.png"), cv2.IMREAD_UNCHANGED)
    kept = np.iinfo(clean.dtype).max == entry.get("peak", 255)
    if "transparent" in entry["note"]:
        kept &= clean.shape[2] == 4 and not clean[-20:, :, 3].any() and clean[:-20, :, 3].all()
    error = _levels_off(out / "clean.png", truth["image"], entry)
    return kept and error < MOST_LEVELS, f"{clean.dtype} {clean.shape}, off by {error:.1f}"


def _levels_off(path: Path, true: np.ndarray, entry: dict) -> float:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)[..., ::-1]
    levels = image * (255 / entry.get("peak", np.iinfo(image.dtype).max))
    return float(np.abs(levels - true).mean()) if image.shape == true.shape else np.inf


JUDGES = {"video": _video, "audio": _audio, "image": _image}
