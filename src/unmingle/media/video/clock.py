"""Rising times for a stream's frames, from timestamps that may start anywhere and may be wrong."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from unmingle.media.clip import LONGEST_GAP
from unmingle.media.video.timing import steady_clock, usual_step

RECENT = 16  # Frames that tell the usual step.
LEAP = 5  # Usual steps beyond which a timestamp may be wild.
LOOKAHEAD = 6  # Frames that are then held back, to see whether the clock returns.

Item = TypeVar("Item")


def with_times(stamped: Iterable[tuple[float, Item]], step: float) -> Iterator[tuple[float, Item]]:
    """Seconds from the first item, for stamps in seconds or NaN. `step` serves if they are no use.

    The times are those of `steady_clock`, as far as a few frames of look-ahead can find them.
    """
    recent, held, offset = deque[float](maxlen=RECENT), list[tuple[float, Item]](), math.nan

    def release() -> Iterator[tuple[float, Item]]:
        nonlocal offset
        ticks = steady_clock(np.array([*(t + offset for t in recent), *(x for x, _ in held)]))
        steps = [step] * len(held) if ticks is None else np.diff(ticks)[-len(held) :].tolist()
        for (stamp, item), length in zip(held, steps, strict=True):
            recent.append(recent[-1] + (length if length <= LONGEST_GAP else step))
            offset = offset if math.isnan(stamp) else stamp - recent[-1]
            yield recent[-1], item
        held.clear()

    for stamp, item in stamped:
        if not recent:
            offset = stamp
            recent.append(0.0)
            yield 0.0, item
            continue
        usual = usual_step(np.array(recent)) if len(recent) > 1 else step
        if not held and 0 < stamp - offset - recent[-1] <= LEAP * usual:
            recent.append(stamp - offset)
            yield recent[-1], item
            continue
        held.append((stamp, item))
        # A repeated stamp is placed between its neighbours, and so must not be the last.
        if len(held) > LOOKAHEAD * (2 if len(held) > 1 and stamp == held[-2][0] else 1):
            yield from release()
    if held:
        yield from release()
