"""The shipped ONNX graphs compute what the PyTorch definition does. `make graphs` remakes them."""

import pytest

pytest.importorskip("torch")

import numpy as np
import torch
from video.scenes import crossing, f_measure, film, masks_of

from unmingle import nn
from unmingle.video.methods.network import shipped_weights
from unmingle.video.methods.network.features import neighbours
from unmingle.video.methods.network.runtime import Graph
from unmingle.weight_files import shipped

STEPS = "reference", "reweighted", "group"


@torch.no_grad()
def random_network(step):
    """No number is left at its start, where a graph could have it built in."""
    torch.manual_seed(0)
    network = nn.MaskedRPCANet(step).eval()
    for name, tensor in network.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.3, 1.5)
        elif tensor.ndim == 1:
            tensor += 0.3 * torch.randn_like(tensor)
    network.encoder[0][1].running_var *= 1000  # As training would find it for planes of bytes.
    return network


@pytest.mark.parametrize("step", STEPS)
def test_a_graph_equals_the_network_at_any_size(step, tmp_path):
    network, rng = random_network(step), np.random.default_rng(0)
    nn.save(network, tmp_path / "w")
    graph = Graph(tmp_path / "w", step)
    for count, rows, columns in (1, 4, 4), (2, 5, 7), (3, 4, 5), (4, 9, 4), (5, 6, 8):
        planes = rng.integers(-127, 128, (count, 32, 8 * rows, 8 * columns), np.int8)
        cells = rng.normal(0, 0.3, (count, 8, 4 * rows, 4 * columns)).astype(np.float32)
        cells[:, 3] = 100 * np.abs(cells[:, 3])
        cells[:, 4:] = 20 * cells[:, 4:] + rng.normal(0, 15, (count, 4, 1, 1))
        inputs = planes, cells, neighbours(count)
        with torch.no_grad():
            expected = network(*map(torch.from_numpy, inputs))
        for found, wanted in zip(graph(*inputs), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-3 * float(wanted.std()))


@pytest.mark.needs("onnx")
@pytest.mark.parametrize("step", STEPS)
def test_a_graph_names_every_weight_and_holds_none_and_no_path(step):
    import onnx

    content = shipped(f"{step}.onnx").read_bytes()
    tensors = {each.name: each for each in onnx.load_from_string(content).graph.initializer}
    for name in nn.MaskedRPCANet(step).state_dict():
        if not name.endswith("num_batches_tracked"):
            tensor = tensors.pop(name)
            assert tensor.data_location == onnx.TensorProto.EXTERNAL
            assert not tensor.raw_data
            assert not tensor.float_data
    assert all(np.prod(constant.dims) <= 8 for constant in tensors.values())
    for trace in b".py", b"site-packages", b"/src/", b"/tmp/", b"/home/":
        assert trace not in content


def test_a_network_that_has_no_graph_runs_with_pytorch(tmp_path):
    network, truth = nn.MaskedRPCANet(refit=False), crossing(24)
    network.load_state_dict(nn.load(shipped_weights("refrpca-net")).state_dict(), strict=False)
    nn.save(network, tmp_path / "w")
    assert f_measure(masks_of(film(truth), weights=tmp_path / "w"), truth) > 0.9
