"""The default method needs no PyTorch, not even to say what is wrong with a file of weights."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import tifffile
from video.scenes import crossing, f_measure, film, masks_of

from unmingle.cli import main
from unmingle.video.methods.network import NETWORKS, shipped_weights

TRUTH = crossing(12)
WITHOUT_TORCH = """
import json, os, sys

class Watcher:
    def find_spec(self, name, path=None, target=None):
        if name in ("torch", "onnx", "onnxruntime"):
            asked.setdefault(name, os.environ.get("ORT_DISABLE_TELEMETRY"))
        if name in ("torch", "onnx"):
            raise ModuleNotFoundError(name)

asked = {}
sys.meta_path.insert(0, Watcher())
import numpy as np
import tifffile
import unmingle
from unmingle.cli import main

frames = tifffile.imread("clip.tif")
np.save("masks.npy", [frame.mask for frame in unmingle.separate_video(frames)])
list(map(unmingle.LiveSeparator(), frames))
assert main(["video", "clip.tif", "-o", "out", "--outputs=mask"]) == 0
print(json.dumps(asked))
"""


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("clip.tif", film(TRUTH))


def test_the_default_never_asks_for_pytorch_and_turns_telemetry_off_first():
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WITHOUT_TORCH]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1]) == {"onnxruntime": "1"}
    assert f_measure(np.load("masks.npy"), TRUTH) > 0.98


def contents(name="refrpca-net"):
    with safetensors.safe_open(shipped_weights(name), "numpy") as file:
        header = json.loads(file.metadata()["unmingle"])
    return safetensors.numpy.load_file(shipped_weights(name)), header


def edited(tensors=None, **facts):
    """The shipped weights with changes, and with no checksum that would give those away."""
    whole, header = contents()
    del header["checksum"]
    kept = {name: x for name, x in (whole | (tensors or {})).items() if x is not None}
    return safetensors.numpy.save(kept, {"unmingle": json.dumps(header | facts)})


@pytest.mark.parametrize("name", NETWORKS)
def test_the_shipped_weights_are_small_and_of_the_unfolded_network(name):
    assert shipped_weights(name).stat().st_size < 2_000_000
    _, header = contents(name)
    assert header["network"] == "MaskedRPCANet"
    assert header["checksum"].startswith("sha256:")


def test_the_weights_that_are_given_are_those_that_run(tmp_path):
    (tmp_path / "same").write_bytes(edited())
    (tmp_path / "blind").write_bytes(edited({"layers.2.heads.bias": np.full(8, -1e3, np.float32)}))
    assert f_measure(masks_of(film(TRUTH), weights="same"), TRUTH) > 0.98
    assert not masks_of(film(TRUTH), weights="blind").any()


WHOLE, BIAS, MISFIT = shipped_weights("refrpca-net").read_bytes(), "start.bias", "does not hold"
BAD = {
    "empty": (lambda: b"", "is not a safetensors file"),
    "cut short": (lambda: WHOLE[:-100], "is not a safetensors file"),
    "flipped bit": (lambda: WHOLE[:-8] + bytes([WHOLE[-8] ^ 1]) + WHOLE[-7:], "checksum"),
    "another program's": (lambda: safetensors.numpy.save({"w": np.ones(3)}), "that unmingle wrote"),
    "newer": (lambda: edited(format=2), "upgrade unmingle"),
    "for digits": (lambda: edited(network="RefRPCANet"), "trained on digits"),
    "corona's": (shipped_weights("corona").read_bytes, "method corona"),
    "no settings": (lambda: edited(settings=None), "not refrpca-net"),
    "another step's": (lambda: edited(settings={"step": "reweighted", "refit": True}), MISFIT),
    "not finite": (lambda: edited({BIAS: np.float32([0, np.nan])}), "not finite"),
    "wrong shape": (lambda: edited({BIAS: np.zeros(3, np.float32)}), MISFIT),
    "wrong type": (lambda: edited({BIAS: np.zeros(2)}), MISFIT),
    "one too few": (lambda: edited({BIAS: None}), MISFIT),
    "one too many": (lambda: edited({"extra": np.zeros(2, np.float32)}), MISFIT),
}


@pytest.mark.parametrize(("content", "cause"), BAD.values(), ids=BAD)
def test_a_bad_file_gets_one_line_that_names_it(content, cause, tmp_path, monkeypatch, capfd):
    (tmp_path / "bad.safetensors").write_bytes(content())
    for module in "torch", "unmingle.nn":
        monkeypatch.setitem(sys.modules, module, None)
    assert main(["video", "clip.tif", "-o", "out", "--weights=bad.safetensors"]) != 0
    (line,) = capfd.readouterr().err.splitlines()
    assert "bad.safetensors: " in line
    assert cause in line
