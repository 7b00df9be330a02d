"""Run a trained `MaskedRPCANet`: on the processor with ONNX Runtime, and elsewhere with PyTorch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.inference import open_session, shrinking
from unmingle.video.grid import Floats
from unmingle.weight_files import read_weights, shipped

Runner = Callable[[NDArray[Any], NDArray[Any], NDArray[Any]], Sequence[Floats]]
"""`MaskedRPCANet.forward` for arrays. Several threads may call it at once."""


def open_runner(path: Path, settings: dict[str, Any], device: str) -> Runner:
    if device == "cpu" and settings.get("refit"):  # No graph is shipped for the ablation of L.
        return Graph(path, settings["step"])
    from unmingle.nn import load
    from unmingle.nn.devices import on_arrays

    return on_arrays(load(path, device))


class Graph:
    """A shipped graph, such as that of a sparse step, with the weights of a file."""

    def __init__(self, path: Path, kind: str) -> None:
        tensors, _ = read_weights(path, safetensors.numpy.load)
        weights = {name: x for name, x in tensors.items() if "num_batches_tracked" not in name}
        graph = shipped(f"{kind}.onnx").read_bytes()
        try:
            self._session = open_session(graph, weights)
        except ImportError:
            raise
        except Exception as error:  # Its own exceptions have no other base in common.
            raise InputError(f"{path}: does not hold the weights that its header names") from error

    def __call__(self, *arguments: NDArray[Any], shrink: bool = False) -> Sequence[Floats]:
        """With `shrink`, the memory that earlier calls have needed is then given back."""
        names = (each.name for each in self._session.get_inputs())
        inputs = dict(zip(names, arguments, strict=True))
        outputs: Sequence[Floats] = self._session.run(None, inputs, shrinking() if shrink else None)
        return outputs
