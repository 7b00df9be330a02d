"""Restore one picture into an output folder."""

import warnings
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from unmingle.errors import InputError, UnmingleWarning
from unmingle.image import Denoised, choose_method, colour_channels, denoise_image
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import Draft, OutputFolder
from unmingle.jobs.image_report import write_image_report
from unmingle.jobs.options import USUAL_IMAGE_OUTPUTS, ImageFormat, ImageOutput, ImageSettings
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.text import printable
from unmingle.media import Image, write_image
from unmingle.media.image.codecs import read_header
from unmingle.media.image.photo import Photo, read_photo
from unmingle.media.image.writers import can_hold, write_photo
from unmingle.progress import Progress

SMEARED = 1e-3  # Share of impulses in a JPEG above which their smears will be seen.

_SUFFIXES = {ImageFormat.PNG: ".png", ImageFormat.TIFF: ".tif", ImageFormat.JPEG: ".jpg"}


def run_image(
    source: str | Path,
    out: Path,
    settings: ImageSettings,
    *,
    outputs: Collection[ImageOutput] = USUAL_IMAGE_OUTPUTS,
    force: bool = False,
    progress: Progress | None = None,
) -> Record:
    """Write the result and return its record."""
    job = ImageJob(Path(source), settings, outputs, progress)
    with OutputFolder(out, tuple(job.names.values()), (Path(source),), force).drafting() as draft:
        record = job.write(draft, printable(source))
        draft.publish(record)
    return record


class ImageJob:
    """A picture that has been read and checked, and what is to be made of it."""

    def __init__(
        self,
        source: Path,
        settings: ImageSettings,
        outputs: Collection[ImageOutput],
        progress: Progress | None,
    ) -> None:
        self._source, self._settings, self._progress = source, settings, progress
        self._journal, self._fingerprint = Journal(), Fingerprint.of(source, settings, outputs)
        with self._journal.catching_warnings(), self._journal.timing("reading"):
            choose_method(settings.method, *read_header(source).size)
            self._photo = read_photo(source, settings.page)
        names = {
            ImageOutput.CLEAN: f"clean{self._suffix()}",
            ImageOutput.NOISE: "noise.tif",
            ImageOutput.MASK: "mask.png",
            ImageOutput.REPORT: "report.html",
        }
        self.names = {output: name for output, name in names.items() if output in outputs}

    def write(self, draft: Draft, input_path: str) -> Record:
        """Fill the draft, and return a record that calls the picture `input_path`."""
        paths = {output: draft.path(name) for output, name in self.names.items()}
        journal, photo = self._journal, self._photo
        with journal.catching_warnings(), journal.timing("restoring"):
            result = self._denoise()
        with journal.timing("writing"):
            if path := paths.get(ImageOutput.CLEAN):
                write_photo(path, replace(photo, pixels=result.clean))
            if path := paths.get(ImageOutput.NOISE):
                write_photo(path, Photo(_without_alpha(result.noise), "TIFF", dpi=photo.dpi))
            if path := paths.get(ImageOutput.MASK):
                write_image(path, result.mask)
        facts = self._facts(input_path, result)
        if path := paths.get(ImageOutput.REPORT):
            with journal.timing("report"):
                write_image_report(path, journal.record(facts), result)
        return journal.record(facts)

    def _suffix(self) -> str:
        photo, asked = self._photo, self._settings.format
        if asked is None:
            return ".png" if photo.format != "TIFF" and can_hold(".png", photo) else ".tif"
        if not can_hold(_SUFFIXES[asked], photo):
            raise InputError(
                f"{self._source}: {asked.name} cannot keep its depth or alpha; use --format tiff"
            )
        return _SUFFIXES[asked]

    def _denoise(self) -> Denoised:
        settings = self._settings
        try:
            result = denoise_image(
                self._photo.pixels,
                method=settings.method,
                threads=settings.threads,
                device=settings.device,
                progress=self._progress,
            )
        except InputError as error:
            raise InputError(f"{self._source}: {error}") from error
        if self._photo.format == "JPEG" and result.kind != "none" and result.share > SMEARED:
            message = (
                "JPEG has smeared the impulses, so traces remain; a lossless original does better"
            )
            warnings.warn(message, UnmingleWarning, stacklevel=2)
        return result

    def _facts(self, input_path: str, result: Denoised) -> Record:
        height, width, channels = np.atleast_3d(result.image).shape
        return {
            "command": "image",
            "input": {
                "path": input_path,
                "format": self._photo.format,
                "width": width,
                "height": height,
                "channels": channels,
                "dtype": result.image.dtype.name,
            },
            "settings": asdict(self._settings),
            "fingerprint": asdict(self._fingerprint),
            "noise": {
                "kind": result.kind,
                "share": result.share,
                "samples": int(np.count_nonzero(result.corrupted)),
            },
            "complete": True,
            "error": None,
            "outputs": list(self.names.values()),
        }


def _without_alpha(image: Image) -> Image:
    channels = colour_channels(image)
    return channels[..., 0] if channels.shape[2] == 1 else channels
