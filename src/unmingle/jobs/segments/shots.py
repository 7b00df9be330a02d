"""Backgrounds that one worker fits ahead for the others, since two segments share each.

They only save time: a worker that does not find one fits it, and gets the same.
"""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.jobs.workspace import new_folder
from unmingle.video import Background
from unmingle.video.camera.canvas import Canvas
from unmingle.video.findings import Finding
from unmingle.video.shots import Shot

_INDEX = "shots.json"


@dataclass(frozen=True)
class ShotStore:
    """A folder for each chunk, with a background for each of its shots."""

    folder: Path

    def put(self, chunk: range, shots: Iterable[Shot]) -> None:
        index, files = {}, new_folder(self.folder)
        for shot in shots:
            shot.model.save(files / f"{shot.frames.start}.npz")
            entry: dict[str, Any] = {
                "stop": shot.frames.stop,
                "cut": shot.cut,
                "misfit": shot.misfit,
            }
            entry["findings"] = list(map(asdict, shot.findings))
            if canvas := shot.canvas:
                np.save(files / f"{shot.frames.start}.npy", canvas.transforms)
                entry["captions"] = None if canvas.captions is None else canvas.captions.tolist()
                entry["canvas"] = canvas.frames.start, canvas.frames.stop
            index[str(shot.frames.start)] = entry
        (files / _INDEX).write_text(json.dumps(index), encoding="utf-8")
        files.rename(self._chunk_folder(chunk))

    def shots(self, chunk: range) -> list[range]:
        return [range(int(start), shot["stop"]) for start, shot in self._index(chunk).items()]

    def load(self, chunk: range, frames: range) -> Shot:
        entry = self._index(chunk)[str(frames.start)]
        path = self._chunk_folder(chunk) / f"{frames.start}.npz"
        background, canvas = Background.load(path), None
        if "canvas" in entry:
            transforms = np.load(path.with_suffix(".npy"))
            canvas = Canvas(
                background.grid,
                background.grids.frame,
                range(*entry["canvas"]),
                transforms,
                background.picture,
                entry["captions"] and np.array(entry["captions"]),
            )
        findings = tuple(Finding(**each) for each in entry["findings"])
        shot = Shot.of(frames, background, canvas)
        return replace(shot, findings=findings, cut=entry["cut"], misfit=entry["misfit"])

    def drop(self, chunk: range) -> None:
        shutil.rmtree(self._chunk_folder(chunk), ignore_errors=True)

    def _index(self, chunk: range) -> dict[str, Any]:
        path = self._chunk_folder(chunk) / _INDEX
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def _chunk_folder(self, chunk: range) -> Path:
        return self.folder / f"chunk-{chunk.start}"
