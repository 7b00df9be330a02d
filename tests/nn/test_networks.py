"""CORONA and refRPCA-Net as modules, as solvers, and on disk."""

import json
import math

import pytest

pytest.importorskip("torch")

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

import unmingle
from unmingle import ConvergenceWarning, InputError, nn
from unmingle.nn.unfolded.convolution import FrameConv, convolve
from unmingle.nn.unfolded.sparse_steps import AdaptiveWeights

NETWORKS = {
    "corona": lambda: nn.Corona(4),
    "garrote": lambda: nn.Corona(2, "garrote"),
    "refrpca": lambda: nn.RefRPCANet(4),
    "corona-paper": lambda: nn.Corona.paper(2),
    "garrote-paper": lambda: nn.Corona.paper(2, "garrote"),
    "refrpca-paper": lambda: nn.RefRPCANet.paper(2, (6, 7)),
}
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
AS_SOLVER = {"order": "parallel", "thresholds": "absolute", "spectrum": "soft"}


@pytest.fixture
def clips():
    torch.manual_seed(0)
    return torch.rand(2, 5, 6, 7)


def set_constants(network, **constants):
    """Thresholds are λ/c, and c is 2."""
    for layer in network.layers:
        for name, value in constants.items():
            layer.get_submodule(name.replace("_", ".", 1)).raw.data.fill_(math.log(value / 2))


def assert_iterates(network, solver, clip, **options):
    with pytest.warns(ConvergenceWarning):
        parts = solver(clip.numpy(), accelerate=False, max_iter=len(network.layers), **options)
    assert parts.rank
    assert parts.sparse.any()
    for found, expected in zip(network(clip[None]), (parts.low_rank, parts.sparse), strict=True):
        np.testing.assert_allclose(found[0].detach(), expected, atol=1e-5)


@pytest.mark.parametrize("phase", [0, 1j])
def test_corona_with_the_solvers_constants_gives_its_iterates(clips, phase):
    network = nn.Corona(5, **AS_SOLVER)
    set_constants(network, threshold=1.5, shrink_threshold=0.6)
    clip = clips[0] + phase * clips[1]
    assert_iterates(network, unmingle.group_rpca, clip, rank_weight=1.5, sparsity=0.6)


def test_refrpca_net_with_the_solvers_constants_gives_its_iterates(clips):
    options = {"reference": "previous", "reweighting": "pixel", "frame_size": (6, 7)}
    network, q = nn.RefRPCANet(5, **options, **AS_SOLVER), 0.5 + clips[1, 0]
    set_constants(network, threshold=1.5, shrink_threshold=0.2, shrink_reference_threshold=0.1)
    for layer in network.layers:
        layer.shrink.weigh.q.data.copy_(q)
        kernel = layer.shrink.predict.before.weight
        kernel.data = kernel.data.roll(-1, 1)  # Predicts a move of one pixel to the right.
    weights = {"rank_weight": 1.5, "sparsity": 0.2, "reference_weight": 0.1, "weights": q.numpy()}
    transition = np.kron(np.eye(6), np.eye(7, k=-1))
    assert_iterates(network, unmingle.ref_rpca, clips[0], transition=transition, **weights)


