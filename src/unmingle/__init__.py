"""Split data into what stays (low-rank) and what stands out (sparse), with no labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unmingle.errors import (
    ConvergenceWarning,
    InputError,
    Loss,
    TruncatedInputError,
    UnmingleError,
    UnmingleWarning,
)

if TYPE_CHECKING:
    from unmingle import prox
    from unmingle.audio import separate_audio
    from unmingle.decomposition import Decomposition
    from unmingle.image import denoise_image
    from unmingle.solvers import fixed_rank, group_rpca, pcp, ref_rpca, stable_pcp
    from unmingle.table import decompose
    from unmingle.video import Background, LiveSeparator, fit_background, separate_video, track

# Loaded on first use, so that ``import unmingle`` and ``unmingle --help`` stay instant.
_LAZY = {
    "audio": ("separate_audio",),
    "decomposition": ("Decomposition",),
    "image": ("denoise_image",),
    "solvers": ("fixed_rank", "group_rpca", "pcp", "ref_rpca", "stable_pcp"),
    "table": ("decompose",),
    "video": ("Background", "LiveSeparator", "fit_background", "separate_video", "track"),
}

__all__ = [
    "Background",
    "ConvergenceWarning",
    "Decomposition",
    "InputError",
    "LiveSeparator",
    "Loss",
    "TruncatedInputError",
    "UnmingleError",
    "UnmingleWarning",
    "decompose",
    "denoise_image",
    "fit_background",
    "fixed_rank",
    "group_rpca",
    "pcp",
    "prox",
    "ref_rpca",
    "separate_audio",
    "separate_video",
    "stable_pcp",
    "track",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("unmingle")
    if name == "prox":
        return import_module("unmingle.prox")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"unmingle.{module}"), name)
    raise AttributeError(f"module 'unmingle' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
