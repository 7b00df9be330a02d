"""`separate_video`: plan, then stream frames through a method and the mask stage."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import default_threads
from unmingle.errors import InputError, UnmingleWarning
from unmingle.media import Clip, Image, Picture, open_clip
from unmingle.progress import Progress
from unmingle.video.frame import Frame
from unmingle.video.grid import Grid
from unmingle.video.lowrank import LowRank
from unmingle.video.mask import Evidence, Masker
from unmingle.video.method import Method
from unmingle.video.pipeline import in_order, read_ahead, windows
from unmingle.video.plan import Plan, Share
from unmingle.video.rae import Autoencoded
from unmingle.video.scenery import compose
from unmingle.video.settings import Region, check_numbers, frames_between, ignored_pixels
from unmingle.video.windowed import Windowed, pcp, ref_rpca

METHODS: dict[str, Callable[[str], Method]] = {
    "lowrank": lambda device: LowRank(),
    "pcp": lambda device: Windowed(pcp),
    "refrpca": lambda device: Windowed(ref_rpca),
    "rae": Autoencoded,
}

FLOODED = 0.6  # Share of a frame above which its mask is more likely a failure than an object.


def separate_video(
    source: str | os.PathLike[str] | NDArray[Any] | Clip,
    *,
    method: str = "lowrank",
    sensitivity: float = 1.0,
    min_area: float = 0,
    ignore: Region | None = None,
    start: float | None = None,
    end: float | None = None,
    rate: float | None = None,
    threads: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> "Separation":
    """Separate footage from a fixed camera into its background and what moves in front of it.

    Parameters
    ----------
    source : path, or array of shape (T, H, W) or (T, H, W, 3)
        A video file, a folder of frames or a TIFF stack; or integer or floating frames.
    method : "lowrank", "pcp" or "refrpca"
        The default projects each frame onto a planned low-rank background. The others go on to
        solve a robust PCA of what that leaves in each window of frames.
    sensitivity : float, from 0.25 to 4
        Divides the thresholds: 2 finds objects of half the contrast, and more false ones.
    min_area : float
        Drop objects of fewer pixels. By default, only those with too little evidence go.
    ignore : bool array of shape (H, W), or boxes (x, y, width, height)
        Where nothing is to be reported.
    start, end : float
        Use only the frames from `start` up to `end`, in seconds from the first.
    rate : float
        Frames a second, for a source that has no times of its own.
    threads : int
        Threads that separate. The result does not depend on them.
    progress : callable
        Called with the stage, "Planning" or "Separating", the steps done and their total.

    Returns
    -------
    Separation
        Iterate over it for the frames. They are computed as they are asked for.

    Raises
    ------
    InputError
        If the source or a setting cannot be used. A recording that breaks off yields its good
        frames and then raises `TruncatedInputError`.
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    check_numbers(sensitivity, min_area, threads)
    clip = open_clip(source, rate=rate)
    progress = progress or (lambda stage, done, total: None)
    return Separation(
        Plan(
            clip, frames_between(clip, start, end), METHODS[method](device), sensitivity, progress
        ),
        Masker(clip.shape, sensitivity, min_area, ignored_pixels(clip, ignore)),
        threads or default_threads(),
        progress,
    )


class Separation:
    """The frames of a clip, separated as they are iterated over. Made by `separate_video`."""

    def __init__(self, plan: Plan, masker: Masker, threads: int, progress: Progress) -> None:
        self.clip, self.frames = plan.clip, plan.frames
        self._plan, self._method, self._masker = plan, plan.method, masker
        self._threads, self._progress = threads, progress
        self._grid = Grid.working(plan.clip.shape)

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def plate(self) -> Image:
        """The empty scene at the start of the recording, in the shape and dtype of a frame."""
        with ThreadPoolExecutor(self._threads) as pool:
            return compose(self.clip, [self._plan.opening(pool).plate], [1.0])

    def __iter__(self) -> Iterator[Frame]:
        height, width = self.clip.shape[:2]
        pictures = windows(self.clip.read(self.frames), self._method.window(height * width))
        done = flooded = 0
        with ThreadPoolExecutor(self._threads) as pool, closing(read_ahead(pictures)) as reader:

            def start(window: list[Picture]) -> Future[list[Frame]]:
                shares = self._plan.shares(range(window[0].index, window[-1].index + 1), pool)
                return pool.submit(self._separate, window, shares)

            for frames in in_order(start, reader, self._threads):
                for frame in frames:
                    done += 1
                    flooded += int(np.count_nonzero(frame.mask)) > FLOODED * frame.mask.size
                    self._progress("Separating", done, max(done, len(self)))
                    yield frame
        if flooded > done / 10:
            warnings.warn(
                f"{self.clip.name}: most of the picture is foreground in {flooded} of {done}"
                " frames; if the camera moves or the video cuts, separate each view by itself",
                UnmingleWarning,
                stacklevel=2,
            )

    def _separate(self, window: Sequence[Picture], shares: Sequence[Share]) -> list[Frame]:
        reduced = np.array([self._grid.resample(picture.image) for picture in window])
        estimates = [share.stretch.explain(reduced) for share in shares]
        frames = []
        for t, picture in enumerate(window):
            weights = [float(share.weights[t]) for share in shares]
            evidence = Evidence.blend([each[t].evidence for each in estimates], weights)
            layers = [
                partial(share.stretch.scenery.enlarge, each[t].background, each[t].gain)
                for share, each in zip(shares, estimates, strict=True)
            ]
            background = cache(partial(compose, self.clip, layers, weights))
            mask = self._masker(evidence)
            frames.append(Frame(picture.index, picture.time, picture.image, mask, background))
        return frames