@pytest.mark.parametrize("phase", [False, True])
def test_a_frame_convolution_is_a_single_channel_one(clips, phase):
    conv, x = FrameConv(5, None, phase=phase).double(), clips.double()
    kernel, bias = conv.weight, conv.bias
    if phase:
        x = x + 1j * x.flip(0)
        kernel, bias = kernel + 1j * conv.imaginary.weight, bias + 1j * conv.imaginary.bias
    expected = functional.conv2d(x.view(10, 1, 6, 7), kernel[None, None], padding=2)
    torch.testing.assert_close(conv(x), expected.view(x.shape) + bias)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_are_finite_on_black_and_still_clips(clips, name, device):
    network = NETWORKS[name]().to(device)
    awkward = torch.stack([0 * clips[0], clips[0, :1].repeat(5, 1, 1), clips[1]]).to(device)
    low_rank, sparse = network(awkward)
    (low_rank.square().sum() + (sparse - 1).square().sum()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("name", ["corona", "garrote", "refrpca"])
@pytest.mark.parametrize("shape", [(1, 1, 4, 4), (3, 2, 9, 1), (1, 30, 3, 2)])
def test_a_default_network_takes_any_size_and_scale(name, shape):
    network, x = NETWORKS[name](), torch.rand(shape, generator=torch.Generator().manual_seed(0))
    for part, scaled in zip(network(x), network(1e25 * x), strict=True):
        assert part.shape == shape
        torch.testing.assert_close(part, scaled / 1e25, atol=1e-4, rtol=1e-3)


def test_a_starting_background_is_kept_behind_a_still_object(clips):
    background = clips[:1, :1]
    clip = background.repeat(1, 5, 1, 1)
    clip[..., 2:4, 2:4] += 2
    network = nn.RefRPCANet(4)
    assert network(clip)[1][..., 2:4, 2:4].max() < 0.5
    assert network(clip, background)[1][..., 2:4, 2:4].min() > 1.8


@pytest.mark.parametrize("name", [*NETWORKS, "complex"])
def test_saved_weights_give_the_same_network(clips, name, tmp_path):
    network = NETWORKS.get(name, lambda: nn.Corona.paper(2, complex_kernels=True))()
    for parameter in network.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    nn.save(network, tmp_path / "w")
    torch.testing.assert_close(nn.load(tmp_path / "w")(clips), network(clips))


def test_weights_of_format_1_keep_their_meaning(request):
    stored = request.path.with_name("format1")
    expected = safetensors.torch.load_file(stored / "expected.safetensors")
    for name in ("refrpca", "corona", "refrpca-paper"):
        found = torch.stack(nn.load(stored / f"{name}.safetensors")(expected["clips"]))
        torch.testing.assert_close(found, expected[name], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (None, "not a safetensors file that unmingle wrote"),
        ({"format": 2}, "format 2"),
        ({"format": 1, "network": "Corona", "settings": {"depth": 2}}, "does not hold a network"),
        ({"format": 1, "network": "Corona", "settings": {"depth": 10**9}}, "more than 1000"),
    ],
)
def test_other_files_are_refused(facts, cause, tmp_path):
    metadata = facts and {"unmingle": json.dumps(facts)}
    safetensors.torch.save_file({"x": torch.zeros(1)}, tmp_path / "w", metadata)
    with pytest.raises(InputError, match=cause):
        nn.load(tmp_path / "w")


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda x: nn.Corona(0), "depth"),
        (lambda x: nn.Corona(2, "soft"), "shrinkage"),
        (lambda x: nn.Corona(2, order="backwards"), "order"),
        (lambda x: nn.RefRPCANet(2, reference="dense"), "frame_size"),
        (lambda x: nn.RefRPCANet.paper(1, (4, 4))(x), r"frames of \(4, 4\)"),
        (lambda x: nn.RefRPCANet(1)(1j * x), "complex"),
        (lambda x: nn.Corona(1)(x[0]), "batch, T, H, W"),
        (lambda x: nn.Corona(1)(x, x[:, 0]), "low_rank must be"),
        (lambda x: nn.Corona(1)(x, x[:, :2]), "broadcast"),
        (lambda x: nn.Corona(1)(x.double()), "float32"),
        (lambda x: nn.Corona(1)(x.numpy()), "ndarray"),
        (lambda x: nn.Corona(1)(x * math.nan), "finite"),
        (lambda x: nn.RefRPCANet.paper(1, 8), "frame_size"),
        (lambda x: nn.singular_value_threshold(x, -1), "negative"),
    ],
)
def test_misuse_names_its_cause(clips, act, cause):
    with pytest.raises(InputError, match=cause):
        act(clips)


@pytest.mark.parametrize(("size", "width"), [(3, 6), (5, 6), (5, 1), (5, 2)])
def test_a_convolution_has_the_gradients_of_finite_differences(size, width):
    torch.manual_seed(0)
    inputs = [torch.randn(shape).double() for shape in ((2, 2, 4, width), (size, size), ())]
    assert torch.autograd.gradcheck(convolve, [x.requires_grad_() for x in inputs], fast_mode=True)


def test_the_weights_of_a_frame_come_from_its_own_neighbourhoods(clips):
    weights, planes = AdaptiveWeights("previous"), [clips, -clips.flip(1), clips**2]
    weights.judge.reset_parameters()
    frames = torch.stack(planes, dim=2).flatten(0, 1)
    expected = weights.judge(weights.look(frames).relu()).view(clips.shape)
    torch.testing.assert_close(weights._logits(planes), expected)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_training_step_reads_no_value_from_its_device(clips, name):
    # Tensors on this device have no values, so reading one raises an error.
    network = NETWORKS[name]().to("meta")
    sum(network(clips.to("meta"))).sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
