"""Split data into what stays (low-rank) and what stands out (sparse), with no labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unmingle.errors import InputError, TruncatedInputError, UnmingleError, UnmingleWarning

if TYPE_CHECKING:
    from unmingle.video import separate_video

# Loaded on first use, so that ``import unmingle`` and ``unmingle --help`` stay instant.
_LAZY = {
    "separate_video": "unmingle.video",
}

__all__ = [
    "InputError",
    "TruncatedInputError",
    "UnmingleError",
    "UnmingleWarning",
    "separate_video",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("unmingle")
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'unmingle' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
