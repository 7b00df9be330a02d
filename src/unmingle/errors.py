"""What the package raises and warns. Every message is one line that a user can act on."""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

MOST_NAMED = 5  # Items of a list in a message, which is one line.


class UnmingleError(Exception):
    """A failure whose cause lies outside the package, and whose message names that cause."""


class InputError(UnmingleError, ValueError):
    """A file, an array or a setting cannot be used."""


@dataclass(frozen=True)
class Loss:
    """Consecutive frames that could not be read.

    Attributes
    ----------
    first_frame, last_frame : int
        The numbers of the first and the last lost frame, from 0.
    start, end : float
        The times of those two frames, in seconds.
    """

    first_frame: int
    last_frame: int
    start: float
    end: float
    files: tuple[str, ...] = ()
    """In a folder of frames, the files that should have held them."""
    to_end: bool = False
    """Whether nothing follows. A file that is cut short may then have lost any number more."""

    @property
    def frames(self) -> range:
        """The numbers of all the lost frames."""
        return range(self.first_frame, self.last_frame + 1)


class TruncatedInputError(InputError):
    """A recording is damaged or breaks off. Raised after every intact frame has been yielded.

    Attributes
    ----------
    lost : tuple
        A `Loss` for each range of missing frames.
    tracking : Tracking or None
        If `track` raised this, its result for the intact frames.
    """

    tracking: Any = None

    def __init__(self, message: str, lost: tuple[Loss, ...] = ()) -> None:
        super().__init__(message)
        self.lost = lost


class OutputError(UnmingleError):
    """A result cannot be written, or writing it would destroy something."""


class UnmingleWarning(UserWarning):
    """There is a result, and a reason to doubt it."""


class ConvergenceWarning(UnmingleWarning):
    """A solver reached its iteration limit."""


class MissingExtraError(UnmingleError, ImportError):
    """An optional part of the package is used without its dependencies."""


def warn_caller(message: str, category: type[UnmingleWarning] = UnmingleWarning) -> None:
    """Warn at the line that called the package, however deep in it this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def first_few(items: Sequence[object]) -> str:
    """The start of a list, and how many more it has."""
    rest = f" and {len(items) - MOST_NAMED:,} more" if len(items) > MOST_NAMED else ""
    return ", ".join(map(str, items[:MOST_NAMED])) + rest


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError(
            f'this needs the {extra} extra: in unmingle\'s folder, run pip install ".[{extra}]"'
        )
