"""Training on footage."""

import json
from pathlib import Path

import pytest

pytest.importorskip("torch")

import numpy as np
import tifffile
import torch
from PIL import Image
from video.scenes import boxes, crossing, f_measure, film, masks_of

from unmingle import nn, separate_video
from unmingle.cli import main
from unmingle.jobs.truth import write_truth
from unmingle.training import dataset
from unmingle.training.loop import Trainer
from unmingle.training.objectives import MaskObjective
from unmingle.training.optimiser import STEP_SIZE, OrthogonalisedAdam
from unmingle.training.scenes import actors
from unmingle.video.methods.network import NETWORKS, shipped_weights
from unmingle.video.methods.network.unet import UNetMethod

TRUTH = crossing(24)
FORMAT_1 = Path(__file__).with_name("format1")


def test_an_orthogonalised_step_has_similar_singular_values_and_goes_downhill():
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.zeros(8, 4, 3, 3))
    kernel.grad = torch.randn(8, 1, 1, 1) + torch.randn(8, 4, 3, 3)
    OrthogonalisedAdam([kernel], lr=0.1).step()
    # Adam's first step is the gradient's sign. Newton–Schulz gives values from 0.68 to 1.21.
    assert torch.linalg.cond(kernel.grad.sign().flatten(1)) > 2.5
    values = torch.linalg.svdvals(kernel.detach().flatten(1)) / (0.1 * STEP_SIZE * 36**0.5)
    assert 0.68 < values.min() < values.max() < 1.21
    assert (kernel * kernel.grad).sum() < 0


def cut_out(path, shape):
    Path(path).parent.mkdir()
    Image.fromarray(np.full(shape, 200, np.uint8)).save(path)


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dataset, "EXCERPTS", 6)
    tifffile.imwrite("clip.tif", film(TRUTH))
    return lambda *options: main(["train", "clip.tif", "--batch=2", "--scenes=0", *options])


def test_training_on_unlabelled_footage_resumes_and_gives_usable_weights(train, monkeypatch):
    options, step = ("--steps=4", "--scenes=1"), Trainer.step
    monkeypatch.setattr("unmingle.training.loop.VALIDATIONS", 2)
    assert train("-o", "whole", *options) == 0

    def interrupt(self, number):
        if number == 3:
            raise KeyboardInterrupt
        return step(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupt)
        assert train("-o", "broken", *options) == 130
    assert train("-o", "broken", *options) == 0
    assert json.loads(Path("broken/run.json").read_bytes())["resumed_at"] == 2
    whole, broken, shipped = (
        nn.load(path).state_dict()
        for path in (
            "whole/weights.safetensors",
            "broken/weights.safetensors",
            shipped_weights("refrpca-net"),
        )
    )
    assert all(torch.equal(whole[name], broken[name]) for name in shipped)
    for name in shipped:  # Every weight learns, and the statistics of normalisation are kept.
        is_statistic = name.endswith(("running_mean", "running_var", "num_batches_tracked"))
        assert torch.equal(whole[name], shipped[name]) == is_statistic, name
    monkeypatch.setattr(nn.MaskedRPCANet, "forward", None)  # So only the graph can run them.
    found = masks_of(film(TRUTH), weights="whole/weights.safetensors")
    assert f_measure(found, TRUTH) > 0.9


def test_labels_teach_what_is_not_to_be_reported(train, monkeypatch):
    monkeypatch.setattr("unmingle.training.loop.VALIDATIONS", 1)
    write_truth("none.npz", np.zeros(TRUTH.shape, np.uint8))
    assert train("-o", "run", "--labels=none.npz", "--steps=70", "--learning-rate=0.02") == 0
    found = masks_of(film(TRUTH), weights="run/weights.safetensors")
    assert found[TRUTH].mean() < 0.5


@pytest.mark.parametrize("method", NETWORKS)
def test_weights_of_format_1_teach_the_new_network(train, method, monkeypatch):
    old, calls, run = FORMAT_1 / f"footage-{method}.safetensors", [], UNetMethod.__call__
    monkeypatch.setattr(UNetMethod, "__call__", lambda *given: calls.append(1) or run(*given))
    assert train("-o", "run", "--steps=1", f"--network={method}", f"--weights={old}") == 0
    assert calls
    assert isinstance(nn.load("run/weights.safetensors"), nn.MaskedRPCANet)
    found = masks_of(film(TRUTH), method=method, weights="run/weights.safetensors")
    assert f_measure(found, TRUTH) > 0.9


@pytest.mark.parametrize(
    ("network", "method", "settings"),
    [
        ("corona", "corona", {"step": "group", "refit": True}),
        ("refrpca-net-unreferenced", "refrpca-net", {"step": "reweighted", "refit": True}),
        ("refrpca-net-unrefitted", "refrpca-net", {"step": "reference", "refit": False}),
    ],
)
def test_each_variant_trains_from_scratch_and_runs(train, network, method, settings):
    assert train("-o", "run", "--steps=1", f"--network={network}", "--from-scratch") == 0
    assert nn.load("run/weights.safetensors").settings == settings
    frames = separate_video(film(TRUTH), method=method, weights="run/weights.safetensors")
    assert next(frames.part(range(1))).mask.shape == TRUTH.shape[1:]


def test_cut_outs_are_pasted_and_crops_have_the_height_that_is_asked_for(train, monkeypatch):
    tifffile.imwrite("clip.tif", film(crossing(12, shape=(128, 160))))
    cut_out("things/a.png", (40, 20, 4))
    heights, cutouts, loss, draw = set(), [], MaskObjective.loss, actors.draw_sprite

    def watched_loss(self, network, batch):
        heights.add(batch[-1].shape[1])
        return loss(self, network, batch)

    monkeypatch.setattr(MaskObjective, "loss", watched_loss)
    monkeypatch.setattr(actors, "draw_sprite", lambda *x: cutouts.extend(x[4].cutouts) or draw(*x))
    assert train("-o", "run", "--steps=1", "--cutouts=things", "--crop=80") == 0
    assert heights == {80}
    assert {each.shape for each in cutouts} == {(40, 20, 4)}
    settings = json.loads(Path("run/run.json").read_bytes())["settings"]
    assert (settings["cutouts"], settings["crop"]) == ("things", 80)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cutouts=missing"], "missing: is not a folder with PNG files"),
        (["--cutouts=opaque"], "a.png: a cut-out must be 8-bit colour with transparency"),
        (["--cutouts=broken"], "a.png: "),
        (["--crop=63"], "--crop"),
        (["--crop=193"], "--crop"),
        ([f"--weights={shipped_weights('corona')}"], "method corona"),
        (["--labels=small.npz"], "but labels of (5, 5)"),
        (["--labels=long.npz"], "has no frame 24"),
        (["--network=corona-paper"], "for footage, the network must be"),
        (["--network=refrpca-net-unreferenced"], "--from-scratch"),
        (["--depth=3"], "--depth is for MNIST"),
    ],
)
def test_a_bad_setting_gets_one_line(train, capsys, options, cause):
    cut_out("opaque/a.png", (9, 9, 3))
    cut_out("broken/a.png", (9, 9, 4))
    Path("broken/a.png").write_bytes(b"\x89PNG")
    write_truth("small.npz", np.zeros((24, 5, 5), np.uint8))
    write_truth("long.npz", boxes([None] * 30).view(np.uint8))
    assert train("-o", "run", *options) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_and_separates(train):
    assert train("-o", "run", "--steps=2", "--device=cuda") == 0
    assert f_measure(masks_of(film(TRUTH), device="cuda"), TRUTH) > 0.9
