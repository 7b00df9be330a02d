"""The time of a training step, against the same network written the plain way."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import torch
from harness import Benchmark, Row, race
from torch import Tensor
from torch.nn import functional

from unmingle import prox
from unmingle.nn.unfolded import convolution, layers, sparse_steps
from unmingle.training.catalogue import build
from unmingle.training.objectives import compound_mse

STEPS = 10


def plain_convolve(clips: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    frames = clips.reshape(-1, 1, *clips.shape[2:])
    bias = None if bias is None else bias[None]
    return functional.conv2d(frames, kernel[None, None], bias, padding="same").view(clips.shape)


def plain_threshold(x: Tensor, threshold: Tensor, garrote: bool) -> Tensor:
    # Tall matrices are the faster way round for the SVD.
    u, s, vh = torch.linalg.svd(x.mT, full_matrices=False)
    s = (prox.garrote if garrote else prox.soft)(s, threshold[:, None])
    return (u * s[:, None] @ vh).mT


def plain_logits(weights: sparse_steps.AdaptiveWeights, planes: list[Tensor]) -> Tensor:
    stacked = torch.stack(planes, dim=-1).flatten(0, 1).permute(0, 3, 1, 2)
    return weights.judge(weights.look(stacked).relu()).view(planes[0].shape)


def train(name: str, device: str, plain: bool) -> None:
    network = build(name, 4, 0, device)
    optimiser = torch.optim.Adam(network.parameters(), foreach=True)
    low_rank, sparse = torch.rand(2, 4, 20, 32, 32, device=device)
    with ExitStack() as stack:
        if plain:
            stack.enter_context(patch.object(convolution, "convolve", plain_convolve))
            replacements = {"singular_value_threshold": plain_threshold, "time_last": lambda x: x}
            stack.enter_context(patch.multiple(layers, **replacements))
            stack.enter_context(patch.object(sparse_steps.AdaptiveWeights, "_logits", plain_logits))
        for _ in range(STEPS):
            optimiser.zero_grad()
            error = compound_mse(network(low_rank + sparse), low_rank, sparse)
            error.backward()
            optimiser.step()
    error.item()  # Waits for a GPU.


def step(options: Namespace) -> list[Row]:
    """Milliseconds for a step at depth 4, on four clips of 20 × 32 × 32."""
    rows = []
    for name in "refrpca-net", "corona":
        ways = {
            way: partial(train, name, options.device, way == "Plain") for way in ("Ours", "Plain")
        }
        times = {way: 1000 * s / STEPS for way, s in race(ways, options.repeats).items()}
        rows.append({"Network": name} | times | {"Ratio": times["Plain"] / times["Ours"]})
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"step": step})
    benchmark.parser.add_argument("--device", default="cpu")
    benchmark.run()
