"""Replay a training step as one CUDA graph.

The network is small, so a GPU finishes each of a step's thousand kernels long before Python has
launched the next.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[[Sequence[Tensor]], Tensor]

WARM_UP = 3  # Ordinary calls, in which the optimiser and cuDNN allocate what they need.


class Replayed:
    """A step that never waits for the device. Each shape of batch gets a graph of its own."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._graphs = defaultdict[torch.Size, Step](lambda: _Graph(step, device))

    def __call__(self, batch: Sequence[Tensor]) -> Tensor:
        return self._graphs[batch[0].shape](batch)


class _Graph:
    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._device, self._calls = step, device, 0
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]

    def __call__(self, batch: Sequence[Tensor]) -> Tensor:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= WARM_UP:
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    loss = self._step(batch)
                torch.cuda.synchronize()
                return loss
            if self._calls == WARM_UP + 1:
                self._batch = [part.clone() for part in batch]
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._loss = self._step(self._batch)
            for kept, part in zip(self._batch, batch, strict=True):
                kept.copy_(part)
            self._graph.replay()
            return self._loss.clone()
