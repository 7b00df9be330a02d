"""Devices, seeding and threads for PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from unmingle.errors import InputError

_SEEDING = Lock()  # PyTorch's layers draw from one generator, which all threads share.
_FIRST_USE, _ONE_THREAD = Lock(), Lock()
_libraries = cache(ThreadpoolController)  # Not `cpu.py`'s, which may predate PyTorch's OpenMP.


def usable(device: str | torch.device) -> torch.device:
    """Check a device, and make it ready for several threads.

    PyTorch loads CUDA's linear algebra at the first call, and fails if two threads make that call.
    """
    try:
        with _FIRST_USE:
            torch.linalg.eigh(torch.eye(2, dtype=torch.float64, device=device))[0][0].item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"the device {device!r} cannot be used: {cause}") from error
    return torch.device(device)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build layers from this seed, and leave the caller's random numbers as they were."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def serial() -> Iterator[None]:
    """Run PyTorch on the calling thread only, for callers that have their own thread pool."""
    torch.get_num_threads()  # A thread's first call into PyTorch would undo the limit.
    with _libraries().limit(limits=1, user_api="openmp"):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """As `serial`, for matrix products too. The limit is process-wide, so callers take turns."""
    with _ONE_THREAD:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(usual)


def on_arrays(network: torch.nn.Module) -> Callable[..., list[Any]]:
    """A trained network as a function of NumPy arrays, which runs on the thread that calls it."""
    device = next(network.eval().parameters()).device

    @serial()
    @torch.inference_mode()
    def run(*arrays: Any) -> list[Any]:
        outputs = network(*(torch.as_tensor(array, device=device) for array in arrays))
        return [output.cpu().numpy() for output in outputs]

    return run
