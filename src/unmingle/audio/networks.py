"""Run the networks of `unmingle.nn.voice` with ONNX Runtime, which needs no PyTorch."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.audio.spectrogram import Real
from unmingle.inference import open_session

PITCH, SUPPORT, REVIEW = "voice-pitch.onnx", "voice-support.onnx", "voice-review.onnx"


def run(graph: Path, planes: Real) -> list[Real]:
    """The outputs for (planes, frames, rows). The last frame is repeated to make the count even."""
    even = np.pad(planes, ((0, 0), (0, planes.shape[1] % 2), (0, 0)), "edge")
    return [output[0] for output in _session(graph).run(None, {"planes": even[None]})]


@cache
def _session(graph: Path) -> Any:
    return open_session(graph.read_bytes(), {}, arena=False)
