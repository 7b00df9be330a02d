"""Export the video networks as ONNX graphs, which run without PyTorch. ``make graphs`` calls this.

A graph names its weights but does not hold them, so one serves every file of weights with the same
sparse step, and a file of weights never holds anything that runs.
"""

from typing import Any, get_args

import onnx
import torch
from onnxscript.optimizer import remove_unused_nodes

from unmingle.nn.footage import motion
from unmingle.nn.footage.network import PLANES, MaskedRPCANet, SparseStep
from unmingle.weight_files import shipped

OPSET, IR_VERSION = 18, 9  # What the oldest ONNX Runtime that is declared can read.


def export(step: SparseStep) -> onnx.ModelProto:
    frames, rows, columns = map(torch.export.Dim, ("frames", "rows", "columns"))
    example = (
        torch.zeros(3, PLANES, 64, 80, dtype=torch.int8),
        torch.zeros(3, 8, 32, 40),
        torch.zeros(2, 3, dtype=torch.int64),
    )
    sizes = [{0: frames, 2: n * rows, 3: n * columns} for n in (8, 4)]
    return _graph(MaskedRPCANet(step), example, (*sizes, {1: frames}))


def export_motion() -> onnx.ModelProto:
    example = torch.zeros(2, motion.PLANES, 126, 226, dtype=torch.int8)
    return _graph(
        motion.MotionNet(), (example,), (dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),)
    )


def _graph(
    network: torch.nn.Module, example: tuple[torch.Tensor, ...], sizes: tuple[Any, ...]
) -> onnx.ModelProto:
    program = torch.onnx.export(
        network.eval(),
        example,
        dynamic_shapes=sizes,
        opset_version=OPSET,
        optimize=False,  # It would fold the weights into constants. The runtime does so on loading.
        verbose=False,
    )
    assert program
    model: onnx.ModelProto = program.model_proto
    model.ir_version, weights = IR_VERSION, network.state_dict()
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            onnx.external_data_helper.set_external_data(tensor, "weights")
            tensor.ClearField("raw_data")
    # A missing bias is exported as computed zeros, which would keep a convolution from being fused.
    for node in model.graph.node:
        if node.op_type == "Conv" and node.input[-1] not in weights:
            del node.input[2:]
    remove_unused_nodes(model)
    # These only help in debugging, and hold the paths of the machine that exported them.
    model.graph.ClearField("value_info")
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
    return model


if __name__ == "__main__":
    for each in get_args(SparseStep):
        shipped(f"{each}.onnx").write_bytes(export(each).SerializeToString())
    shipped("motion.onnx").write_bytes(export_motion().SerializeToString())
