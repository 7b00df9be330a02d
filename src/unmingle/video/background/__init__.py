"""The low-rank background of a shot: its model, how that is fitted, and its file."""

from unmingle.video.background.background import Background, fit_to_samples

__all__ = ["Background", "fit_to_samples"]
