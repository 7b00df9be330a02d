"""A layer of `MaskedRPCANet` is a step for L and a step for S, as its equations say."""

import pytest

pytest.importorskip("torch")

import numpy as np
import torch
from scipy.special import expit
from torch.nn.functional import interpolate, pixel_unshuffle

from unmingle import nn, prox
from unmingle.nn.footage.network import MaskedFit, State, _follow_motion

NEIGHBOURS = torch.tensor([[1, 0, 1, 2, 3], [1, 2, 3, 4, 3]])


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def random_inputs():
    cells = 0.2 * torch.randn(5, 8, 16, 20)
    cells[:, 3] = 10 + 40 * torch.rand(5, 16, 20)
    return torch.randint(-60, 60, (5, 32, 32, 40), dtype=torch.int8), cells, NEIGHBOURS


def pooling(length):
    """The matrix that takes the mean of each block and those beside it, twice."""
    near = np.abs(np.arange(length) - np.arange(length)[:, None]) <= 1
    return np.linalg.matrix_power(near / near.sum(axis=1, keepdims=True), 2)


@pytest.mark.parametrize("stride", [16, 8, 4])
def test_the_step_for_l_is_weighted_least_squares(stride):
    side, (ridge, outlying, kept) = 16 // stride, (0.02, 0.3, 0.7)
    shape = 4 * side, 6 * side
    ratios, scale = 0.2 * torch.randn(1, 3, *shape), 60 * torch.rand(1, 1, *shape)
    sparse, shadow = 4 + 3 * torch.randn(1, 1, *shape), 2 * torch.randn(1, 1, *shape) - 1
    before, fit = np.float32([0.1, -0.05, 0.2]), MaskedFit(stride)
    fit.log_constants.copy_(torch.tensor([ridge, outlying, kept]).log())
    gains = torch.from_numpy(before).view(1, 3, 1, 1).expand(1, 3, 4, 6)
    found = fit(State(gains, sparse, shadow, None), ratios, scale)[0].numpy()

    ratios, scale, sparse, shadow = (x[0].numpy() for x in (ratios, scale, sparse, shadow))
    visible = (1 - expit(sparse - 6)) * (1 - expit(shadow))
    misfit = np.abs(ratios - before[:, None, None]).mean(axis=0)
    weights = (visible**2 * scale / (scale + 20) / (1 + (misfit / outlying) ** 2))[0]
    for y, x in np.ndindex(4, 6):
        window = np.kron(np.outer(pooling(4)[y], pooling(6)[x]), np.ones((side, side)) / side**2)
        root = np.sqrt(np.r_[(window * weights).ravel(), ridge])[:, None]
        targets = np.vstack([ratios.reshape(3, -1).T, kept * before])
        expected = np.linalg.lstsq(root, root * targets, rcond=None)[0][0]
        np.testing.assert_allclose(found[:, y, x], expected, atol=1e-5)


@pytest.mark.parametrize("cover", ["sparse", "shadow"])
def test_the_step_for_l_ignores_what_an_object_or_a_shadow_covers(cover):
    lit, scale = torch.full((1, 3, 24, 24), 0.1), torch.full((1, 1, 24, 24), 50.0)
    hidden, covered, clear = lit.clone(), -30 * torch.ones_like(scale), -30 * torch.ones_like(scale)
    hidden[..., 6:16, 8:18], covered[..., 6:16, 8:18] = -0.1, 30
    fit, unaware = MaskedFit(4), State(torch.zeros(1, 3, 6, 6), clear, clear, None)
    aware = unaware._replace(**{cover: covered})
    torch.testing.assert_close(fit(aware, hidden, scale), fit(aware, lit, scale))
    assert (fit(aware, hidden, scale) - 0.1).abs().max() < 0.02
    assert (fit(unaware, hidden, scale) - 0.1).abs().max() > 0.05


