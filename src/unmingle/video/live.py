"""`LiveSeparator`: separation of frames that arrive one at a time."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.media import Clip, Image, open_clip
from unmingle.media.files import FilePath
from unmingle.video.background import Background
from unmingle.video.background.model import THRESHOLD
from unmingle.video.camera.signatures import COMPARED, ShotSignature, Signature, signature
from unmingle.video.checks import check_numbers, open_background
from unmingle.video.defects import DefectWatch
from unmingle.video.filters import blur
from unmingle.video.findings import flooding, is_flooded
from unmingle.video.footage import SAMPLES
from unmingle.video.grid import Grid, Mask
from unmingle.video.masks.segmenter import MaskConfig, Segmenter
from unmingle.video.methods import MethodOptions, open_method
from unmingle.video.plan import CHUNK
from unmingle.video.records import Logits, Window
from unmingle.video.regions import Region, Regions, pixels_to_ignore
from unmingle.video.shots import ENDLESS, Shot, adopt, fit_images

NAME = "the stream"
GROWTH = 1.4  # The background is fitted again when this many times the frames have been seen,
LONGEST_WAIT = 250  # or this many more.
SPECKLE = 5  # Pixels over which scores are averaged, so that noise is no change.
ALARMING = 0.15  # Share of a frame that has to change for the view to be in doubt.


class LiveSeparator:
    """Gives each frame's mask at once, from that frame and the earlier ones alone.

    This is `separate_video` without look-ahead, for a live camera. It keeps samples of the last
    few thousand frames, and refits its background to them at least every 250 frames. It starts
    afresh after a cut.

    Parameters
    ----------
    method : "refrpca-net", "lowrank" or "corona"
        "lowrank" is several times as fast as the networks, and less accurate.
    sensitivity, min_area, ignore, keep_shadows, threads, weights, device
        As for `separate_video`.
    background : Background or path
        A saved background to use unchanged. Nothing is then learned from the frames.
    wait : bool
        If true, a call waits while the background is refitted, so the masks are reproducible. If
        false, the fit runs on another thread, and calls use the old background until it ends.
    """

    def __init__(
        self,
        *,
        method: str = "refrpca-net",
        sensitivity: float = 1.0,
        min_area: float = 0,
        ignore: Region | None = None,
        keep_shadows: bool = False,
        background: Background | FilePath | None = None,
        wait: bool = True,
        threads: int | None = None,
        weights: FilePath | None = None,
        device: str = "cpu",
    ) -> None:
        check_numbers(sensitivity, min_area, threads)
        self._config, self._ignore = MaskConfig(sensitivity, min_area, None, keep_shadows), ignore
        self._method = open_method(method, MethodOptions(sensitivity, weights, device))
        if not self._method.fits_background:
            raise InputError(f"the method {method} needs many frames at once, and cannot run live")
        self._given = open_background(background)
        self._wait, self._threads = wait, threads or default_threads()
        self._fitter = ThreadPoolExecutor(1, "unmingle-fit")
        self._flooded, self._watch = 0, DefectWatch()
        self._first: Clip | None = None
        self._shot: Shot | None
        self._previous: list[NDArray[Any]]
        self._forget()

    def __call__(self, frame: NDArray[Any]) -> Mask:
        """Return the (H, W) bool mask of the next `frame`, which is (H, W) or (H, W, 3).

        Every frame must have the shape and dtype of the first. The caller may reuse its buffer.
        """
        image = self._checked(np.asarray(frame))
        if self._watch.see(image):  # The samples so far have the new defects in them.
            self._forget()
        defects = self._watch.defects.not_objects() if self._given else self._watch.defects
        reduced = np.array(self._grid.resample(defects.fill(image)))
        if self._given is None:
            self._learn(reduced)
        elif len(self._samples) < 2:
            self._samples.append(reduced)
            self._shot = adopt(NAME, ENDLESS, self._given, self._samples)
            for finding in self._shot.findings:
                finding.warn()
        frames = [*self._previous, reduced]
        self._previous = frames[-1:] if self._method.context else []
        if self._shot is None:
            return np.zeros(np.shape(frame)[:2], bool)
        window = Window.register(frames, self._grid, self._shot.stabiliser, np.s_[-1:])
        estimate = self._method(window, self._shot.model)
        changed = mask = defects.clear(self._segmenter(window, estimate, -1), image)
        if isinstance(estimate.sparse, Logits):  # A network sees no object in a view that is new.
            scores, _ = estimate.background.model.score(
                window.images[-1:], estimate.coefficients[-1:]
            )
            changed = self._segmenter.allowed(blur(scores[0], SPECKLE) > THRESHOLD)
        if self._given is None and self._is_cut(window.images[-1], changed):
            self._forget()
        self._flooded = self._flooded + 1 if is_flooded(changed) else 0
        # A cut would have been recognised by now.
        if self._flooded == COMPARED + 1 and (
            flood := flooding(NAME, self._flooded, self._flooded)
        ):
            flood.warn()
        return mask

    def _checked(self, frame: NDArray[Any]) -> Image:
        """A frame as any clip would give it."""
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
        return next(clip.read(range(1))).image

    def _begin(self, clip: Clip) -> None:
        self._grid = self._given.grid if self._given else Grid.working(clip.shape)
        if self._given:
            self._given.check_suits(NAME, clip.shape, clip.dtype)
        ignored = pixels_to_ignore(clip.name, clip.shape, self._ignore, Regions())
        config = replace(self._config, ignore=ignored)
        self._segmenter = Segmenter(Grid(*clip.shape[:2]), self._grid, config)
        self._first = clip

    def _forget(self) -> None:
        self._samples: list[NDArray[Any]] = []
        self._previous = []
        self._unusual: list[Signature] = []
        self._seen, self._spacing, self._due = 0, 1, 2
        self._shot = None
        self._fitting: Future[Shot] | None = None

    def _learn(self, frame: NDArray[Any]) -> None:
        if self._seen % self._spacing == 0:
            self._samples.append(frame)
        if len(self._samples) > SAMPLES:
            if self._spacing * SAMPLES < CHUNK:
                self._samples, self._spacing = self._samples[::2], 2 * self._spacing
            else:
                del self._samples[0]
        self._seen += 1
        if self._seen >= self._due and not self._fitting:
            self._due = min(round(GROWTH * self._seen), self._seen + LONGEST_WAIT)
            self._fitting = self._fitter.submit(self._fit, self._samples.copy())
        if self._fitting and (self._wait or self._fitting.done()):
            fitting, self._fitting = self._fitting, None
            self._shot = fitting.result()

    def _fit(self, images: list[NDArray[Any]]) -> Shot:
        with ThreadPoolExecutor(self._threads) as pool:
            return fit_images(images, self._method, pool)

    def _is_cut(self, frame: NDArray[Any], changed: Mask) -> bool:
        """Whether the last few frames are like one another, and unlike the samples before them."""
        if np.count_nonzero(changed) < ALARMING * changed.size:
            self._unusual.clear()
            return False
        if not self._unusual:
            self._earlier = ShotSignature(
                list(map(signature, self._samples[-COMPARED - 1 : -1] or self._samples))
            )
        self._unusual = [*self._unusual[1 - COMPARED :], signature(frame)]
        return len(self._unusual) == COMPARED and self._earlier.is_cut_to(self._unusual)
