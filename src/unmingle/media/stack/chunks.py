"""Reading the frames of a lazy array a chunk at a time, in bounded memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from unmingle.media.clip import Image

BATCH_BYTES, BATCH_FRAMES = 2**24, 64
"""Small chunks are read together up to these, since each read of Dask's runs a graph."""
MOST_BYTES = 2**28
"""A longer chunk is read in parts, and so decompressed more than once."""


def chunk_starts(array: Any, axis: int) -> list[int] | None:
    """The frames at which the chunks of a Dask, Zarr, HDF5 or xarray stack begin."""
    if chunks := getattr(array, "chunks", None):
        lengths = chunks[axis]
    elif preferred := getattr(array, "encoding", {}).get("preferred_chunks"):
        lengths = preferred.get(array.dims[axis], 1)
    else:
        return None
    if isinstance(lengths, Sequence):
        return [0, *np.cumsum(lengths[:-1], dtype=int).tolist()]
    return list(range(0, array.shape[axis], lengths))


class ChunkReader:
    """Yields frames from `fetch`, which reads a slice or a list of them as one array."""

    def __init__(
        self,
        fetch: Callable[[slice | list[int]], Image],
        count: int,
        frame_bytes: int,
        starts: list[int] | None,
    ) -> None:
        self._fetch, self._takes_lists = fetch, starts is not None
        self._batch = min(max(BATCH_BYTES // frame_bytes, 1), BATCH_FRAMES)
        self._most = max(MOST_BYTES // frame_bytes, 1)
        starts = list(range(count)) if starts is None else starts
        chunks = zip(starts, [*starts[1:], count], strict=True)
        parts = [start for chunk in chunks for start in range(*chunk, self._most)]
        self._edges = np.array([*parts, count])
        # The search for a cut reads single frames, again and again, from one chunk.
        self._latest: tuple[range, Image] = range(0), np.empty(0)
        self._lock = threading.Lock()

    def __call__(self, indices: Sequence[int]) -> Iterator[Image]:
        chunks = np.searchsorted(self._edges, indices, "right") - 1
        done = 0
        while done < len(indices):
            # A batch ends with the last frame that is wanted from its last chunk.
            last = chunks[min(done + self._batch, len(indices)) - 1]
            stop = int(np.searchsorted(chunks, last, "right"))
            if stop - done > self._batch and last != chunks[done]:
                stop = int(np.searchsorted(chunks, last, "left"))
            yield from self._read(indices[done:stop], chunks[done], chunks[stop - 1])
            done = stop

    def _read(self, indices: Sequence[int], first: int, last: int) -> Iterator[Image]:
        span = range(self._edges[first], self._edges[last + 1])
        if len(indices) <= indices[-1] - indices[0]:  # They are not consecutive.
            if self._takes_lists:
                yield from self._fetch(list(indices))
            else:
                yield from (self._fetch(slice(index, index + 1))[0] for index in indices)
            return
        if len(span) > self._most:
            span = range(indices[0], indices[-1] + 1)
        with self._lock:
            held, frames = self._latest
            if indices[0] not in held or indices[-1] not in held:
                frames = np.empty(0)
                self._latest = range(0), frames  # Frees it before the next is read.
                held, frames = self._latest = span, self._fetch(slice(span.start, span.stop))
        yield from frames[indices[0] - held.start : indices[-1] + 1 - held.start]
