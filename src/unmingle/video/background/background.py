"""The empty scene of one shot, at the size and depth of its frames, and its file."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, replace
from functools import partial
from threading import Lock
from typing import Any, Self

import cv2
import numpy as np

from unmingle.cpu import release_memory, serial_blas
from unmingle.errors import InputError
from unmingle.media import Image
from unmingle.media.archive import Arrays, read_archive, write_archive
from unmingle.media.files import FilePath
from unmingle.video.background.activity import find_activity
from unmingle.video.background.baseline import fit_baseline
from unmingle.video.background.detail import DetailSource
from unmingle.video.background.fitting import fit_design
from unmingle.video.background.haze import Haze
from unmingle.video.background.hiding import filled_in, without_blanks
from unmingle.video.background.model import BLOCK, Model
from unmingle.video.background.particles import WIDTHS, Particles
from unmingle.video.background.regression import Fit, regress
from unmingle.video.background.sources import Sources
from unmingle.video.background.variation import sample_residuals
from unmingle.video.camera.canvas import Grids
from unmingle.video.camera.homography import Homography, footprint, warp
from unmingle.video.footage import Samples
from unmingle.video.grid import Box, Floats, Grid, Mask, scaled_box
from unmingle.video.levels import Levels

KIND = "background"
FORMAT, PANORAMA_FORMAT = 1, 2  # A release that knows no panorama still opens the others.


@dataclass(frozen=True, eq=False)
class Panorama:
    """What the model of a moving camera needs besides."""

    frame: Grid
    """The working grid of its frames."""
    known: Mask
    """The pixels of its canvas that some sample has seen."""
    picture: Box | None = None
    """The part of a full-size frame that shows the scene, if there are bars around it."""

    @classmethod
    def of(cls, samples: Samples) -> Self | None:
        grids = samples.grids
        return cls(grids.frame, samples.known, samples.picture) if grids.canvas else None


class Background:
    """An image of the empty scene, with a low-rank model of how it varies, and its noise level.

    It comes from `fit_background` or `Background.load`. Give it to `separate_video` or
    `LiveSeparator` to apply it to other recordings from the same camera position. That of a moving
    camera is a panorama, which `separate_video` applies wherever in it the camera points.

    Attributes
    ----------
    shape, dtype
        Those of the frames that it was fitted to. It applies only to frames that have the same.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        model: Model,
        detail: Floats | DetailSource | None,
        *,
        shaking: bool = False,
        residuals: Floats | None = None,
        panorama: Panorama | None = None,
    ) -> None:
        self.residuals, self.panorama = residuals, panorama
        self.shape, self.dtype, self.model, self.shaking = shape, dtype, model, shaking
        self.picture = panorama.picture if panorama else None
        self.grid, full = (
            Grid(*model.noise.shape),
            Grid.of(self.picture) if self.picture else Grid(*shape[:2]),
        )
        self.grids = Grids(full, panorama.frame, self.grid) if panorama else Grids(full, self.grid)
        self._detail = None if self.grids.frame == full else detail
        self._lock = Lock()

    @property
    def plate(self) -> Image:
        """The empty scene in its ordinary light, in the shape and dtype of a frame.

        A panorama is larger than a frame, and is 0 where the camera never pointed.
        """
        plate = self._enlarge(self.model.plate, 1.0)
        if self.panorama:
            plate *= self.grids.plate.resample_mask(self.panorama.known)[..., None]
        return to_image([plate], [1.0], (*plate.shape[:2], *self.shape[2:]), self.dtype)

    def part(self, box: Box, *, detailed: bool = False) -> "Background":
        """A `box` of a panorama, from even pixels on. Only rendering needs it `detailed`."""
        assert self.panorama
        fit, detail, residuals = self.model.fit, None, None
        fit = Fit(*(np.ascontiguousarray(x[:, *box]) for x in (fit.images, fit.variance)))
        if detailed and (detail := self._gathered()) is not None:
            detail = detail[scaled_box(box, self.grids.factor)]
        if self.residuals is not None:
            residuals = self.residuals[:, *(slice(x.start // 2, -(-x.stop // 2)) for x in box)]
        model = Model(fit, self.model.levels, self.model.sources and self.model.sources.part(box))
        panorama = replace(self.panorama, known=self.panorama.known[box])
        return Background(
            self.shape, self.dtype, model, detail, residuals=residuals, panorama=panorama
        )

    def render(
        self, coefficients: Floats, transform: Homography | None, local: Floats | None = None
    ) -> Floats:
        """The background of one frame at its full size, moved to where its camera points."""
        enlarged = self._enlarge(self.model.background(coefficients, local), float(coefficients[0]))
        moved = self.grids.at_full_size(transform)
        return warp(enlarged, moved, self.grids.full, interpolation=cv2.INTER_CUBIC)

    def render_blocks(self, coefficients: Floats, local: Floats | None, blocks: Box) -> Floats:
        """Some `blocks` of a still frame, which is a whole multiple of the working grid.

        The outer ones are exact only at the frame's edge, since they lack their neighbours.
        """
        within, factor = scaled_box(blocks, BLOCK), self.grids.factor
        image = self.model.background(
            coefficients, None if local is None else local[blocks], within
        )
        enlarged = Grid(factor * image.shape[0], factor * image.shape[1]).resample(image)
        return self._detailed(enlarged, float(coefficients[0]), scaled_box(within, factor))

    def _enlarge(self, image: Floats, gain: float) -> Floats:
        return self._detailed(self.grids.plate.resample(image), gain, np.s_[:, :])

    def _detailed(self, enlarged: Floats, gain: float, box: Box) -> Floats:
        if (detail := self._gathered()) is not None:
            cv2.scaleAdd(detail[box], gain, enlarged, dst=enlarged)
        return enlarged

    def _gathered(self) -> Floats | None:
        with self._lock:
            if isinstance(self._detail, DetailSource):
                self._detail = self._detail.gather(self.grids, self.model.images.shape[-1])
            return self._detail

    def check_suits(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if (shape, dtype) != (self.shape, self.dtype):
            raise InputError(
                f"{name}: has {dtype} frames of shape {shape}, but the background was fitted to"
                f" {self.dtype} frames of shape {self.shape}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the detail itself, not the open clip behind it.
        arguments = self.shape, self.dtype, self.model, self._gathered()
        options: dict[str, Any] = {
            "shaking": self.shaking,
            "residuals": self.residuals,
            "panorama": self.panorama,
        }
        return partial(type(self), **options), arguments

    def save(self, path: FilePath) -> None:
        """Write a NumPy ``.npz`` archive to `path`. The file is replaced atomically."""
        fit, levels, detail = self.model.fit, self.model.levels, self._gathered()
        facts = {"shape": self.shape, "dtype": self.dtype.name, "shaking": self.shaking}
        facts |= {"black": levels.black, "step": levels.step}
        arrays: Arrays = {"images": fit.images, "variance": fit.variance}
        arrays |= {} if detail is None else {"detail": detail}
        arrays |= {} if self.residuals is None else {"residuals": self.residuals}
        if particles := self.model.particles:
            facts["particles"] = astuple(particles)
        if sources := self.model.sources:
            facts |= {"smoothing": sources.width, "haze": sources.haze and sources.haze.spacing}
            arrays |= {"times": sources.times, "curves": sources.curves, "noise": sources.noise}
            arrays["quiet"] = sources.quiet.astype(np.float32)  # Older releases take only floats.
        if panorama := self.panorama:
            facts["frame"] = panorama.frame.height, panorama.frame.width
            facts["picture"] = self.picture and [(x.start, x.stop) for x in self.picture]
            arrays["known"] = panorama.known
        write_archive(path, KIND, PANORAMA_FORMAT if panorama else FORMAT, facts, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the background that `save` wrote to `path`. A bad file raises `InputError`."""
        facts, arrays = read_archive(path, KIND, FORMAT, PANORAMA_FORMAT)
        try:
            shape, dtype = tuple(map(int, facts["shape"])), np.dtype(facts["dtype"])
            fit, detail = Fit(arrays["images"], arrays["variance"]), arrays.get("detail")
            levels = Levels(float(facts["black"]), float(facts["step"]))
            _, height, width, channels = fit.images.shape
            panorama, residuals = None, arrays.get("residuals")
            if facts["format"] == PANORAMA_FORMAT:
                panorama = _read_panorama(facts, arrays.pop("known"), Grid(height, width))
            half = ((height + 1) // 2, (width + 1) // 2, channels)
            if (
                shape[2:] != {1: (), 3: (3,)}[channels]
                or fit.variance.shape != (2, height, width)
                or (residuals is not None and (residuals.shape[1:] != half or len(residuals) < 2))
                or not (fit.images.size and levels.step > 0 and dtype.kind in "iuf")
                or not all(x.dtype == np.float32 and np.isfinite(x).all() for x in arrays.values())
            ):
                raise ValueError("its arrays do not agree")
            model = Model(fit, levels, _read_sources(facts, arrays, fit), _read_particles(facts))
            shaking = bool(facts["shaking"])
            loaded = cls(
                shape, dtype, model, detail, shaking=shaking, residuals=residuals, panorama=panorama
            )
            full = loaded.grids.plate.height, loaded.grids.plate.width, channels
            if full != (fit.images.shape[1:] if detail is None else detail.shape):
                raise ValueError("its arrays do not agree")
            return loaded
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is a damaged background: {error}") from error


def _read_sources(facts: dict[str, Any], arrays: Arrays, fit: Fit) -> Sources | None:
    if "smoothing" not in facts:
        return None
    times, curves, quiet, noise = (arrays[name] for name in ("times", "curves", "quiet", "noise"))
    (count, terms), width, shape = curves.shape, float(facts["smoothing"]), fit.variance.shape[1:]
    suits = (times.shape, quiet.shape, noise.shape) == ((count,), shape, shape)
    if not (suits and count and terms < len(fit.images) and quiet.max() > 0 < width < max(shape)):
        raise ValueError("its arrays do not agree")
    if not 0 <= (spacing := float(facts.get("haze") or 0)) < np.inf:
        raise ValueError("its haze is impossible")
    return Sources(
        times, curves, quiet > 0, width, noise, Haze(quiet > 0, spacing) if spacing else None
    )


def _read_particles(facts: dict[str, Any]) -> Particles | None:
    if "particles" not in facts:
        return None
    found = Particles(*map(float, facts["particles"]))
    if not (min(WIDTHS) <= found.width <= max(WIDTHS) and np.isfinite(astuple(found)).all()):
        raise ValueError("its particles are impossible")
    return found


def _read_panorama(facts: dict[str, Any], known: Mask, canvas: Grid) -> Panorama:
    height, width = map(int, facts["frame"])
    whole = [(0, side) for side in facts["shape"][:2]]
    rows, columns = (slice(*map(int, ends)) for ends in facts["picture"] or whole)
    sides = zip((rows, columns), (height, width), whole, strict=True)
    fits = all(0 <= x.start < x.start + side <= x.stop <= full for x, side, (_, full) in sides)
    if not fits or known.dtype != bool or known.shape != (canvas.height, canvas.width):
        raise ValueError("its panorama does not suit its frames")
    return Panorama(Grid(height, width), known, (rows, columns) if facts["picture"] else None)


def fit_to_samples(samples: Samples, sensitivity: float, pool: Executor) -> Background:
    """The background of a shot, by the model that suits its foreground."""
    # The pool supplies the parallelism, and sums then come out the same on any machine.
    with serial_blas:
        levels = Levels.measure(samples.own)
        model, detail, residuals = _behind_added_light(samples, levels) or _behind_objects(
            samples, levels, sensitivity, pool
        )
    release_memory()
    panorama = Panorama.of(samples)
    return Background(
        samples.shape,
        samples.dtype,
        model,
        detail,
        shaking=samples.shaking,
        residuals=residuals,
        panorama=panorama,
    )


Parts = tuple[Model, DetailSource, Floats | None]
"""A background's model, detail and residuals."""


def _behind_objects(samples: Samples, levels: Levels, sensitivity: float, pool: Executor) -> Parts:
    """Find the plate and what occludes it, and then fit a subspace to the rest."""
    images, local, seen = samples.images, len(samples.indices), samples.seen
    design = fit_design(images, seen, local, levels, sensitivity, pool)
    release_memory()
    model = Model(regress(images, levels, design, pool), levels)
    best = design.weights >= design.weights.max(axis=0)
    detail = DetailSource(samples.originals, samples.transforms, design.gains, best)
    return model, detail, sample_residuals(model, images[:local], seen)


def _behind_added_light(samples: Samples, levels: Levels) -> Parts | None:
    """Under a microscope, the foreground may add to the background in place of hiding it."""
    own, times = without_blanks(samples.own), samples.indices
    if activity := find_activity(own, times, levels):
        grids, moves = samples.grids, samples.transforms[: len(own)]
        if samples.shaking:
            own = filled_in(own, (~footprint(x, grids.frame, grids.model) for x in moves))
        fit, sources, clear = fit_baseline(own, times, levels, activity)
        model = Model(fit, levels, sources)
    elif not samples.grids.canvas and (particles := Particles.recognise(own, levels, samples.pair)):
        fit, clear = particles.fit_ground(own, levels)
        model = Model(fit, levels, particles=particles)
    else:
        return None
    best = np.pad(clear | ~clear.any(axis=0), [(0, len(samples.images) - len(own)), (0, 0), (0, 0)])
    gains = np.ones(len(best), np.float32)
    return model, DetailSource(samples.originals, samples.transforms, gains, best), None


def to_image(
    layers: Sequence[Floats], weights: Sequence[float], shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Image:
    """One full-size background, or the weighted sum of two, in the form of a frame."""
    values = layers[0]
    if len(layers) > 1:
        values = np.asarray(cv2.addWeighted(values, weights[0], layers[1], weights[1], 0))
    values = values.reshape(shape)
    if dtype.kind == "f":
        return values.astype(dtype)
    if dtype == np.uint8:  # The same as below, several times as fast.
        _, positive = cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO, dst=values)
        return cv2.convertScaleAbs(positive).reshape(shape)
    limits = np.iinfo(dtype)
    rounded: Image = np.rint(values, dtype=np.float64).clip(limits.min, limits.max)
    return rounded.astype(dtype)
