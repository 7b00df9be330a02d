"""Spots in a grey picture: the band-pass filter that shows them, its noise, and its peaks."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import dilate, look_up, regions
from unmingle.video.grid import Floats, Mask

SURROUND = 3.0  # The width of what a spot must stand out from, in its own widths.
LEAST_NOISE = 0.25  # Levels. A drawn or denoised picture has none, and everything would be certain.


def gaussian(image: Floats, width: float) -> Floats:
    """Widths are standard deviations in pixels."""
    kernel = cv2.getGaussianKernel(2 * round(2.5 * width) + 1, width)
    # Not GaussianBlur, whose threads would compete with ours.
    return np.asarray(cv2.sepFilter2D(image, -1, kernel, kernel), np.float32)


def band_pass(image: Floats, width: float) -> Floats:
    """A difference of Gaussians that is matched to spots of this width."""
    return gaussian(image, width) - gaussian(image, SURROUND * width)


@cache
def noise_gain(width: float) -> float:
    """The deviation that `band_pass` leaves of white noise."""
    impulse = np.pad(np.ones((1, 1), np.float32), round(3 * SURROUND * width))
    return float(np.linalg.norm(band_pass(impulse, width)))


def grain(image: Floats) -> Floats:
    """What is too fine to be a spot. White noise keeps its deviation."""
    curvature = np.array([1, -2, 1]) / np.sqrt(6)
    return np.asarray(cv2.sepFilter2D(image, -1, curvature, curvature), np.float32)


def tremor(changes: Floats, picture: Floats, trust: Floats | float = 1.0) -> Floats:
    """The part of (N, h, w) changes that slight shifts of the whole picture explain."""
    slopes = np.array(np.gradient(picture))
    design, targets = ((x * trust).reshape(len(x), -1) for x in (slopes, changes))
    shifts = np.linalg.lstsq(design @ design.T, design @ targets.T)[0]
    return np.asarray(np.tensordot(shifts.T, slopes, 1), np.float32)


def deviation(values: Floats) -> float:
    """That of the normal noise around zero that most of the values are."""
    return float(np.median(np.abs(values))) / 0.6745


def peaks(image: Floats, least: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns of the local maxima that are above `least`, but for the border's."""
    rows, columns = np.nonzero(((image > least) & (image == dilate(image, 3)))[1:-1, 1:-1])
    return rows + 1, columns + 1


def seeded(mask: Mask, seeds: Mask) -> Mask:
    """The regions of a mask that hold a seed."""
    count, labels = regions(mask)
    return look_up(np.bincount(labels[seeds & mask], minlength=count) > 0, labels)


def curvatures(image: Floats) -> tuple[Floats, Floats]:
    """How sharply an image falls away on both sides of each pixel: the least way, and the most."""
    across, down, twist = (
        cv2.Sobel(image, -1, dx, 2 - dx, scale=-1 / 4, borderType=cv2.BORDER_REFLECT)
        for dx in (2, 0, 1)
    )
    mean = np.asarray((across + down) / 2, np.float32)
    spread = np.asarray(cv2.magnitude((across - down) / 2, twist), np.float32)
    return mean - spread, mean + spread
