"""Background subtraction for footage from a fixed camera. `pipeline` joins the stages."""

from unmingle.video.api import fit_background, separate_video
from unmingle.video.background import Background
from unmingle.video.frame import Frame
from unmingle.video.live import LiveSeparator
from unmingle.video.pipeline import Separation
from unmingle.video.tracking.objects import Object

__all__ = [
    "Background",
    "Frame",
    "LiveSeparator",
    "Object",
    "Separation",
    "fit_background",
    "separate_video",
]
