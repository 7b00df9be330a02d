"""The training loop, which can be stopped and resumed from a checkpoint."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import ChainedScheduler, CosineAnnealingLR, LinearLR, LRScheduler

from unmingle.errors import InputError
from unmingle.nn import MaskedRPCANet, Unfolded
from unmingle.nn.footage.motion import MotionNet
from unmingle.nn.weights import read_tensors, write_tensors
from unmingle.training.cuda_graph import Replayed, Step

VALIDATIONS = 20  # Points on a learning curve; a checkpoint follows each.
SCORING_BATCH = 8


class Dataset(Protocol):
    def __len__(self) -> int: ...

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> Sequence[Tensor]: ...


class Objective(Protocol):
    scale: float
    """The factor on the loss before its gradient is clipped."""
    warm_up: int
    """Steps over which the learning rate rises."""
    optimiser: type[torch.optim.Adam]
    replayable: bool
    """Whether its loss never waits for the device, and so can be part of a CUDA graph."""

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor: ...

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        """Means over the batch, for the learning curve."""


@dataclass(frozen=True)
class Recipe:
    steps: int = 1500
    batch: int = 4
    learning_rate: float = 1e-2
    annealed: bool = True
    """Cosine decay, with gradients clipped at 1. The paper has neither."""
    validation_clips: int = 32
    seed: int = 0


@torch.no_grad()
def score(objective: Objective, network: nn.Module, clips: Dataset, count: int) -> dict[str, float]:
    """The objective's measures on the first `count` clips."""
    device, count = next(network.parameters()).device, min(count, len(clips))
    means: dict[str, float] = defaultdict(float)
    network.eval()
    for first in range(0, count, SCORING_BATCH):
        numbers = range(first, min(first + SCORING_BATCH, count))
        batch = [part.to(device) for part in clips.batch(numbers)]
        for name, value in objective.measure(network, batch).items():
            means[name] += value * len(numbers) / count
    return dict(means)


def _learning_rate_schedule(adam: torch.optim.Adam, warm_up: int, recipe: Recipe) -> LRScheduler:
    rise = LinearLR(adam, 1 / warm_up, total_iters=warm_up - 1)
    if not recipe.annealed:
        return rise
    return ChainedScheduler([rise, CosineAnnealingLR(adam, recipe.steps)])


@lru_cache(1)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)


class Trainer:
    """Runs Adam. A step's clips and learning rate depend only on its number and the recipe."""

    def __init__(
        self,
        network: Unfolded | MaskedRPCANet | MotionNet,
        objective: Objective,
        training: Dataset,
        validation: Dataset,
        recipe: Recipe,
    ) -> None:
        self.network, self.recipe, self._objective = network, recipe, objective
        sizes = (each.detach().double().abs().sum() for each in network.parameters())
        self._start = f"{sum(sizes):.9g}"
        self._training, self._validation = training, validation
        self._device = device = next(network.parameters()).device
        replayed = objective.replayable and device.type == "cuda"
        rate = (
            torch.tensor(recipe.learning_rate, device=device) if replayed else recipe.learning_rate
        )
        self._optimiser = objective.optimiser(
            network.parameters(), rate, foreach=True, capturable=replayed
        )
        self._update: Step = Replayed(self._descend, device) if replayed else self._descend
        self._schedule = _learning_rate_schedule(self._optimiser, objective.warm_up, recipe)
        self.curve: list[dict[str, float]] = []
        """The step, and the training and validation errors, at each validation so far."""

    @property
    def done(self) -> int:
        return int(self.curve[-1]["step"]) if self.curve else 0

    def run(
        self, checkpoint: Path | None = None, progress: Callable[[int], None] | None = None
    ) -> None:
        """Take the remaining steps."""
        steps = self.recipe.steps
        while self.done < steps:
            numbers, found = range(self.done, steps)[: math.ceil(steps / VALIDATIONS)], []
            for number in numbers:
                found.append(self.step(number))
                if progress:
                    progress(number + 1)
            losses = torch.stack(found).cpu().numpy()  # Only here is the device waited for.
            if diverged := list(compress(numbers, ~np.isfinite(losses))):
                raise InputError(
                    f"training diverged at step {diverged[0] + 1}; lower the learning rate"
                )
            count = self.recipe.validation_clips
            errors = score(self._objective, self.network, self._validation, count)
            self.curve.append({"step": numbers.stop, "training": float(losses.mean()), **errors})
            if checkpoint:
                self._save(checkpoint)

    def step(self, number: int) -> Tensor:
        """Return the loss, which is not finite if the weights no longer are."""
        recipe = self.recipe
        epoch, place = divmod(number, max(1, len(self._training) // recipe.batch))
        order = _shuffled(len(self._training), recipe.seed, epoch)
        numbers = order[place * recipe.batch : (place + 1) * recipe.batch]
        try:
            loss = self._update([part.to(self._device) for part in self._training.batch(numbers)])
        except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
            return torch.tensor(torch.nan, device=self._device)
        self._schedule.step()
        return loss

    def _descend(self, batch: Sequence[Tensor]) -> Tensor:
        self._optimiser.zero_grad()
        loss = self._objective.loss(self.network.train(), batch)
        torch.autograd.backward(self._objective.scale * loss)
        if self.recipe.annealed:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        self._optimiser.step()
        # A finite loss can have a gradient that is not, and such weights must never be saved.
        weights = torch.cat([each.detach().flatten() for each in self.network.parameters()])
        return torch.where(weights.isfinite().all(), loss.detach(), torch.nan)

    def resume(self, checkpoint: Path) -> None:
        """Continue from a checkpoint. One of another network, recipe or dataset is refused."""
        tensors, metadata = read_tensors(checkpoint)
        if metadata.get("identity") != self._identity():
            raise InputError(f"{checkpoint}: is of a run with other settings or data")
        state = self._optimiser.state_dict()
        for name in [name for name in tensors if name.startswith("adam.")]:
            _, index, moment = name.split(".")
            state["state"].setdefault(int(index), {})[moment] = tensors.pop(name)
        self._optimiser.load_state_dict(state)
        self.network.load_state_dict(tensors)
        self.curve = metadata["curve"]
        with warnings.catch_warnings(action="ignore"):  # PyTorch expects an optimiser step first.
            for _ in range(self.done):
                self._schedule.step()

    def _save(self, checkpoint: Path) -> None:
        moments = {
            f"adam.{index}.{moment}": value
            for index, state in self._optimiser.state_dict()["state"].items()
            for moment, value in state.items()
        }
        metadata = {"identity": self._identity(), "curve": self.curve}
        write_tensors(checkpoint, {**self.network.state_dict(), **moments}, metadata)

    def _identity(self) -> str:
        sample = f"{self._training.batch(range(4))[-1].double().sum():.6g}"
        network = type(self.network).__name__, self.network.settings, self._start
        return repr((*network, self.recipe, sample))
