"""The outputs of a video run. To add one, implement `base.Output` and list it in `OUTPUTS`.

The table names each implementation without importing it, since ``--help`` reads the table.
"""

from collections.abc import Collection
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from unmingle.jobs.outputs.base import Output


class Entry(NamedTuple):
    implementation: str
    usual: bool = True
    """Whether it is written when ``--outputs`` is not given."""
    piped: bool = True
    """Whether that holds for a pipe too. Some would soon fill a disk, or need a file."""


OUTPUTS = {
    "mask": Entry("frames:MASK"),
    "mask-png": Entry("frames:MASK_PICTURES", usual=False),
    "background": Entry("frames:BACKGROUND", piped=False),
    "foreground": Entry("frames:FOREGROUND", piped=False),
    "residual": Entry("frames:RESIDUAL", usual=False),
    "cutout": Entry("frames:CUTOUT", usual=False),
    "cutout-prores": Entry("frames:CUTOUT_PRORES", usual=False),
    "cutout-png": Entry("frames:CUTOUT_PICTURES", usual=False),
    "overlay": Entry("overlay:OVERLAY"),
    "clips": Entry("clips:CLIPS", usual=False),
    "objects": Entry("frames:OBJECTS"),
    "tracks": Entry("tracking:TRACKS"),
    "events": Entry("tracking:EVENTS"),
    "camera": Entry("camera:CAMERA", piped=False),
    "plate": Entry("frames:PLATE"),
    "report": Entry("report:REPORT"),
}
USUAL_OUTPUTS = tuple(name for name, entry in OUTPUTS.items() if entry.usual)
PIPE_OUTPUTS = tuple(name for name in USUAL_OUTPUTS if OUTPUTS[name].piped)


def load_outputs(names: Collection[str]) -> dict[str, "Output"]:
    """These outputs, in the order of the table."""
    wanted = filter(names.__contains__, OUTPUTS)
    return {name: resolve_name(f"{__name__}.{OUTPUTS[name].implementation}") for name in wanted}
