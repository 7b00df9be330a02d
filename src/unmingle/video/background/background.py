"""The empty scene of one shot, at the size and depth of its frames, and its file."""

from collections.abc import Sequence
from concurrent.futures import Executor
from threading import Lock
from typing import Any, Self

import cv2
import numpy as np

from unmingle.cpu import release_memory, serial_blas
from unmingle.errors import InputError
from unmingle.media import Image
from unmingle.media.archive import read_archive, write_archive
from unmingle.media.files import FilePath
from unmingle.video.background.detail import DetailSource
from unmingle.video.background.fitting import fit_design
from unmingle.video.background.model import Model
from unmingle.video.background.regression import Fit, regress
from unmingle.video.background.variation import sample_residuals
from unmingle.video.camera.registration import Affine, rescale, warp
from unmingle.video.footage import Samples
from unmingle.video.grid import Floats, Grid
from unmingle.video.levels import Levels

KIND, FORMAT = "background", 1


class Background:
    """An image of the empty scene, with a low-rank model of how it varies, and its noise level.

    It comes from `fit_background` or `Background.load`. Give it to `separate_video` or
    `LiveSeparator` to apply it to other recordings from the same camera position.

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
    ) -> None:
        self.residuals = residuals
        self.shape, self.dtype, self.model, self.shaking = shape, dtype, model, shaking
        self.grid = Grid(*model.noise.shape)
        self._detail = None if self.grid == Grid(*shape[:2]) else detail
        self._lock = Lock()

    @property
    def plate(self) -> Image:
        """The empty scene in its ordinary light, in the shape and dtype of a frame."""
        return to_image([self._enlarge(self.model.plate, 1.0)], [1.0], self.shape, self.dtype)

    def render(
        self, coefficients: Floats, transform: Affine | None, gains: Floats | None = None
    ) -> Floats:
        """The background of one frame at its full size, moved to where its camera points."""
        enlarged = self._enlarge(self.model.background(coefficients, gains), float(coefficients[0]))
        return warp(enlarged, rescale(transform, self.grid, Grid(*self.shape[:2])))

    def _enlarge(self, image: Floats, gain: float) -> Floats:
        enlarged = Grid(*self.shape[:2]).resample(image)
        if (detail := self._gathered()) is not None:
            cv2.scaleAdd(detail, gain, enlarged, dst=enlarged)
        return enlarged

    def _gathered(self) -> Floats | None:
        with self._lock:
            if isinstance(self._detail, DetailSource):
                self._detail = self._detail.gather(self.grid, self.shape)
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
        return type(self), arguments, {"shaking": self.shaking, "residuals": self.residuals}

    def save(self, path: FilePath) -> None:
        """Write a NumPy ``.npz`` archive to `path`. The file is replaced atomically."""
        fit, levels, detail = self.model.fit, self.model.levels, self._gathered()
        facts = {"shape": self.shape, "dtype": self.dtype.name, "shaking": self.shaking}
        facts |= {"black": levels.black, "step": levels.step}
        arrays = {"images": fit.images, "variance": fit.variance}
        arrays |= {} if detail is None else {"detail": detail}
        arrays |= {} if self.residuals is None else {"residuals": self.residuals}
        write_archive(path, KIND, FORMAT, facts, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the background that `save` wrote to `path`. A bad file raises `InputError`."""
        facts, arrays = read_archive(path, KIND, FORMAT)
        try:
            shape, dtype = tuple(map(int, facts["shape"])), np.dtype(facts["dtype"])
            fit, detail = Fit(arrays["images"], arrays["variance"]), arrays.get("detail")
            levels = Levels(float(facts["black"]), float(facts["step"]))
            _, height, width, channels = fit.images.shape
            full, residuals = (*shape[:2], channels), arrays.get("residuals")
            half = ((height + 1) // 2, (width + 1) // 2, channels)
            if (
                shape[2:] != {1: (), 3: (3,)}[channels]
                or fit.variance.shape != (2, height, width)
                or full != (fit.images.shape[1:] if detail is None else detail.shape)
                or (residuals is not None and (residuals.shape[1:] != half or len(residuals) < 2))
                or not (fit.images.size and levels.step > 0 and dtype.kind in "iuf")
                or not all(x.dtype == np.float32 and np.isfinite(x).all() for x in arrays.values())
            ):
                raise ValueError("its arrays do not agree")
            model, shaking = Model(fit, levels), bool(facts["shaking"])
            return cls(shape, dtype, model, detail, shaking=shaking, residuals=residuals)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is a damaged background: {error}") from error


def fit_to_samples(samples: Samples, sensitivity: float, pool: Executor) -> Background:
    """Find the plate and what occludes it, and then fit a subspace to the rest."""
    images, local = samples.images, len(samples.indices)
    # The pool supplies the parallelism, and sums then come out the same on any machine.
    with serial_blas:
        levels = Levels.measure(images[:local])
        design = fit_design(images, local, levels, sensitivity, pool)
        release_memory()
        model = Model(regress(images, levels, design, pool), levels)
        residuals = sample_residuals(model, images[:local])
    release_memory()
    best = design.weights >= design.weights.max(axis=0)
    detail = DetailSource(samples.originals, samples.transforms, design.gains, best)
    return Background(
        samples.shape, samples.dtype, model, detail, shaking=samples.shaking, residuals=residuals
    )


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
