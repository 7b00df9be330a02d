"""`RefRPCANet.paper()` against a plain NumPy reading of Van Luong et al.

As in the paper, a clip is a matrix with a frame in each column.
"""

import pytest

pytest.importorskip("torch")

import numpy as np
import torch
from scipy.signal import correlate2d
from scipy.special import expit

from unmingle.nn import RefRPCANet

FRAMES, HEIGHT, WIDTH = 6, 7, 8


def convolve(W, X):
    """The paper's ``W ∗ X``: one convolutional layer, applied to each frame."""
    kernel, bias = W.weight.numpy(), W.bias.numpy()
    frames = [correlate2d(x.reshape(HEIGHT, WIDTH), kernel, "same") + bias for x in X.T]
    return np.column_stack([frame.ravel() for frame in frames])


def gamma(X, threshold):
    U, sigma, Vt = np.linalg.svd(X, full_matrices=False)
    return U @ np.diag(np.maximum(sigma - threshold, 0)) @ Vt


def phi(x, s, a, b):
    """The equation, the line of it that applies, and its value, for a = λ₂|q| and b = λ₃|q|."""
    equation_9 = [
        (s + a + b < x, x - a - b),
        (s + a - b <= x <= s + a + b, s),
        (a - b < x < s + a - b, x - a + b),
        (-a - b <= x <= a - b, 0),
        (x < -a - b, x + a + b),
    ]
    equation_10 = [
        (a + b < x, x - a - b),
        (-a + b <= x <= a + b, 0),
        (s - a + b < x < -a + b, x + a - b),
        (s - a - b <= x <= s - a + b, s),
        (x < s - a - b, x + a + b),
    ]
    number, lines = (9, equation_9) if s >= 0 else (10, equation_10)
    return next((number, line, value) for line, (holds, value) in enumerate(lines) if holds)


def layer_of_the_paper(layer, M, L, S):
    """Equations (5a) and (11). Returns the next L and S, and the lines of (9) and (10) used."""
    L_tilde = convolve(layer.w1, M) + convolve(layer.w3, S) + convolve(layer.w5, L)
    S_tilde = convolve(layer.w2, M) + convolve(layer.w4, S) + convolve(layer.w6, L)

    # The paper does not say how its thresholds are parametrised. These rules are the manual's.
    lambda_1 = 0.4 * expit(layer.threshold.raw.item()) * np.linalg.norm(L_tilde, 2)
    lambda_2, lambda_3 = (
        np.sqrt(1.8 * expit(threshold.raw.item()) * np.mean(S_tilde**2))
        for threshold in (layer.shrink.threshold, layer.shrink.reference_threshold)
    )

    P, q = layer.shrink.predict.matrix.numpy(), layer.shrink.weigh.q.numpy().reshape(-1, 1)
    S_P = np.column_stack([S[:, 0], *(P @ S[:, t] for t in range(FRAMES - 1))])
    entrywise = np.vectorize(phi, otypes=[int, int, float])
    equation, line, S = entrywise(S_tilde, S_P, lambda_2 * abs(q), lambda_3 * abs(q))
    return gamma(L_tilde, lambda_1), S, set(zip(equation.flat, line.flat, strict=True))


def test_the_published_network_computes_equations_5_and_9_to_11():
    rng = np.random.default_rng(0)
    network = RefRPCANet.paper(4, (HEIGHT, WIDTH)).double().requires_grad_(False)
    for name, parameter in network.named_parameters():
        spread = 1 if name.endswith(("raw", "q")) else 0.2
        parameter.copy_(torch.as_tensor(rng.normal(0, spread, parameter.shape)))
    clip = rng.random((FRAMES, HEIGHT, WIDTH))

    M = clip.reshape(FRAMES, -1).T
    L, S, used = np.zeros_like(M), np.zeros_like(M), set()
    for layer in network.layers:
        L, S, lines = layer_of_the_paper(layer, M, L, S)
        used |= lines

    assert len(used) == 10, "the clip must reach all five lines of both equations"
    for found, expected in zip(network(torch.from_numpy(clip)[None]), (L, S), strict=True):
        np.testing.assert_allclose(found.reshape(FRAMES, -1).T, expected, atol=1e-9)
