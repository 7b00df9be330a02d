"""Stream the frames of a planned recording through a method and the mask stage."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np

from unmingle.errors import InputError, TruncatedInputError, UnmingleWarning
from unmingle.media import Image, Picture
from unmingle.media.damage import damage_error, losses_within
from unmingle.progress import Progress
from unmingle.video.frame import Frame
from unmingle.video.grid import Floats, Grid, Mask, dilate
from unmingle.video.mask import EVEN, Masker
from unmingle.video.motion import Affine, warp
from unmingle.video.pipeline import in_order, read_ahead, with_context
from unmingle.video.plan import Plan, Share, spans
from unmingle.video.rest import Rest
from unmingle.video.scenery import compose
from unmingle.video.stretch import Account

FLOODED = 0.75  # Share of a frame above which its mask is more likely a failure than an object.


class Separation:
    """The frames of a clip, separated as they are iterated over. Made by `separate_video`."""

    def __init__(
        self,
        plan: Plan,
        masker: Masker,
        rest: Rest | None,
        snapping: bool,
        threads: int,
        progress: Progress,
    ) -> None:
        self.clip, self.frames = plan.footage.clip, plan.footage.frames
        self.plan, self._masker, self._rest, self._snapping = plan, masker, rest, snapping
        self._threads, self._progress = threads, progress

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def plate(self) -> Image:
        """The empty scene at the start of the recording, in the shape and dtype of a frame."""
        with ThreadPoolExecutor(self._threads) as pool:
            return self.plan.opening(pool).plate

    def __iter__(self) -> Iterator[Frame]:
        flooded = 0
        with closing(self.part(self.frames)) as frames:
            for frame in frames:
                flooded += int(np.count_nonzero(frame.mask)) > FLOODED * frame.mask.size
                yield frame
        if doubt := flood_warning(self.clip.name, flooded, len(self)):
            warnings.warn(doubt, UnmingleWarning, stacklevel=2)

    def segments(self, longest: int | None = None) -> list[range]:
        """Parts for `part` to take one at a time, with at most `longest` frames if it is given.

        By default each begins just after a background has faded out, and so needs only two.
        """
        whole, size = self.frames, self._window
        if longest:
            starts = list(whole[::longest])
        else:
            clear = (span.stop + self.plan.method.context for span in spans(whole))
            starts = [whole.start, *(start + (whole.start - start) % size for start in clear)]
        bounds = [start for start in starts if start < whole.stop]
        return [range(*ends) for ends in pairwise([*bounds, whole.stop])]

    def part(self, frames: range) -> Generator[Frame]:
        """Some consecutive frames, exactly as iterating over all of them would give them."""
        method, whole, size = self.plan.method, self.frames, self._window
        if frames.step != 1 or not whole.start <= frames.start <= frames.stop <= whole.stop:
            raise InputError(f"a part must be consecutive frames within {whole}, not {frames}")
        # Windows are counted from the very first frame, whichever part is asked for.
        first = frames.start - (frames.start - whole.start) % size
        stop = min(frames.stop + (whole.start - frames.stop) % size, whole.stop)
        read = range(
            max(first - method.context, whole.start), min(stop + method.context, whole.stop)
        )
        windows = with_context(self._read(read, frames), range(first, stop), size, method.context)
        # Nothing runs ahead of a single thread, so that it takes a single core.
        ahead = self._threads if self._threads > 1 else 0
        reader = read_ahead(windows) if ahead else (window for window in windows)
        with ThreadPoolExecutor(self._threads) as pool, closing(reader):

            def start(window: tuple[list[Picture], slice]) -> Future[list[Frame]]:
                pictures, own = window
                shares = self.plan.shares(range(pictures[0].index, pictures[-1].index + 1), pool)
                wanted = [t for t in range(len(pictures))[own] if pictures[t].index in frames]
                return pool.submit(self._separate, pictures, shares, wanted)

            for separated in in_order(start, reader, ahead):
                for frame in separated:
                    self._progress("Separating", frame.index + 1 - frames.start, len(frames))
                    yield frame

    def _read(self, frames: range, wanted: range) -> Iterator[Picture]:
        """Damage among the frames that are read only as neighbours is no loss to those wanted."""
        try:
            yield from self.clip.read(frames)
        except TruncatedInputError as error:
            if not error.lost:
                raise
            if lost := losses_within(wanted, error.lost, self.clip.times):
                raise damage_error(self.clip.name, lost) from None

    @property
    def _window(self) -> int:
        return self.plan.method.window(self.clip.shape[0] * self.clip.shape[1])

    def _separate(
        self, pictures: Sequence[Picture], shares: Sequence[Share], wanted: Sequence[int]
    ) -> list[Frame]:
        reduced = [self.plan.footage.grid.resample(picture.image) for picture in pictures]
        parts: list[list[tuple[float, Share, Account]]] = [[] for _ in pictures]
        for share in shares:
            served = np.flatnonzero(share.weights)
            for t, account in zip(served, share.stretch([reduced[t] for t in served]), strict=True):
                parts[t].append((float(share.weights[t]), share, account))
        return [self._frame(pictures[t], parts[t]) for t in wanted]

    def _frame(self, picture: Picture, parts: Sequence[tuple[float, Share, Account]]) -> Frame:
        """Backgrounds are blended; the mask is that of the stretch with the most say."""
        _, share, account = max(parts, key=lambda part: part[0])
        evidence = account.estimate.evidence
        layers = [each.background for _, _, each in parts]
        if self._rest:
            rested = self._rest(share.stretch, account, picture.time)
            joined = rested & dilate(evidence.surprise > EVEN, 9)
            evidence = evidence.without(rested)
            layers = [
                partial(_joined, layer, picture.image, joined, account.motion) for layer in layers
            ]
        guide = account.scene.model.levels.of(account.steadied) if self._snapping else None
        mask = self._masker(evidence, account.motion, guide)
        weights = [weight for weight, _, _ in parts]
        background = cache(partial(compose, self.clip.shape, self.clip.dtype, layers, weights))
        cut = share.cut == picture.index
        return Frame(picture.index, picture.time, picture.image, mask, cut, background)


def flood_warning(name: str, flooded: int, count: int) -> str | None:
    """What to say, if anything, when `flooded` of `count` masks are over `FLOODED`."""
    if flooded <= count / 10:
        return None
    return (
        f"{name}: most of the picture is foreground in {flooded} of {count} frames;"
        " something may be in front of the lens, or the camera may be moving"
    )


def _joined(
    layer: Callable[[], Floats], image: Image, joined: Mask, motion: Affine | None
) -> Floats:
    """A background in which the frame itself shows where objects have joined it."""
    where = Grid(*image.shape[:2]).resample_mask(warp(joined.view(np.uint8), motion).view(bool))
    return np.where(where[..., None], np.atleast_3d(image), layer()).astype(np.float32)
