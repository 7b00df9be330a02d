"""Background subtraction for footage from a fixed camera. `pipeline` joins the stages."""

from unmingle.video.api import fit_background, separate_video
from unmingle.video.background import Background
from unmingle.video.frame import Frame
from unmingle.video.live import LiveSeparator
from unmingle.video.pipeline import Separation

__all__ = ["Background", "Frame", "LiveSeparator", "Separation", "fit_background", "separate_video"]
