"""Grouping a stream of frames into windows."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from unmingle.errors import InputError
from unmingle.video.footage import Prepared


def windows(
    pictures: Iterable[Prepared], frames: range, size: int, context: int
) -> Iterator[tuple[list[Prepared], range]]:
    """Divide `frames` into windows, and give each with its pictures and those of its context.

    An error in reading is raised after all the windows that came before it.
    """
    held, start, damage = list[Prepared](), frames.start, None

    def ending_by(stop: float) -> Iterator[tuple[list[Prepared], range]]:
        nonlocal held, start
        while start < frames.stop and start + size + context <= stop:
            held = [picture for picture in held if picture.index >= start - context]
            yield [p for p in held if p.index < start + size + context], range(start, start + size)
            start += size

    try:
        for picture in pictures:
            held.append(picture)
            yield from ending_by(picture.index + 1)
    except InputError as error:
        damage = error
    yield from ending_by(float("inf"))
    if damage:
        raise damage


def consecutive(pictures: list[Prepared]) -> Iterator[list[Prepared]]:
    """The runs of these pictures that no lost frame interrupts."""
    runs = groupby(enumerate(pictures), lambda item: item[1].index - item[0])
    return ([picture for _, picture in run] for _, run in runs)
