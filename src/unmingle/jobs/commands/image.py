"""Restore one picture."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.image import Denoised, choose_method, colour_channels, denoise_image
from unmingle.jobs.job import Run
from unmingle.jobs.record import Input, RunRecord
from unmingle.jobs.report.image import write_image_report
from unmingle.media import Image, write_image
from unmingle.media.image.codecs import read_header
from unmingle.media.image.photo import Photo, read_photo
from unmingle.media.image.writers import can_hold, write_photo
from unmingle.media.listing import IMAGES, files_in

SMEARED = 1e-3  # Share of impulses in a JPEG above which their smears will be seen.

_SUFFIXES = {"png": ".png", "tiff": ".tif", "jpeg": ".jpg"}
_OTHER_FILES = {"noise": "noise.tif", "mask": "mask.png", "report": "report.html"}


@dataclass(frozen=True)
class ImageInput(Input):
    format: str
    width: int
    height: int
    channels: int
    dtype: str


@dataclass(frozen=True)
class Noise:
    kind: str
    share: float
    samples: int
    summary: str = ""
    """The finding in a sentence."""


@dataclass(frozen=True, kw_only=True)
class ImageRecord(RunRecord):
    input: ImageInput
    noise: Noise

    def describe(self) -> list[str]:
        return [f"{self.noise.summary} It took {self.timings['total']:.1f} s."]


@dataclass(frozen=True)
class ImageJob:
    """The options of `unmingle.denoise_image`, with what to read and how to write it."""

    command: ClassVar[str] = "image"
    distributes: ClassVar[bool] = False

    outputs: Collection[str]
    method: str
    format: str | None
    """Of the clean image. By default TIFF for a TIFF and for what PNG cannot hold, else PNG."""
    page: int | None
    """Counted from 1. A file that holds several pictures is refused without it."""
    threads: int | None
    device: str

    def inputs_in(self, folder: Path) -> list[Path]:
        return files_in(folder, IMAGES)

    def perform(self, run: Run) -> ImageRecord:
        if run.source.is_dir():
            raise InputError(f"{run.source}: the folder holds no images")
        with run.log.catching_warnings(), run.log.timing("reading"):
            choose_method(self.method, *read_header(run.source).size)
            photo = read_photo(run.source, self.page)
        paths = run.stage({"clean": f"clean{self._suffix(run.source, photo)}", **_OTHER_FILES})
        with run.log.catching_warnings(), run.log.timing("restoring"):
            result = self._denoise(run, photo)
        if photo.format == "JPEG" and result.kind != "none" and result.share > SMEARED:
            run.log.warn(
                "JPEG has smeared the impulses, so traces remain; a lossless original does better"
            )
        with run.log.timing("writing"):
            self._write(paths, photo, result)
        height, width, channels = np.atleast_3d(result.image).shape
        dtype = result.image.dtype.name
        record = ImageRecord(
            input=ImageInput(run.input_name, photo.format, width, height, channels, dtype),
            fingerprint=run.fingerprint,
            noise=self._noise(result),
        )
        if path := paths.get("report"):
            with run.log.timing("report"):
                write_image_report(path, run.stamp(record), result)
        return record

    def _write(self, paths: Mapping[str, Path], photo: Photo, result: Denoised) -> None:
        """Compress the pictures side by side, which for a large one is much of the work."""
        writers: dict[str, Callable[[Path], None]] = {
            "clean": lambda path: write_photo(path, replace(photo, pixels=result.clean)),
            "noise": lambda path: write_photo(
                path, Photo(_without_alpha(result.noise), "TIFF", dpi=photo.dpi)
            ),
            "mask": lambda path: write_image(path, result.mask),
        }
        with ThreadPoolExecutor(self.threads or default_threads(), "unmingle-write") as pool:
            started = [pool.submit(write, paths[n]) for n, write in writers.items() if n in paths]
        for writing in started:
            writing.result()

    def _noise(self, result: Denoised) -> Noise:
        samples = int(np.count_nonzero(result.corrupted))
        if result.kind != "none":
            summary = f"Found {result.kind} in {samples:,} samples ({result.share:.2%})."
        elif np.array_equal(result.clean, result.image):
            summary = "Found no impulse noise, so the picture is unchanged."
        else:
            summary = f"Found no impulse noise, but {self.method} changes the picture regardless."
        return Noise(result.kind, result.share, samples, summary)

    def _suffix(self, source: Path, photo: Photo) -> str:
        usual = "png" if photo.format != "TIFF" and can_hold(".png", photo) else "tiff"
        chosen = self.format or usual
        if not can_hold(_SUFFIXES[chosen], photo):
            cause = f"{chosen.upper()} cannot keep its size, depth or alpha"
            raise InputError(f"{source}: {cause}; use --format {usual}")
        return _SUFFIXES[chosen]

    def _denoise(self, run: Run, photo: Photo) -> Denoised:
        try:
            return denoise_image(
                photo.pixels,
                method=self.method,
                threads=self.threads,
                device=self.device,
                progress=run.progress,
            )
        except InputError as error:
            raise InputError(f"{run.source}: {error}") from error


def _without_alpha(image: Image) -> Image:
    channels = colour_channels(image)
    return channels[..., 0] if channels.shape[2] == 1 else channels
