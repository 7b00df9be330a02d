"""`LiveSeparator`: the default method for frames that arrive one at a time."""

import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import default_threads
from unmingle.errors import InputError, UnmingleWarning
from unmingle.media import Clip, open_clip
from unmingle.media.files import FilePath
from unmingle.video.background import Background
from unmingle.video.grid import Grid, Mask
from unmingle.video.lowrank import LowRank
from unmingle.video.mask import Criteria, Masker
from unmingle.video.plan import STRETCH
from unmingle.video.samples import SAMPLES, Samples, showing_scene
from unmingle.video.settings import Region, check_numbers, ignored_pixels, open_background
from unmingle.video.sketch import WITNESSES, View, sketch
from unmingle.video.stream import FLOODED, flood_warning
from unmingle.video.stretch import Stretch

NAME = "the stream"
GROWTH = 1.4  # The background is fitted again when this many times the frames have been seen,
LONGEST_WAIT = 250  # or this many more.
ALARMING = 0.15  # Share of a frame that has to be foreground for the view to be in doubt.


class LiveSeparator:
    """Gives each frame's mask at once, from that frame and the earlier ones alone.

    It keeps samples of the last few thousand frames, and fits its background to them again from
    time to time. It starts afresh when the view changes.

    Parameters
    ----------
    sensitivity, min_area, ignore, keep_shadows, threads
        As for `separate_video`.
    background : Background or path
        Use this one unchanged, and learn nothing.
    wait : bool
        If true, a frame that is due a new background waits for it, and the masks depend on the
        frames alone. If false, the fit runs beside the frames, and the last background serves.
    """

    def __init__(
        self,
        *,
        sensitivity: float = 1.0,
        min_area: float = 0,
        ignore: Region | None = None,
        keep_shadows: bool = False,
        background: Background | FilePath | None = None,
        wait: bool = True,
        threads: int | None = None,
    ) -> None:
        check_numbers(sensitivity, min_area, threads)
        self._criteria, self._ignore = Criteria(sensitivity, min_area, None, keep_shadows), ignore
        self._given = open_background(background)
        self._wait, self._threads = wait, threads or default_threads()
        self._fitter = ThreadPoolExecutor(1, "unmingle-fit")
        self._flooded = 0
        self._first: Clip | None = None
        self._stretch: Stretch | None
        self._forget()

    def __call__(self, frame: NDArray[Any]) -> Mask:
        """The (H, W) mask of an (H, W) or RGB (H, W, 3) frame, which the caller may then reuse."""
        reduced = self._reduce(np.asarray(frame))
        if self._given is None:
            self._learn(reduced)
        elif self._stretch and len(self._samples) < 2:
            self._samples.append(reduced)
            steadier = self._given.follow(NAME, self._samples)
            self._stretch = replace(self._stretch, steadier=steadier)
        if self._stretch is None:
            return np.zeros(np.shape(frame)[:2], bool)
        (account,) = self._stretch([reduced])
        mask = self._masker(account.estimate.evidence, account.motion)
        if self._given is None and self._view_has_changed(account.steadied, mask):
            self._forget()
        self._flooded = self._flooded + 1 if np.count_nonzero(mask) > FLOODED * mask.size else 0
        if self._flooded == WITNESSES + 1:  # A cut would have been recognised by now.
            message = flood_warning(NAME, self._flooded, self._flooded) or ""
            warnings.warn(message, UnmingleWarning, stacklevel=2)
        return mask

    def _reduce(self, frame: NDArray[Any]) -> NDArray[Any]:
        """Check a frame as any clip is checked, and copy it onto the working grid."""
        if frame.ndim not in (2, 3):
            raise InputError(f"a frame must be (H, W) or (H, W, 3), not {frame.shape}")
        clip = open_clip(np.broadcast_to(frame, (2, *frame.shape)))
        if self._first is None:
            self._begin(clip)
        elif (clip.shape, clip.dtype) != (self._first.shape, self._first.dtype):
            raise InputError(
                f"this frame is {clip.dtype} {clip.shape},"
                f" but the first was {self._first.dtype} {self._first.shape}"
            )
        return np.array(self._grid.resample(next(clip.read(range(1))).image))

    def _begin(self, clip: Clip) -> None:
        self._grid = self._given.grid if self._given else Grid.working(clip.shape)
        if self._given:
            self._given.check_suits(NAME, clip.shape, clip.dtype)
            self._stretch = _ready(self._given)
        criteria = replace(self._criteria, ignore=ignored_pixels(clip, self._ignore))
        self._masker = Masker(Grid(*clip.shape[:2]), self._grid, criteria)
        self._first = clip

    def _forget(self) -> None:
        self._samples: list[NDArray[Any]] = []
        self._strangers: list[list[NDArray[Any]]] = []
        self._seen, self._spacing, self._due = 0, 1, 2
        self._stretch = None
        self._fitting: Future[Stretch] | None = None

    def _learn(self, frame: NDArray[Any]) -> None:
        if self._seen % self._spacing == 0:
            self._samples.append(frame)
        if len(self._samples) > SAMPLES:
            if self._spacing * SAMPLES < STRETCH:
                self._samples, self._spacing = self._samples[::2], 2 * self._spacing
            else:
                del self._samples[0]
        self._seen += 1
        if self._seen >= self._due and not self._fitting:
            self._due = min(round(GROWTH * self._seen), self._seen + LONGEST_WAIT)
            self._fitting = self._fitter.submit(self._fit, self._samples.copy())
        if self._fitting and (self._wait or self._fitting.done()):
            fitting, self._fitting = self._fitting, None
            self._stretch = fitting.result()

    def _fit(self, images: list[NDArray[Any]]) -> Stretch:
        images = [images[i] for i in np.flatnonzero(showing_scene(images, len(images)))]
        samples = Samples(images, list(range(len(images))), lambda: iter(()))
        with ThreadPoolExecutor(self._threads) as pool:
            shape, dtype = images[0].shape, images[0].dtype
            background = Background.of_samples(
                samples, shape, dtype, self._criteria.sensitivity, pool
            )
        return _ready(background)

    def _view_has_changed(self, frame: NDArray[Any], mask: Mask) -> bool:
        """Whether the last few frames are like one another, and unlike the samples before them."""
        if np.count_nonzero(mask) < ALARMING * mask.size:
            self._strangers.clear()
            return False
        if not self._strangers:
            self._view = View(
                list(map(sketch, self._samples[-WITNESSES - 1 : -1] or self._samples))
            )
        self._strangers = [*self._strangers[1 - WITNESSES :], sketch(frame)]
        return len(self._strangers) == WITNESSES and self._view.gives_way_to(self._strangers)


def _ready(background: Background) -> Stretch:
    explain = LowRank().prepare(background.model, lambda count: iter(()))
    return Stretch(background, background.steadier, explain)
