"""Files of weights: safetensors, which cannot run code, with a header in its metadata.

Nothing here needs PyTorch, so that a trained network can be run without it.
"""

import hashlib
import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize, safe_open

from unmingle.errors import InputError
from unmingle.storage import replacing

FORMAT = 1
KEY = "unmingle"
# The checksum is defined with PyTorch's names for these types.
TYPES = {
    "F16": "torch.float16",
    "BF16": "torch.bfloat16",
    "F32": "torch.float32",
    "F64": "torch.float64",
    "C64": "torch.complex64",
    "I64": "torch.int64",
}

Header = dict[str, Any]


def shipped(name: str) -> Path:
    """A file of the package's own folder of weights and graphs."""
    return Path(str(files("unmingle") / "weights" / name))


def write_weights(
    path: Path, tensors: dict[str, Any], header: Header, save: Callable[..., bytes]
) -> None:
    """Replace `path` whole or not at all. `save` is that of safetensors for these tensors."""
    header = {"format": FORMAT, **header}
    header["checksum"] = _checksum(save(tensors), header)
    with replacing(path) as file:
        file.write(save(tensors, {KEY: json.dumps(header)}))


def read_header(path: Path) -> Header:
    try:
        with safe_open(path, "numpy") as file:
            header = dict(json.loads((file.metadata() or {})[KEY]))
        version = header["format"]
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not a safetensors file that unmingle wrote") from error
    if version != FORMAT:
        raise InputError(f"{path}: has format {version!r}; upgrade unmingle to read it")
    return header


def read_weights(
    path: Path,
    load: Callable[[bytes], dict[str, Any]],
    is_finite: Callable[[Any], Any] = lambda array: np.isfinite(array).all(),
) -> tuple[dict[str, Any], Header]:
    """What `write_weights` wrote, if it is whole and finite. A checksum is not required."""
    header, content = read_header(path), path.read_bytes()
    try:
        tensors = load(content)
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{path}: holds numbers of a type that cannot be used") from error
    for name, tensor in tensors.items():
        if not is_finite(tensor):
            raise InputError(f"{path}: is damaged: {name} holds numbers that are not finite")
    if "checksum" in header and header.pop("checksum") != _checksum(content, header):
        raise InputError(f"{path}: is damaged: its content does not match its checksum")
    return tensors, header


def _checksum(content: bytes, header: Header) -> str:
    """A hash of the tensors and the header, which does not depend on how a file is laid out."""
    tensors = sorted(deserialize(content))
    forms = [(name, TYPES.get(x["dtype"], x["dtype"]), x["shape"]) for name, x in tensors]
    digest = hashlib.sha256(json.dumps([header, forms], sort_keys=True).encode())
    for _, tensor in tensors:
        digest.update(tensor["data"])
    return f"sha256:{digest.hexdigest()}"
