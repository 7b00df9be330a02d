"""Random compositions: a key, a tempo, chords, and lines of notes over them.

A line holds a MIDI note number at each tick, or NaN in a rest.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from unmingle.training.sounds.synthesis import TICKS, Curve, chance

SHORTEST = 20  # Ticks in a note of a tune.
MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
RESTRIKE = 1e-6  # Semitones by which a repeated note differs, so that a line shows its onset.


class Score:
    """What all the parts of one scene share. `beat` is in ticks."""

    def __init__(self, random: Generator, ticks: int) -> None:
        self._random, self.ticks = random, ticks
        self.beat = TICKS * 60 / random.uniform(60, 160)
        key = random.integers(12) + random.normal(0, 0.12)  # Not quite at concert pitch.
        self._scale = (key + MAJOR + 12 * np.arange(11)[:, None]).ravel()
        self._chord_length = self.beat * random.choice([2, 4, 4, 8])
        self._roots = random.integers(7, size=int(ticks / self._chord_length) + 1)

    def melody(self, register: float, rests: float, haste: float = 1) -> Curve:
        """A random walk on the scale, which is drawn back to the note `register`.

        A rest follows a note with the probability `rests`, and `haste` divides the notes' lengths.
        """
        random, line = self._random, np.full(self.ticks, np.nan)
        degree = centre = int(np.searchsorted(self._scale, register))
        time = random.uniform(0, min(1.5 * TICKS, self.ticks / 3)) * chance(random, 0.6)
        while time < self.ticks - SHORTEST:
            rest = chance(random, rests)
            beats = random.choice([1, 2, 3, 4] if rest else [0.5, 0.5, 0.5, 0.5, 1, 1, 1.5, 2])
            stop = time + max(SHORTEST, beats * self.beat / haste + random.normal(0, 4))
            degree += round(random.normal(0.3 * (centre - degree), 1.6))
            line[int(time) : int(stop)] = self._scale[degree] + RESTRIKE * random.random()
            time = stop + rest * self.beat * random.choice([0.5, 0.5, 1, 1, 2, 4, 8])
        return line

    def accompaniment(self, register: float, voices: int, *, broken: bool) -> list[Curve]:
        """The chords in one rhythm, with their notes struck together or, if `broken`, in turn."""
        random, lines = self._random, np.full((voices, self.ticks), np.nan)
        step = self.beat * random.choice([0.25, 0.5, 0.5, 1] if broken else [0.5, 1, 2, 4])
        pattern = random.random(8) < 0.8  # Which steps are played.
        held = random.choice([0.6, 8, 8]) * (1 + broken)  # Steps: staccato, or until the next note.
        lowest = int(np.searchsorted(self._scale, register)) - 3
        for index, time in enumerate(np.arange(0, self.ticks, step)):
            if index and not pattern[index % 8]:
                continue
            root = self._roots[min(int((time + 1) / self._chord_length), len(self._roots) - 1)]
            for voice in [index % voices] if broken else range(voices):
                # The root, third or fifth, in the octave above `lowest` or the one above that.
                degree = lowest + (root + 2 * (voice % 3) - lowest) % 7 + 7 * (voice // 3)
                start = int(time + random.uniform(0, 4))
                lines[voice, start:] = np.nan
                lines[voice, start : int(time + held * step)] = (
                    self._scale[degree] + RESTRIKE * random.random()
                )
        return list(lines)

    def alternate(self, line: Curve) -> list[Curve]:
        """Two lines that take the notes in turn."""
        lines = np.full((2, self.ticks), np.nan)
        for index, (start, stop, note) in enumerate(self.notes(line)):
            lines[index % 2, start:stop] = note
        return list(lines)

    def notes(self, line: Curve) -> Iterator[tuple[int, int, float]]:
        """The first tick, the end and the note of each note and rest."""
        changes = np.flatnonzero(np.diff(np.nan_to_num(line))) + 1
        for start, stop in pairwise([0, *changes, self.ticks]):
            yield start, stop, line[start]
