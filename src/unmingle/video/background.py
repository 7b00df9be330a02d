"""The empty scene of one view, with the ways in which it varies."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from threading import Lock
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory, serial_blas
from unmingle.errors import InputError, UnmingleWarning
from unmingle.media import Image
from unmingle.media.archive import read_archive, write_archive
from unmingle.media.files import FilePath
from unmingle.video.fitting import fit_design
from unmingle.video.grid import Floats, Grid
from unmingle.video.levels import Levels
from unmingle.video.model import Model
from unmingle.video.motion import Affine, rescale, warp
from unmingle.video.regression import Fit, regress
from unmingle.video.samples import Samples
from unmingle.video.scenery import compose, gather_detail
from unmingle.video.shake import Sentry, Steadier, strays
from unmingle.video.sketch import View, sketch

KIND, FORMAT = "background", 1


class Background:
    """Made by `fit_background` or `Background.load`, for `separate_video` or `LiveSeparator`."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        fit: Fit,
        levels: Levels,
        detail: Callable[[], Floats] | None,
        shaking: bool,
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self.grid, self.model = Grid(*fit.variance.shape[1:]), Model(fit, levels)
        self.steadier: Steadier | Sentry = (Steadier.on if shaking else Sentry)(self.model.plate)
        self._fit, self._gather, self._lock = fit, detail, Lock()

    @classmethod
    def of_samples(
        cls,
        samples: Samples,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        sensitivity: float,
        pool: Executor,
    ) -> Self:
        images, local = samples.images, len(samples.indices)
        motions: list[Affine | None] = [None] * len(images)
        # The pool supplies the parallelism, and sums then come out the same on any machine.
        with serial_blas:
            if steadier := Steadier.if_needed(images[:local], pool):
                motions = list(pool.map(steadier.locate, images))
                images = list(pool.map(partial(warp, back=True), images, motions))
            levels = Levels.measure(images[:local])
            design = fit_design(images, local, levels, sensitivity, pool)
            release_memory()
            fit = regress(images, levels, design, pool)
        release_memory()
        grid, detail = Grid(*images[0].shape[:2]), None
        if grid != Grid(*shape[:2]):
            best = design.weights >= design.weights.max(axis=0)
            detail = partial(
                gather_detail, samples.reread, motions, design.gains, best, grid, shape
            )
        return cls(shape, dtype, fit, levels, detail, steadier is not None)

    @property
    def plate(self) -> Image:
        """The empty scene in its ordinary light, in the shape and dtype of a frame."""
        layer = partial(self.enlarge, lambda: self.model.plate, 1.0, None)
        return compose(self.shape, self.dtype, [layer], [1.0])

    def enlarge(self, small: Callable[[], Floats], gain: float, motion: Affine | None) -> Floats:
        """A background from the working grid, with its detail at `gain` times the depth."""
        full = Grid(*self.shape[:2])
        enlarged = full.resample(small())
        with self._lock:
            detail = self._detail
        if detail is not None:
            cv2.scaleAdd(detail, gain, enlarged, dst=enlarged)
        return warp(enlarged, rescale(motion, self.grid, full))

    @cached_property
    def _detail(self) -> Floats | None:
        return self._gather() if self._gather else None

    def check_suits(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if (shape, dtype) != (self.shape, self.dtype):
            raise InputError(
                f"{name}: has {dtype} frames of shape {shape}, but the background was fitted to"
                f" {self.dtype} frames of shape {self.shape}"
            )

    def follow(self, name: str, probes: Sequence[NDArray[Any]]) -> Steadier | Sentry:
        """What steadies another recording, whose camera may have been nudged since."""
        steadier, view = Steadier.on(self.model.plate), View([sketch(self.model.plate)])
        motions = list(map(steadier.locate, probes))
        lost = [sketch(x) for x, motion in zip(probes, motions, strict=True) if motion is None]
        if view.gives_way_to([one for one in lost if view.excludes(one)]):
            message = f"{name}: does not seem to show the view of the background throughout"
            warnings.warn(message, UnmingleWarning, stacklevel=2)
        return steadier if strays(motions, probes[0].shape) else self.steadier

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the detail itself, not the open clip behind it.
        detail = None if self._detail is None else partial(np.asarray, self._detail)
        parts = self._fit, self.model.levels, detail, isinstance(self.steadier, Steadier)
        return type(self), (self.shape, self.dtype, *parts)

    def save(self, path: FilePath) -> None:
        """Write a NumPy ``.npz`` archive, whole or not at all."""
        levels = self.model.levels
        facts = {
            "shape": self.shape,
            "dtype": self.dtype.name,
            "shaking": isinstance(self.steadier, Steadier),
        }
        facts |= {"black": levels.black, "step": levels.step}
        arrays = {"images": self._fit.images, "variance": self._fit.variance}
        arrays |= {} if self._detail is None else {"detail": self._detail}
        write_archive(path, KIND, FORMAT, facts, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote."""
        facts, arrays = read_archive(path, KIND, FORMAT)
        try:
            shape, dtype = tuple(map(int, facts["shape"])), np.dtype(facts["dtype"])
            fit, detail = Fit(arrays["images"], arrays["variance"]), arrays.get("detail")
            levels = Levels(float(facts["black"]), float(facts["step"]))
            _, height, width, channels = fit.images.shape
            full = (*shape[:2], channels)
            if (
                shape[2:] != {1: (), 3: (3,)}[channels]
                or fit.variance.shape != (2, height, width)
                or full != (fit.images.shape[1:] if detail is None else detail.shape)
                or not (fit.images.size and levels.step > 0 and dtype.kind in "iuf")
                or not all(x.dtype == np.float32 and np.isfinite(x).all() for x in arrays.values())
            ):
                raise ValueError("its arrays do not agree")
            gather = None if detail is None else partial(np.asarray, detail)
            return cls(shape, dtype, fit, levels, gather, bool(facts["shaking"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is a damaged background: {error}") from error
