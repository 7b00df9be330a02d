"""Run a trained `MaskedRPCANet`: on the processor with ONNX Runtime, and elsewhere with PyTorch."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.video.grid import Floats
from unmingle.weight_files import read_weights, shipped

Runner = Callable[[NDArray[Any], NDArray[Any], NDArray[Any]], Sequence[Floats]]
"""`MaskedRPCANet.forward` for arrays. Several threads may call it at once."""

FATAL = 4  # ONNX Runtime's level of logging at which it prints nothing that it also raises.


def open_runner(path: Path, settings: dict[str, Any], device: str) -> Runner:
    if device == "cpu" and settings.get("refit"):  # No graph is shipped for the ablation of L.
        return Graph(path, settings["step"])
    from unmingle.nn import load
    from unmingle.nn.devices import on_arrays

    return on_arrays(load(path, device))


class Graph:
    """A shipped graph, such as that of a sparse step, with the weights of a file."""

    def __init__(self, path: Path, kind: str) -> None:
        # Official builds report their use to Microsoft, unless this is set before they start.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The callers have their own threads.
        options.enable_mem_pattern = False  # It would keep a plan for every size of input.
        options.log_severity_level = FATAL
        tensors, _ = read_weights(path, safetensors.numpy.load)
        names = [name for name in tensors if not name.endswith("num_batches_tracked")]
        graph = shipped(f"{kind}.onnx").read_bytes()
        try:
            values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensors[name]) for name in names]
            options.add_external_initializers(names, values)
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # Its own exceptions have no other base in common.
            raise InputError(f"{path}: does not hold the weights that its header names") from error

    def __call__(self, *arguments: NDArray[Any]) -> Sequence[Floats]:
        names = (each.name for each in self._session.get_inputs())
        outputs: Sequence[Floats] = self._session.run(
            None, dict(zip(names, arguments, strict=True))
        )
        return outputs
