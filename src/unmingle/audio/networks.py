"""Run the networks of `unmingle.nn.voice` with ONNX Runtime, which needs no PyTorch."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.audio.spectrogram import Real

PITCH, SUPPORT = "voice-pitch.onnx", "voice-support.onnx"


def run(graph: Path, planes: Real) -> list[Real]:
    """The outputs for (planes, frames, rows). The last frame is repeated to make the count even."""
    even = np.pad(planes, ((0, 0), (0, planes.shape[1] % 2), (0, 0)), "edge")
    return [output[0] for output in _session(graph).run(None, {"planes": even[None]})]


@cache
def _session(graph: Path) -> Any:
    # Official builds report their use to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each block has a thread of its own.
    # These would hold on to the largest input of every thread.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])
