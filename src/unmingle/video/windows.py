"""Grouping a stream of frames into windows."""

from collections.abc import Iterable, Iterator

from unmingle.errors import InputError
from unmingle.media import Picture


def with_context(
    pictures: Iterable[Picture], own: range, size: int, context: int
) -> Iterator[tuple[list[Picture], slice]]:
    """Group the frames of `own` by `size`, each group with its neighbours on either side.

    Gives each group with the slice that is its own. No group reaches across lost frames. An
    error in reading is raised after all that came before it.
    """
    held: list[Picture] = []
    start = own.start

    def windows(*, all_held: bool) -> Iterator[tuple[list[Picture], slice]]:
        nonlocal start
        while held:
            base = held[0].index
            start += max(base - start, 0) // size * size
            needed = max(start, base) + 1 if all_held else start + size + context
            if start >= own.stop or base + len(held) < needed:
                return
            del held[: max(start - context - base, 0)]
            ahead = start - held[0].index
            yield held[: ahead + size + context], slice(max(ahead, 0), ahead + size)
            if held[-1].index < start + size - 1:
                return  # The rest of this window may follow the loss.
            start += size

    damage = None
    try:
        for picture in pictures:
            if held and picture.index != held[-1].index + 1:
                yield from windows(all_held=True)
                held.clear()
            held.append(picture)
            yield from windows(all_held=False)
    except InputError as error:
        damage = error
    yield from windows(all_held=True)
    if damage:
        raise damage
