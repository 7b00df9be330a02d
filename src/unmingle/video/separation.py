"""`separate_video` and `fit_background`: check what is asked for, and put the stages together."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.media import Clip, open_clip
from unmingle.media.files import FilePath
from unmingle.progress import Progress, silent
from unmingle.video.background import Background
from unmingle.video.grid import Grid
from unmingle.video.learned import NETWORKS, Learned, load_network
from unmingle.video.lowrank import LowRank
from unmingle.video.mask import Criteria, Masker
from unmingle.video.method import Method
from unmingle.video.plan import Plan, fit_view
from unmingle.video.rae import Autoencoded
from unmingle.video.rest import Rest
from unmingle.video.samples import SAMPLES, Footage
from unmingle.video.settings import (
    Region,
    check_numbers,
    frames_between,
    ignored_pixels,
    open_background,
)
from unmingle.video.stream import Separation
from unmingle.video.views import find_cuts
from unmingle.video.windowed import Windowed, pcp, ref_rpca

Source = FilePath | ArrayLike | Clip

METHODS: dict[str, Callable[[FilePath | None, str], Method]] = {
    "lowrank": lambda weights, device: LowRank(),
    "pcp": lambda weights, device: Windowed(pcp),
    "refrpca": lambda weights, device: Windowed(ref_rpca),
    "rae": lambda weights, device: Autoencoded(device),
    "corona": lambda *how: Learned(load_network("corona", *how)),
    "refrpca-net": lambda *how: Learned(load_network("refrpca-net", *how)),
}

FINENESS = {"normal": 1, "best": 2}  # Times the sides of the usual working grid.
FOR_NETWORKS = 0.85  # And of that: 720 × 480 stays whole, and 1080p fits in memory at a third.


def separate_video(
    source: Source,
    *,
    method: str = "lowrank",
    quality: str = "normal",
    sensitivity: float = 1.0,
    min_area: float = 0,
    ignore: Region | None = None,
    keep_shadows: bool = False,
    absorb_after: float | None = None,
    background: Background | FilePath | None = None,
    start: float | None = None,
    end: float | None = None,
    rate: float | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    threads: int | None = None,
    weights: FilePath | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Separation:
    """Separate footage from a fixed camera into its background and what moves in front of it.

    Parameters
    ----------
    source : path, or array of shape (T, H, W) or (T, H, W, 3)
        A video file, a folder of frames or a TIFF stack; or integer or floating frames.
        A Dask, Zarr or xarray stack is read lazily, and its dimensions' names give their order.
    method : "lowrank", "pcp", "refrpca", "rae", "corona" or "refrpca-net"
        The default projects each frame onto a planned low-rank background. The others go on to
        split what that leaves; the last two with a trained network.
    quality : "normal" or "best"
        The best draws a mask's edges along the picture's, and works at up to 1920 × 1080.
    sensitivity : float, from 0.25 to 4
        Divides the thresholds: 2 finds objects of half the contrast, and more false ones.
    min_area : float
        Drop objects of fewer pixels. By default, only those with too little evidence go.
    ignore : bool array of shape (H, W), or boxes (x, y, width, height)
        Where nothing is to be reported.
    keep_shadows : bool
        Count shadows as foreground, and so also objects that only darken the background.
    absorb_after : float
        Seconds after which an object that rests joins the background. By default it never does.
    background : Background or path
        Apply this one unchanged, instead of fitting any.
    start, end : float
        Use only the frames from `start` up to `end`, in seconds from the first.
    rate : float
        Frames a second, for a source that has no times of its own.
    channel, series : int or str
        Which channel, and which position, of a source that has several: a number from 0, or a name.
    threads : int
        Threads that separate. The result does not depend on them.
    weights : path
        A network that ``unmingle train`` wrote, in place of the one that is shipped.
    device : str
        Where a method that uses PyTorch runs, such as "cuda".
    progress : callable
        Called with the stage, "Planning" or "Separating", the steps done and their total.

    Returns
    -------
    Separation
        Iterate over it for the frames. They are computed as they are asked for.

    Raises
    ------
    InputError
        If the source or a setting cannot be used. A recording that is damaged yields all its sound
        frames and then raises `TruncatedInputError`, which lists the others.
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if weights is not None and method not in NETWORKS:
        raise InputError(f"weights are for the methods {' and '.join(NETWORKS)}, not {method}")
    if absorb_after is not None and not 0 < absorb_after < math.inf:
        raise InputError(f"the time to join the background must be above 0, not {absorb_after}")
    check_numbers(sensitivity, min_area, threads)
    scale = FOR_NETWORKS if method in NETWORKS else 1
    reading = partial(open_clip, source, rate=rate, channel=channel, series=series)
    footage = _open(reading, start, end, quality, scale)
    given = open_background(background)
    clip, progress = footage.clip, progress or silent
    if given:
        given.check_suits(clip.name, clip.shape, clip.dtype)
        footage = replace(footage, grid=given.grid)
    criteria = Criteria(sensitivity, min_area, ignored_pixels(clip, ignore), keep_shadows)
    return Separation(
        Plan(footage, METHODS[method](weights, device), sensitivity, progress, given),
        Masker(Grid(*clip.shape[:2]), footage.grid, criteria),
        Rest(footage, absorb_after) if absorb_after else None,
        quality == "best",
        threads or default_threads(),
        progress,
    )


def fit_background(
    source: Source,
    *,
    start: float | None = None,
    end: float | None = None,
    quality: str = "normal",
    sensitivity: float = 1.0,
    rate: float | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Background:
    """Fit one background to a recording of one view, to save it or to apply it to others.

    The parameters are those of `separate_video`. The scene need not be empty.
    """
    check_numbers(sensitivity, 0, threads)
    reading = partial(open_clip, source, rate=rate, channel=channel, series=series)
    footage, report = _open(reading, start, end, quality), progress or silent
    samples = footage.take_samples(footage.frames, lambda done: report("Planning", done, SAMPLES))
    if cuts := find_cuts(samples.indices, samples.images, footage.read):
        raise InputError(
            f"{footage.clip.name}: the view changes at {footage.clip.times[cuts[0]]:.2f} s;"
            " choose one view with start and end"
        )
    with ThreadPoolExecutor(threads or default_threads()) as pool:
        return fit_view(footage, footage.frames, samples, sensitivity, pool)


def _open(
    reading: Callable[[], Clip],
    start: float | None,
    end: float | None,
    quality: str,
    scale: float = 1,
) -> Footage:
    if quality not in FINENESS:
        raise InputError(f"quality must be {' or '.join(FINENESS)}, not {quality!r}")
    clip = reading()
    grid = Grid.working(clip.shape, scale * FINENESS[quality])
    return Footage(clip, frames_between(clip, start, end), grid)
