"""Files of weights that are damaged, and the first use of a device."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytest.importorskip("torch")

import safetensors.torch
import torch

from unmingle import InputError, nn
from unmingle.nn.devices import usable
from unmingle.nn.weights import read_tensors
from unmingle.video.methods.network import NETWORKS, shipped_weights


@pytest.fixture
def file(tmp_path):
    nn.save(nn.Corona(1), tmp_path / "w")
    return tmp_path / "w"


def facts_of(file):
    with safetensors.safe_open(file, "pt") as opened:
        return json.loads(opened.metadata()["unmingle"])


def test_a_flipped_bit_in_any_number_is_refused(file):
    whole = file.read_bytes()
    for place in range(8 + int.from_bytes(whole[:8], "little"), len(whole), 4):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match="w: is damaged"):
            nn.load(file)


def test_a_checksum_of_format_1_still_holds_for_every_type_of_number(file):
    whole = (Path(__file__).with_name("format1") / "checksum.safetensors").read_bytes()
    file.write_bytes(whole)
    assert read_tensors(file)[0]["count"] == 7
    file.write_bytes(whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:])
    with pytest.raises(InputError, match="checksum"):
        read_tensors(file)


def test_a_changed_setting_is_refused(file):
    facts = facts_of(file)
    facts["settings"]["order"] = "parallel"
    tensors = safetensors.torch.load(file.read_bytes())
    safetensors.torch.save_file(tensors, file, {"unmingle": json.dumps(facts)})
    with pytest.raises(InputError, match="checksum"):
        nn.load(file)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_a_file_without_a_checksum_opens_only_if_it_is_finite(file, value):
    facts, tensors = facts_of(file), safetensors.torch.load(file.read_bytes())
    del facts["checksum"]
    safetensors.torch.save_file(tensors, file, {"unmingle": json.dumps(facts)})
    assert isinstance(nn.load(file), nn.Corona)
    tensors[min(tensors)] = torch.full_like(tensors[min(tensors)], value)
    safetensors.torch.save_file(tensors, file, {"unmingle": json.dumps(facts)})
    with pytest.raises(InputError, match="not finite"):
        nn.load(file)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_shipped_weights_open_in_pytorch_too(name):
    assert isinstance(nn.load(shipped_weights(name)), nn.MaskedRPCANet)


def test_threads_do_not_race_to_load_the_linear_algebra(monkeypatch):
    """This `eigh` fails as CUDA's does: when it is called while its first call is loading."""
    eigh, state = torch.linalg.eigh, []

    def lazy(matrix):
        if "loaded" not in state:
            state.append("loading")
            time.sleep(0.05)
            assert state == ["loading"], "lazy wrapper should be called at most once"
            state.append("loaded")
        return eigh(matrix)

    def work(_):
        return nn.singular_value_threshold(torch.eye(2, device=usable("cpu")), 0.5).trace().item()

    monkeypatch.setattr(torch.linalg, "eigh", lazy)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [1] * 4
