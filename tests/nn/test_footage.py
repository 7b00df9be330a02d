"""The networks as methods for video, and their training on footage."""

import json
from pathlib import Path

import pytest

pytest.importorskip("torch")

import numpy as np
import tifffile
import torch
from unmingle.training.copy_paste import CopyPaste
from video.scenes import boxes, crossing, f_measure, film, ground, masks_of

from unmingle import InputError, nn, separate_video
from unmingle.cli import main
from unmingle.jobs.truth import write_truth
from unmingle.metrics import FOREGROUND
from unmingle.training import dataset
from unmingle.training.excerpts import Excerpt
from unmingle.training.loop import Trainer
from unmingle.training.optimiser import OrthogonalisedAdam
from unmingle.video.methods.network.unet import NETWORKS, NetworkMethod, shipped_weights

TRUTH = crossing(24)


@pytest.mark.parametrize("method", NETWORKS)
@pytest.mark.parametrize("kind", ["colour", "grey", "faint"])
def test_the_shipped_weights_find_an_object_at_any_size_and_depth(method, kind):
    truth = crossing(24, shape=(61, 83))
    faint = np.random.default_rng(0).normal(30_000 + 40 * truth, 5).astype(np.uint16)
    frames = {"colour": film(truth), "grey": film(truth)[..., 0], "faint": faint}[kind]
    assert f_measure(masks_of(frames, method=method), truth) > 0.9
    assert shipped_weights(method).stat().st_size < 1_000_000


@pytest.mark.parametrize("method", NETWORKS)
def test_nothing_is_found_where_nothing_moves(method):
    assert not masks_of(film(TRUTH & False), method=method).any()
    assert not masks_of(np.zeros((2, 3, 5), np.uint8), method=method).any()


def test_the_network_drops_a_sharp_shadow_and_heeds_the_settings():
    truth, shadow = crossing(24, top=10, side=16), crossing(24, top=26, side=16)
    frames = film(truth, ground() * np.where(shadow, 0.6, 1)[..., None])
    assert masks_of(frames, method="refrpca-net")[shadow].mean() < 0.1
    assert masks_of(frames, method="refrpca-net", keep_shadows=True)[shadow].mean() > 0.9
    assert not masks_of(frames, method="refrpca-net", min_area=600).any()
    assert not masks_of(frames, method="refrpca-net", ignore=[(0, 0, 40, 60)])[..., :40].any()


@pytest.mark.parametrize("method", NETWORKS)
def test_there_is_no_seam_between_windows(method, monkeypatch):
    frames = film(TRUTH, colour=(150, 140, 90), noise=6)
    whole = masks_of(frames, method=method)
    monkeypatch.setattr(NetworkMethod, "window", lambda *_: 5)
    assert whole.any()
    np.testing.assert_array_equal(masks_of(frames, method=method), whole)


@pytest.mark.parametrize("step", ["reference", "reweighted", "group"])
def test_a_frame_sees_its_neighbours_and_no_further_than_the_context(step):
    torch.manual_seed(0)
    residual = 30 * torch.randn(1, 15, 32, 32, 3)
    network = nn.FootageNet(step).eval()
    before = network(residual, torch.full_like(residual, 100), torch.ones(1, 32, 32, 2))[-1][0, 7]
    for frame, matters in (
        (6, True),
        (8, True),
        (6 - network.context, False),
        (8 + network.context, False),
    ):
        other = residual.clone()
        other[0, frame] = 0
        after = network(other, torch.full_like(other, 100), torch.ones(1, 32, 32, 2))[-1][0, 7]
        assert torch.equal(before, after) != matters


def test_the_wrong_weights_are_named(tmp_path):
    frames = film(TRUTH)
    nn.save(nn.RefRPCANet(1), tmp_path / "digits")
    for options, cause in [
        ({"method": "refrpca-net", "weights": tmp_path / "digits"}, "trained on digits"),
        ({"method": "refrpca-net", "weights": shipped_weights("corona")}, "method corona"),
        ({"weights": shipped_weights("corona")}, "not lowrank"),
        ({"method": "corona", "device": "abacus"}, "device 'abacus'"),
    ]:
        with pytest.raises(InputError, match=cause):
            separate_video(frames, **options)


def test_pasted_things_are_where_their_labels_say():
    background = np.full((2, 48, 48, 3), 120, np.float32)
    labels = np.zeros((2, 48, 48), np.uint8)
    bare = Excerpt(0 * background, background, np.ones((48, 48, 2), np.float32), labels, False)
    paste = CopyPaste(48)
    pasted = [paste(bare, np.random.default_rng(seed)) for seed in range(60)]
    changes = np.abs([one.residual for one in pasted]).mean(axis=-1)
    things = np.array([one.labels for one in pasted]) == FOREGROUND
    assert np.median(changes[things]) > 4 * np.median(changes[~things])
    assert not labels.any()
    assert (background == 120).all()


def test_an_orthogonalised_step_has_equal_singular_values_and_goes_downhill():
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.zeros(8, 4, 3, 3))
    kernel.grad = torch.randn(8, 1, 1, 1) + torch.randn(8, 4, 3, 3)
    OrthogonalisedAdam([kernel], lr=0.1).step()
    values = torch.linalg.svdvals(kernel.detach().flatten(1))
    torch.testing.assert_close(values, values.mean().expand(8), rtol=1e-3, atol=0)
    assert (kernel * kernel.grad).sum() < 0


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
        nn.load(path).first.weight
        for path in (
            "whole/weights.safetensors",
            "broken/weights.safetensors",
            shipped_weights("refrpca-net"),
        )
    )
    assert torch.equal(whole, broken)
    assert not torch.equal(whole, shipped)
    found = masks_of(film(TRUTH), method="refrpca-net", weights="whole/weights.safetensors")
    assert f_measure(found, TRUTH) > 0.9


def test_labels_teach_what_is_not_to_be_reported(train, monkeypatch):
    monkeypatch.setattr("unmingle.training.loop.VALIDATIONS", 1)
    write_truth("none.npz", np.zeros(TRUTH.shape, np.uint8))
    assert train("-o", "run", "--labels=none.npz", "--steps=70", "--learning-rate=0.02") == 0
    found = masks_of(film(TRUTH), method="refrpca-net", weights="run/weights.safetensors")
    assert found[TRUTH].mean() < 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--labels=small.npz"], "but labels of (5, 5)"),
        (["--labels=long.npz"], "has no frame 24"),
        (["--network=corona-paper"], "for footage, the network must be"),
        (["--network=refrpca-net-unreferenced"], "--from-scratch"),
        (["--depth=3"], "--depth is for MNIST"),
    ],
)
def test_a_bad_setting_gets_one_line(train, capsys, options, cause):
    write_truth("small.npz", np.zeros((24, 5, 5), np.uint8))
    write_truth("long.npz", boxes([None] * 30).view(np.uint8))
    assert train("-o", "run", *options) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_and_separates(train):
    assert train("-o", "run", "--steps=2", "--device=cuda") == 0
    assert f_measure(masks_of(film(TRUTH), method="refrpca-net", device="cuda"), TRUTH) > 0.9
