"""`denoise_image`, its result, and the table of methods."""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmingle.cpu import default_threads
from unmingle.differences import signed_difference
from unmingle.errors import InputError
from unmingle.image.lowrank import PatchAutoencoder, PatchPCP
from unmingle.image.method import Method, Task
from unmingle.image.patches import DetectAndInpaint
from unmingle.image.samples import Mask, Samples, colour_channels
from unmingle.image.survey import survey
from unmingle.image.tiles import Workers
from unmingle.progress import Progress, silent

METHODS: dict[str, Method] = {
    "patches": DetectAndInpaint(),
    "pcp": PatchPCP(),
    "rae": PatchAutoencoder(),
}


@dataclass(frozen=True, eq=False)
class Denoised:
    """A restored image and its noise. ``image = clean + noise``, and all have one shape."""

    image: NDArray[Any] = field(repr=False)
    """The input."""
    clean: NDArray[Any] = field(repr=False)
    """The restored image, in the input's dtype and with its alpha unchanged."""
    corrupted: Mask = field(repr=False)
    """A bool array, true at the samples that were classified as impulses."""
    kind: str
    """One of "salt and pepper", "random values", both joined by "and", "hot pixels", "dead pixels"
    or "none". With "none", the default method returns the image unchanged."""
    share: float
    """The share of the grey or colour samples that are `corrupted`."""

    @cached_property
    def noise(self) -> NDArray[Any]:
        """``image − clean``, in a signed dtype that is wide enough."""
        return signed_difference(self.image, self.clean)

    @cached_property
    def mask(self) -> Mask:
        """An (H, W) bool array, true at the pixels of which any channel is `corrupted`."""
        return np.asarray(reduce(np.logical_or, np.moveaxis(colour_channels(self.corrupted), 2, 0)))


def denoise_image(
    image: ArrayLike,
    *,
    method: str = "patches",
    threads: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Denoised:
    """Remove impulse noise from an image: salt and pepper, random values or hot pixels.

    Parameters
    ----------
    image : array of shape (H, W) or (H, W, channels)
        Grey or colour, integer or floating. The last of two or four channels is alpha.
    method : {"patches", "pcp", "rae"}
        The default detects the corrupted samples, and fills only those from similar patches. The
        others return the low-rank part of a robust PCA or a robust autoencoder, which differs from
        the image everywhere.
    threads : int, optional
        By default one for each core, up to 8. The result does not depend on it.
    device : str
        The PyTorch device on which ``"rae"`` is fitted, such as ``"cuda"``.
    progress : callable, optional
        Called with the stage, such as "Restoring", the steps done and their total.

    Returns
    -------
    Denoised
    """
    image = np.asarray(image)
    samples = Samples.of(image)
    restore = choose_method(method, *image.shape[:2])
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1 up, not {threads!r}")
    workers = Workers(threads or default_threads(), progress or silent)
    noise = survey(samples, workers)
    clean, corrupted = image.copy(), np.zeros(image.shape, bool)
    outputs = colour_channels(clean), colour_channels(corrupted)
    restore(Task(samples, noise, workers, device, *outputs))
    share = np.count_nonzero(corrupted) / samples.values.size
    return Denoised(image, clean, corrupted, noise.kind if share else "none", float(share))


def choose_method(name: str, height: int, width: int) -> Method:
    """Look a method up, and check that it can take an image of this size."""
    if name not in METHODS:
        raise InputError(f"there is no method {name!r} for images; choose {', '.join(METHODS)}")
    method = METHODS[name]
    if height * width > method.max_pixels:
        raise InputError(
            f"{width} × {height} pixels is over the {method.max_pixels / 1e6:g} megapixels that "
            f"method {name} takes; the default method, patches, takes any size"
        )
    return method
