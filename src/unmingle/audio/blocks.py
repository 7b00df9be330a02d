"""Cut a stream of samples into overlapping blocks, and crossfade the results."""

from collections.abc import Iterable, Iterator

import numpy as np

from unmingle.audio.stems import Samples


def cut(chunks: Iterable[Samples], size: int, overlap: int) -> Iterator[Samples]:
    """Regroup the chunks into blocks of `size`. The last block may be up to half as long again."""
    waiting: list[Samples] = []
    count = 0
    for chunk in chunks:
        waiting.append(chunk)
        count += len(chunk)
        while count > size + size // 2:
            joined = np.concatenate(waiting)
            yield joined[:size]
            waiting = [joined[size - overlap :]]
            count -= size - overlap
    if count:
        yield np.concatenate(waiting)


def join(
    blocks: Iterable[tuple[Samples, Samples]], overlap: int
) -> Iterator[tuple[Samples, Samples]]:
    """Consecutive pieces of (mix, voice), with each block's voice faded into the next one's."""
    rise = np.sin(np.linspace(0, np.pi / 2, overlap))[:, None] ** 2
    blocks = iter(blocks)
    if (first := next(blocks, None)) is None:
        return
    mix, voice = first
    for next_mix, next_voice in blocks:
        next_voice[:overlap] = rise * next_voice[:overlap] + (1 - rise) * voice[-overlap:]
        yield mix[:-overlap], voice[:-overlap]
        mix, voice = next_mix, next_voice
    yield mix, voice
