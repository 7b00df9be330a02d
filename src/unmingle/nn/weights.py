"""Networks on disk: safetensors, which cannot run code, with the settings in its metadata."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from unmingle.errors import InputError
from unmingle.nn.devices import usable
from unmingle.nn.footage import FootageNet
from unmingle.nn.unfolded.layers import Unfolded
from unmingle.nn.unfolded.networks import Corona, RefRPCANet
from unmingle.storage import replacing

FORMAT = 1
NETWORKS: dict[str, type[Corona | RefRPCANet | FootageNet]] = {
    kind.__name__: kind for kind in (Corona, RefRPCANet, FootageNet)
}
MAX_DEPTH = 1000  # Layers that a file may ask for.

FilePath = str | os.PathLike[str]


def save(network: Unfolded | FootageNet, path: FilePath) -> None:
    """Write a network's weights, with the settings that build it.

    Parameters
    ----------
    network : RefRPCANet, Corona or FootageNet
        The network to save.
    path : path
        The safetensors file. It is replaced atomically.
    """
    name = next(name for name, kind in NETWORKS.items() if isinstance(network, kind))
    write_tensors(Path(path), network.state_dict(), {"network": name, "settings": network.settings})


def load(path: FilePath, device: str | torch.device = "cpu") -> Unfolded | FootageNet:
    """Return the network that `save` wrote. A damaged or foreign file raises `InputError`.

    Parameters
    ----------
    path : path
        The safetensors file.
    device : str or torch.device
        Where to put the network.
    """
    tensors, header = read_tensors(Path(path))
    try:
        if dict(header["settings"]).get("depth", 1) > MAX_DEPTH:
            raise ValueError(f"it has more than {MAX_DEPTH} layers")
        with torch.device("meta"):  # Takes no memory until the file's own tensors are assigned.
            network = NETWORKS[header["network"]](**header["settings"])
        network.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: does not hold a network of unmingle's: {cause}") from error
    return network.to(usable(device))


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    """Replace `path` whole or not at all."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, **header}
    metadata = {"unmingle": json.dumps(header | {"checksum": _checksum(tensors, header)})}
    with replacing(path) as file:
        file.write(safetensors.torch.save(tensors, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """What `write_tensors` wrote, if it is whole and finite. A checksum is not required."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["unmingle"])
            names, version = file.keys(), header["format"]
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is not a safetensors file that unmingle wrote") from error
    if version != FORMAT:
        raise InputError(f"{path}: has format {version!r}; upgrade unmingle to read it")
    for name, tensor in tensors.items():
        # Not every type of number has `isfinite`, but all convert to this one.
        if not tensor.to(torch.complex128).isfinite().all():
            raise InputError(f"{path}: is damaged: {name} holds numbers that are not finite")
    if "checksum" in header and header.pop("checksum") != _checksum(tensors, header):
        raise InputError(f"{path}: is damaged: its content does not match its checksum")
    return tensors, header


def _checksum(tensors: dict[str, Tensor], header: dict[str, Any]) -> str:
    """A hash of the content, which does not depend on how safetensors lays out a file."""
    names = sorted(tensors)
    forms = [(name, str(tensors[name].dtype), tensors[name].shape) for name in names]
    digest = hashlib.sha256(json.dumps([header, forms], sort_keys=True).encode())
    for name in names:
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().tobytes())
    return f"sha256:{digest.hexdigest()}"
