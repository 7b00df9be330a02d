"""Background and moving things in footage from a fixed camera."""

from unmingle.video.background import Background
from unmingle.video.frame import Frame
from unmingle.video.live import LiveSeparator
from unmingle.video.separation import fit_background, separate_video
from unmingle.video.stream import Separation

__all__ = ["Background", "Frame", "LiveSeparator", "Separation", "fit_background", "separate_video"]
