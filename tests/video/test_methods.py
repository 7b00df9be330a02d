"""The methods that are named after a solver run that solver on the frames."""

import re

import numpy as np
import pytest
from video.scenes import boxes, crossing, f_measure, film, ground, masks_of

import unmingle
from unmingle import InputError, TruncatedInputError, separate_video
from unmingle.cli import main
from unmingle.media import write_image
from unmingle.video import grid
from unmingle.video.methods import METHODS, MethodOptions, autoencoder, rpca

RAE = pytest.param("rae", marks=pytest.mark.needs("torch"))
TRUTH = boxes(np.linspace(0, 26, 30), top=8, side=6, shape=(24, 32))
FRAMES = film(TRUTH, light=np.linspace(0.9, 1, 30)).astype(np.float32)


def fitted_autoencoder(X):
    from unmingle.nn import RobustAutoencoder

    return (
        RobustAutoencoder(
            unmingle.decompose(X).rank, hidden=autoencoder.HIDDEN, steps=autoencoder.STEPS
        )
        .fit(X)
        .decompose(X)
    )


@pytest.mark.parametrize("method", ["pcp", "refrpca", RAE])
def test_the_background_is_the_low_rank_part_of_the_public_solver(method):
    solve = {"pcp": unmingle.pcp, "refrpca": unmingle.ref_rpca, "rae": fitted_autoencoder}[method]
    found = np.array([frame.background for frame in separate_video(FRAMES, method=method)])
    expected = solve(FRAMES.reshape(len(FRAMES), -1)).low_rank
    # Any two of the methods differ by a hundred times this.
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=0.01)


@pytest.mark.parametrize("method", ["pcp", "refrpca", RAE])
def test_a_background_of_rank_12_is_explained(method):
    rng = np.random.default_rng(0)
    truth = boxes(np.arange(120) * 3 % 34, top=12, side=6, shape=(30, 40))
    patterns = rng.normal(0, 7, (11, 30, 40, 1))
    background = ground(30, 40) + np.tensordot(rng.normal(size=(120, 11)), patterns, 1)
    frames = film(truth, background, colour=(250, 20, 250), noise=1)
    parts = list(separate_video(frames, method=method))
    errors = np.abs([part.background for part in parts] - background)
    assert errors.mean() < 3
    assert f_measure(np.array([part.mask for part in parts]), truth) > 0.9
    default = np.array([part.background for part in separate_video(frames)])
    assert np.abs(default - background).mean() > 5


@pytest.mark.parametrize("method", ["pcp", "refrpca"])
def test_large_deep_frames_get_a_background_with_all_their_detail(method, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", 16_000)
    truth, scene = crossing(), ground()[..., :1] + 20 * (np.arange(80) % 2)[:, None]
    frames = film(truth, scene, colour=250)[..., 0].astype(np.uint16) * 200
    separation = separate_video(frames, method=method)
    parts = list(separation)
    assert f_measure(np.array([part.mask for part in parts]), truth) > 0.88
    assert np.abs(parts[9].background / 200 - scene[..., 0]).mean() < 2
    assert np.abs(separation.plate / 200 - scene[..., 0]).mean() < 2


def test_a_long_recording_is_solved_in_windows_of_bounded_and_even_length(monkeypatch):
    lengths = []
    monkeypatch.setattr(rpca, "LONGEST_WINDOW", 40)
    monkeypatch.setattr(
        rpca, "pcp", lambda X, **_: lengths.append(len(X)) or unmingle.pcp(X, max_iter=30)
    )
    found = masks_of(np.concatenate([FRAMES] * 3), method="pcp", threads=1)
    assert lengths == [38, 46, 38]
    assert f_measure(found, np.concatenate([TRUTH] * 3)) > 0.9


def test_a_solver_cannot_be_given_a_background():
    with pytest.raises(InputError, match="pcp finds its own background"):
        separate_video(FRAMES, method="pcp", background=unmingle.fit_background(FRAMES))


@pytest.mark.parametrize("method", ["pcp", "refrpca", RAE])
def test_a_plain_object_is_found_between_frames_that_are_lost(method, tmp_path):
    for index, frame in enumerate(film(TRUTH)):
        write_image(tmp_path / f"{index}.png", frame)
    for index in range(2, len(TRUTH), 4):
        (tmp_path / f"{index}.png").write_bytes(b"")
    frames = []
    with pytest.raises(TruncatedInputError):
        frames.extend(separate_video(tmp_path, method=method))
    assert f_measure(np.array([f.mask for f in frames]), TRUTH[[f.index for f in frames]]) > 0.9


def test_a_black_leader_is_not_in_the_plate():
    separation = separate_video(np.concatenate([0 * FRAMES[:12], film(TRUTH)]), method="pcp")
    assert np.abs(separation.plate - ground(24, 32)).mean() < 3


def test_a_window_is_solved_once_for_the_plate_and_all_its_parts(monkeypatch):
    calls = []
    monkeypatch.setattr(rpca, "pcp", lambda X, **_: calls.append(X) or unmingle.pcp(X, max_iter=9))
    separation = separate_video(FRAMES, method="pcp")
    assert separation.plate.any()
    assert [len(list(separation.part(range(n, n + 10)))) for n in (0, 10, 20)] == [10] * 3
    assert len(calls) == 1


def test_the_help_names_every_method(capsys):
    main(["video", "--help"])
    assert set(METHODS) <= set(re.findall(r"[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize("method", ["pcp", "refrpca", "rae"])
@pytest.mark.parametrize("pixels", [7680 * 4320, 8192 * 8192])
def test_the_largest_frames_still_get_a_window_to_measure_noise_in(method, pixels):
    assert METHODS[method](MethodOptions()).window(pixels, 160) == 16
