"""The methods that run a trained network."""

from pathlib import Path
from typing import Any

from unmingle.errors import InputError
from unmingle.video.methods.base import Method, MethodOptions
from unmingle.video.methods.network.runtime import open_runner
from unmingle.video.methods.network.unet import UNetMethod
from unmingle.video.methods.network.unfolded import UnfoldedMethod
from unmingle.weight_files import read_header, shipped

NETWORKS = {"refrpca-net": ("reference", "reweighted"), "corona": ("group",)}
"""The sparse steps that each method's weights may have. The first is that of the shipped ones."""


def shipped_weights(name: str) -> Path:
    return shipped(f"{name}.safetensors")


def load_method(name: str, options: MethodOptions) -> Method:
    path = Path(options.weights or shipped_weights(name))
    header = read_header(path)
    if header.get("network") not in ("MaskedRPCANet", "FootageNet"):
        raise InputError(f"{path}: was trained on digits; train on footage to separate video")
    settings: Any = header.get("settings")
    step = settings.get("step") if isinstance(settings, dict) else None
    if step not in NETWORKS[name]:
        other = next((key for key, steps in NETWORKS.items() if step in steps), "unknown")
        raise InputError(f"{path}: holds weights for the method {other}, not {name}")
    if header["network"] == "FootageNet":
        return UNetMethod(path, options)
    return UnfoldedMethod(open_runner(path, settings, options.device), options)
