"""The paper's data: two digits that bounce in front of a random background of rank 5."""

import gzip
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from unmingle.errors import InputError

FRAMES, CANVAS, DIGIT, SIDE = 20, 64, 28, 32
SPEED = 3.6  # Pixels of the canvas a frame.
RANK = 5
SPLITS = {"training": 8000, "validation": 1000, "test": 1000}

Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""M, L and S, each (batch, T, H, W)."""


@dataclass(frozen=True)
class Clips:
    """A dataset of clips whose parts are known, on the device that holds them."""

    parts: torch.Tensor
    """L and S, as (2, clips, T, H, W)."""

    def __len__(self) -> int:
        return self.parts.shape[1]

    def batch(self, numbers: NDArray[np.integer] | range) -> Batch:
        chosen = torch.as_tensor(numbers).to(self.parts.device, non_blocking=True)
        low_rank, sparse = self.parts.index_select(1, chosen)
        return low_rank + sparse, low_rank, sparse


@dataclass(frozen=True)
class MovingMNIST:
    """One split. A clip depends only on the split and its number, and is drawn when asked for."""

    digits: NDArray[np.uint8]
    split: str

    @classmethod
    def read(cls, folder: Path, split: str) -> Self:
        """No digit serves two splits: validation and test halve MNIST's own test set."""
        if split == "training":
            return cls(read_digits(folder, "train"), split)
        digits = read_digits(folder, "t10k")
        return cls(digits[::2] if split == "validation" else digits[1::2], split)

    def __len__(self) -> int:
        return SPLITS[self.split]

    def batch(self, numbers: NDArray[np.integer] | range) -> Batch:
        return Clips(self._parts(numbers)).batch(range(len(numbers)))

    def kept_on(self, device: torch.device | str) -> Clips:
        """Every clip, drawn once. The training split takes 1.3 GB."""
        return Clips(self._parts(range(len(self))).to(device))

    def _parts(self, numbers: NDArray[np.integer] | range) -> torch.Tensor:
        parts = np.empty((2, len(numbers), FRAMES, SIDE, SIDE), np.float32)
        for place, number in enumerate(numbers):
            parts[:, place] = self._clip(int(number))
        return torch.from_numpy(parts)

    def _clip(self, number: int) -> NDArray[np.float64]:
        rng = np.random.default_rng([list(SPLITS).index(self.split), number])
        canvas, room = np.zeros((FRAMES, CANVAS, CANVAS), np.uint8), CANVAS - DIGIT
        for digit in self.digits[rng.integers(len(self.digits), size=2)]:
            angle = rng.uniform(0, 2 * np.pi)
            velocity = SPEED * np.array([np.sin(angle), np.cos(angle)])
            travelled = rng.uniform(0, room, 2) + np.arange(FRAMES)[:, None] * velocity
            bounced = np.rint(room - np.abs(travelled % (2 * room) - room)).astype(int)
            for frame, (top, left) in zip(canvas, bounced, strict=True):
                place = frame[top : top + DIGIT, left : left + DIGIT]
                np.maximum(place, digit, out=place)
        rows = canvas[:, ::2].astype(np.uint16) + canvas[:, 1::2]
        sparse = (rows[..., ::2] + rows[..., 1::2]) / (4 * 255)

        factors = rng.standard_normal((FRAMES, RANK)), rng.standard_normal((RANK, SIDE * SIDE))
        low_rank = np.matmul(*factors).reshape(sparse.shape)
        low_rank = (low_rank - low_rank.min()) / np.ptp(low_rank)
        # One divisor for both parts keeps M = L + S.
        clip: NDArray[np.float64] = np.array([low_rank, sparse]) / (low_rank + sparse).max()
        return clip


def holds_digits(path: Path) -> bool:
    return any(path.rglob("*-images[-.]idx3-ubyte*"))


def read_digits(folder: Path, prefix: str) -> NDArray[np.uint8]:
    """The (N, 28, 28) images of an idx file, under any of the names that MNIST goes by."""
    pattern = f"{prefix}-images[-.]idx3-ubyte*"
    path = next((file for file in sorted(folder.rglob(pattern)) if file.is_file()), None)
    if path is None:
        raise InputError(f"{folder}: holds no {prefix}-images-idx3-ubyte, gzipped or plain")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, count, height, width = struct.unpack_from(">4I", data)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    if (magic, height, width) != (2051, DIGIT, DIGIT) or count < 2:
        raise InputError(f"{path}: is not an idx file of {DIGIT} × {DIGIT} digits")
    if len(data) != 16 + count * height * width:
        raise InputError(f"{path}: does not hold the {count} digits that its header promises")
    return np.frombuffer(data, np.uint8, offset=16).reshape(count, height, width)
