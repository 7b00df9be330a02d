"""ONNX Runtime, which runs the shipped networks without PyTorch."""

import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

FATAL = 4  # Its level of logging at which it prints nothing that it also raises.


def open_session(graph: bytes, weights: Mapping[str, NDArray[Any]], *, arena: bool = True) -> Any:
    """A session on one thread, since the callers have their own.

    The `weights` replace the graph's. An `arena` is faster, but keeps its largest input's memory.
    """
    # Official builds report their use to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL
    options.enable_mem_pattern = False  # It would keep a plan for every size of input.
    options.enable_cpu_mem_arena = arena
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
    options.add_external_initializers(list(weights), values)
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def shrinking() -> Any:
    """The options of a run after which the arena frees what it does not use."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options
