"""Running out of memory, which each library reports in a way of its own."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from unmingle.errors import UnmingleError

# These come as a general error of their library's, so only the wording tells them apart.
_WORDINGS = (
    "insufficient memory",  # OpenCV
    "bad_alloc",  # C++, through OpenCV, PyTorch or Numba
    "bad allocation",  # The same on Windows
    "can't allocate memory",  # PyTorch
    "not enough memory",  # PyTorch on Windows
    "out of memory",  # PyTorch on a GPU
    "alloc_failed",  # cuBLAS and cuDNN
    "could not create a primitive",  # oneDNN, through PyTorch
    "can't start new thread",  # Python, with no room for a stack
    "can't allocate lock",
    "failed to map segment",  # The loader, with no room for a library
    "cannot allocate memory",
)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether that is what `error` comes from. The package's own errors state their causes."""
    if error is None or isinstance(error, UnmingleError):
        return False
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, OSError) and error.errno:
        # With EAGAIN, FFmpeg could not start a codec's threads, or the system a process.
        return error.errno in (errno.ENOMEM, errno.EAGAIN)
    message = str(error).lower()
    return any(wording in message for wording in _WORDINGS) or is_out_of_memory(error.__cause__)


@contextmanager
def plain_memory_errors() -> Iterator[None]:
    """Raise `MemoryError` for all of them. Any process can unpickle that without a library."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        raise
