"""The last run of `make weights`."""

import pytest

pytest.importorskip("torch")

import torch

from unmingle import nn
from unmingle.training import distillation
from unmingle.video.methods.network import shipped_weights


def test_a_student_moves_towards_the_mean_of_its_teachers(monkeypatch):
    monkeypatch.setattr(distillation, "BATCH", 1)
    monkeypatch.setattr(distillation, "WEIGHTS", (1, 0, 0, 0))
    shifts = {}
    for offsets in (-1, 5), (1, -5):
        student, *teachers = (nn.load(shipped_weights("refrpca-net")) for _ in range(3))
        start = student.layers[-1].heads.bias[:4].detach().clone()
        with torch.no_grad():
            for teacher, offset in zip(teachers, offsets, strict=True):
                teacher.layers[-1].heads.bias[:4] += offset
        distillation.distil([student], teachers, 1, 2, "cpu")
        shifts[offsets] = float((student.layers[-1].heads.bias[:4].detach() - start).mean())
    assert shifts[1, -5] < 0 < shifts[-1, 5]
