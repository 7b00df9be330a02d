"""The report of a run on sound: spectrograms and players, of a size that length does not change."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.audio import Stems
from unmingle.audio.spectrogram import Spectrogram
from unmingle.audio.stems import Samples
from unmingle.jobs.record import RunRecord
from unmingle.jobs.report.chart import TimeChart
from unmingle.jobs.report.page import data_url, jpeg_url, write_page
from unmingle.media.audio.writers import encode_preview

COLUMNS, ROWS = 2048, 320  # Of a spectrogram, at most.
LOWEST = 60.0  # Hz, at the foot of the logarithmic axis.
RANGE = 60.0  # dB from the brightest colour to black.
MARKS = {100: "100 Hz", 300: "300 Hz", 1000: "1 kHz", 3000: "3 kHz"}


class Overview:
    """Watches the pieces go by. Keeps a picture of them all, and the one with the most voice."""

    def __init__(self) -> None:
        self.picture = _Picture()
        self.excerpt: Stems | None = None
        self.sample_count, self.excerpt_start, self._most = 0, 0.0, 0.0
        self.energy = np.zeros(2)
        """Of the voice and of the music."""

    def watch(self, piece: Stems) -> None:
        self.picture.add(piece)
        energy = [stem.var(0, np.float64).sum() * len(stem) for stem in (piece.voice, piece.music)]
        if self.excerpt is None or energy[0] > self._most:
            self.excerpt, self._most = piece, energy[0]
            self.excerpt_start = self.sample_count / piece.rate
        self.energy += energy
        self.sample_count += len(piece.voice)


class _Picture:
    """Spectrograms of the mix and the stems. When they are full, columns merge in pairs."""

    def __init__(self) -> None:
        self._power, self._counts = np.zeros((COLUMNS, 3, ROWS)), np.zeros(COLUMNS)
        self._frames, self._frames_in_column, self._top = 0, 1, 0.0

    def add(self, piece: Stems) -> None:
        power = np.stack([self._rows(part, piece.rate) for part in _parts(piece).values()], axis=1)
        while self._frames + len(power) > COLUMNS * self._frames_in_column:
            self._power, self._counts = _merge_pairs(self._power), _merge_pairs(self._counts)
            self._frames_in_column *= 2
        columns = (self._frames + np.arange(len(power))) // self._frames_in_column
        np.add.at(self._power, columns, power)
        np.add.at(self._counts, columns, 1)
        self._frames += len(power)

    def _rows(self, samples: Samples, rate: float) -> NDArray[np.float64]:
        """(frames, ROWS): the power in bands of equal musical width, from the top down."""
        spectrogram = Spectrogram(samples.astype(np.float32, copy=False), rate)
        frames = max(1, round(len(samples) / spectrogram.hop))
        spacing, self._top = map(float, spectrogram.frequencies[[1, -1]])
        edges = np.geomspace(self._top, LOWEST, ROWS + 1) / spacing + 0.5
        bins = np.arange(len(spectrogram.frequencies))[:, None]
        overlaps = np.minimum(edges[:-1], bins + 1) - np.maximum(edges[1:], bins)
        return np.asarray(spectrogram.magnitude[:frames].astype(float) ** 2 @ overlaps.clip(0))

    def images(self) -> list[str]:
        """The mix, the voice and the music, on one scale."""
        used = self._counts > 0
        power = self._power[used] / self._counts[used, None, None]
        brightest = np.quantile(power[:, 0], 0.999) or 1.0
        levels = 1 + 10 * np.log10(power / brightest + 1e-12) / RANGE
        greys = (255 * levels.clip(0, 1)).astype(np.uint8).transpose(1, 2, 0)
        coloured = (cv2.applyColorMap(grey, cv2.COLORMAP_MAGMA)[..., ::-1] for grey in greys)
        return list(map(jpeg_url, coloured))

    def marks(self) -> list[tuple[float, str]]:
        """Labels for the frequency axis, each with its percentage from the top."""
        return [
            (round(100 * np.log(self._top / hertz) / np.log(self._top / LOWEST), 1), label)
            for hertz, label in MARKS.items()
            if hertz < self._top
        ]


def write_audio_report(path: Path, record: RunRecord, overview: Overview) -> None:
    excerpt = overview.excerpt
    assert excerpt is not None, "a run without samples has failed before its report"
    parts, close_up = _parts(excerpt), _Picture()
    close_up.add(excerpt)
    # One gain for all three keeps their balance, and a float file above full scale from clipping.
    peak = max(1.0, *(float(np.abs(part).max()) for part in parts.values()))
    players = [
        data_url("audio/mpeg", encode_preview(part / peak, round(excerpt.rate)))
        for part in parts.values()
    ]
    start, length = overview.excerpt_start, len(excerpt.voice) / excerpt.rate
    whole = None
    if len(excerpt.voice) < overview.sample_count:
        files = {Path(name).stem: name for name in record.outputs}
        duration = overview.sample_count / excerpt.rate
        whole = _view(overview.picture, list(map(files.get, parts)), 0, duration)
    write_page(
        path,
        record,
        excerpt=_view(close_up, players, start, start + length),
        whole=whole,
        voice_share=overview.energy[0] / (overview.energy.sum() or 1),
    )


def _view(picture: _Picture, players: list[Any], start: float, end: float) -> dict[str, Any]:
    return {
        "start": start,
        "end": end,
        "rows": list(zip(("Mix", "Voice", "Music"), picture.images(), players, strict=True)),
        "marks": picture.marks(),
        "ticks": TimeChart(np.array([start, end]), np.zeros(2)).time_ticks,
    }


def _parts(piece: Stems) -> dict[str, Samples]:
    return {"mix": piece.voice + piece.music, "voice": piece.voice, "music": piece.music}


def _merge_pairs(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    merged = columns[::2] + columns[1::2]
    return np.concatenate([merged, np.zeros_like(merged)])