@pytest.mark.parametrize("refit", [True, False])
def test_the_layers_carry_l_towards_the_light_of_the_frame(refit):
    planes, cells, neighbours = random_inputs()
    cells[:, :3] = 0.2
    network = nn.MaskedRPCANet(refit=refit).eval()
    for head in network.start, *(layer.heads for layer in network.layers):
        head.weight.zero_()  # So S is empty, and there is as much shadow in every layer.
        head.bias.zero_()
    gains = [float(state.gains.mean()) for state in network.iterates(planes, cells, neighbours)]
    assert (gains[0] < gains[1] < gains[2] < gains[3] < 0.2) if refit else not any(gains)
    assert float(network(planes, cells, neighbours)[2].mean()) == gains[3]


def test_the_reference_follows_a_known_motion():
    picture = torch.randn(2, 20, 30)
    maps = torch.stack([picture.roll((t, -3 * t), (1, 2)) for t in range(5)])
    flow = torch.tensor([3.0, -1, -3, 1]).view(1, 4, 1, 1).expand(5, 4, 20, 30)
    for moved in _follow_motion(maps, flow, NEIGHBOURS):
        assert torch.equal(moved[1:-1, :, 1:-1, 3:-3], maps[1:-1, :, 1:-1, 3:-3])


def last_sparse_step(step):
    """What the last layer shrinks, its weights q, the S that it was handed, and its result."""
    network, heads = nn.MaskedRPCANet(step).eval(), []
    layer, (planes, cells, neighbours) = network.layers[-1], random_inputs()
    layer.log_thresholds.copy_(torch.tensor([0.9, 0.4]).log())
    layer.heads.register_forward_hook(lambda module, given, result: heads.append(result))
    cells[:, 4:] = 0  # No motion.
    *_, handed, last = network.iterates(planes, cells, neighbours)
    update, _, weight, of_brightness, of_colour = heads[0].split([4, 1, 1, 1, 1], dim=1)
    handed = interpolate(handed.sparse, scale_factor=2, mode="bilinear")
    own = of_brightness * planes[:, :4].abs() + of_colour * planes[:, 4:8]
    result = pixel_unshuffle(network(planes, cells, neighbours)[0] + 6, 2)
    torch.testing.assert_close(result, pixel_unshuffle(last.sparse, 2))
    return handed + 2 * update + own / 32, 2 * weight.sigmoid(), handed, result


def test_the_mask_is_equation_9_with_the_neighbours_as_its_reference():
    x, q, handed, result = last_sparse_step("reference")
    reference = handed[NEIGHBOURS].mean(dim=0)
    torch.testing.assert_close(result, prox.l1_l1(x, reference, 0.9 * q, 0.4 * q))
    assert (result - prox.soft(x, 0.9 * q)).abs().mean() > 0.05


def test_without_a_reference_the_mask_is_a_weighted_soft_threshold():
    x, q, _, result = last_sparse_step("reweighted")
    torch.testing.assert_close(result, x.sign() * (x.abs() - 0.9 * q).relu())


def test_corona_shrinks_a_pixel_together_with_its_neighbours_in_time():
    x, _, _, result = last_sparse_step("group")
    length = torch.stack([x, *x[NEIGHBOURS]]).norm(dim=0)
    torch.testing.assert_close(result, x * (1 - 0.9 / length).relu())


@pytest.mark.parametrize("step", ["reference", "reweighted", "group"])
@pytest.mark.parametrize("neighbour", [1, 3])
def test_a_frame_depends_on_its_neighbours_only_through_the_sparse_step(step, neighbour):
    network, (planes, cells, neighbours) = nn.MaskedRPCANet(step).eval(), random_inputs()
    before = network(planes, cells, neighbours)[0][2]
    planes[neighbour], cells[neighbour, :3] = 0, 0
    after = network(planes, cells, neighbours)[0][2]
    assert torch.equal(before, after) == (step == "reweighted")
