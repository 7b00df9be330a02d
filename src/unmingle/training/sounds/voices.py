"""Singers and speakers: a source and filter model that utters random syllables."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from unmingle.audio.spectrogram import Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import TICKS, Curve, gain, log_uniform, wander

# Hz: the first three formants of a man's vowels, and of the sonorant consonants.
VOWELS = np.array(
    [
        *([270, 2290, 3010], [390, 1990, 2550], [530, 1840, 2480], [660, 1720, 2410]),
        *([730, 1090, 2440], [570, 840, 2410], [440, 1020, 2240], [300, 870, 2240]),
        *([640, 1190, 2390], [490, 1350, 1690], [780, 1300, 2600], [300, 1750, 2200]),
    ]
)
GLIDES = np.array([[300, 650, 2200], [260, 2100, 3000], [330, 1100, 1500], [350, 1100, 2800]])
HIGHER_FORMANTS = (3400, 4400, 5500, 6600, 7700)
BANDWIDTHS = (80, 100, 140, 200, 280, 400, 500, 600)


@dataclass(frozen=True)
class Voice:
    samples: Real
    pitch: Real
    """Hz, at each tick."""
    voiced: Real
    """The amplitude of the harmonics at each tick."""


class Articulation:
    """The targets of the vocal tract and the larynx, written syllable by syllable."""

    def __init__(
        self, random: Generator, count: int, register: float, *, pure: bool = False
    ) -> None:
        self._random, self.pure = random, pure
        self.hoarseness = log_uniform(random, 0.015, 0.2)  # Semitones of jitter.
        self.notes, self.vibrato = np.full(count, register), np.zeros(count)
        self.loudness, self.nasal, self.breath, self.creak = np.zeros((4, count))
        self.formants = np.tile(VOWELS[8].astype(float), (count, 1))
        self.hiss = np.zeros((count, synth.STEP + 1), np.float32)

    def syllable(self, start: int, stop: int, level: float) -> int:
        """Write one between these ticks. Returns the tick at which its vowel starts."""
        random, length = self._random, stop - start
        first, second = random.choice(VOWELS, 2) * random.normal(1, 0.07, (2, 3))
        blend = np.clip((np.linspace(0, 1, length) - random.uniform(0, 0.7)) / 0.4, 0, 1)
        blend *= random.choice([0.4, 1, 1] if self.pure else [0.15, 0.4, 1])
        self.formants[start:stop] = first + blend[:, None] * (second - first)
        shape = np.interp(np.linspace(0, 2, length), range(3), random.normal([-1, 0, -4], 2.5))
        self.loudness[start:stop] = gain(level + shape)
        onset = min(int(random.integers(10, 34)), length // 2) * (random.random() < 0.85)
        self._consonant(start, start + onset, level)
        if random.random() < 0.35:
            self._consonant(stop - int(length * random.uniform(0.1, 0.35)), stop, level, coda=True)
        return int(start + onset)

    def inhale(self, start: int, stop: int) -> None:
        self.breath[start:stop] = gain(self._random.uniform(-45, -20))

    def _consonant(self, start: int, stop: int, level: float, *, coda: bool = False) -> None:
        random, span = self._random, slice(start, stop)
        kind = random.choice(
            ["nasal", "glide", "fricative", "stop", "h"], p=[0.25, 0.2, 0.25, 0.24, 0.06]
        )
        if coda and stop - start > 35:
            kind = "nasal"
        self.formants[span] = 280, random.uniform(900, 2200), random.uniform(2200, 2900)
        if self.pure and kind != "glide":
            self.formants[span] = self.formants[min(stop, len(self.formants) - 1)]
            self.loudness[span] *= random.choice([0, 0.3, 1])
        elif kind == "nasal":
            self.nasal[span] = 1
            self.loudness[span] *= random.uniform(0.35, 0.9)
        elif kind == "glide":
            self.formants[span] = random.choice(GLIDES)
            self.loudness[span] *= random.uniform(0.4, 0.9)
        elif kind == "h":
            self.loudness[span], self.breath[span] = 0, gain(level + random.uniform(-24, -10))
        else:
            self.nasal[span] = 1
            self.loudness[span] *= random.choice([0, 0, 0.2])
            if kind == "stop":
                span = slice(start + int((stop - start) * random.uniform(0.4, 0.8)), stop)
            centre = (
                random.uniform(3000, 8000) if kind == "fricative" else random.uniform(1500, 6000)
            )
            band = synth.hump(centre, random.uniform(0.3, 1)) + log_uniform(random, 0.01, 0.15)
            if kind == "stop" and random.random() < 0.3:  # Its puff of air hits the microphone.
                band += log_uniform(random, 0.5, 6) * synth.hump(log_uniform(random, 60, 500), 1.5)
            self.hiss[span] = band / np.linalg.norm(band) * gain(level + random.uniform(-28, -1))


def sing(random: Generator, score: Score, melody: Curve, *, pure: bool = False) -> Voice:
    """`melody` has the note at each tick, or NaN in a rest.

    A `pure` voice has no breath, roughness or hard consonants, so only its vowels show what it is.
    """
    register = float(np.nanmedian(melody))
    plan, scoop = Articulation(random, score.ticks, register, pure=pure), random.uniform(0.2, 2)
    corrected = random.random() < 0.12  # Pitch correction holds each note steady.
    error = 0.02 if corrected else random.uniform(0.05, 0.4)
    for start, stop, note in score.notes(melody):
        if np.isnan(note):
            plan.notes[start:stop] = plan.notes[start - 1] - (not corrected) * random.uniform(0, 3)
            plan.inhale(max(start, stop - 80), stop - 10)
            continue
        if start and plan.loudness[start - 1] and random.random() < 0.2:  # A melisma.
            plan.formants[start:stop] = plan.formants[start - 1]
            plan.loudness[start:stop], vowel = plan.loudness[start - 1], start
        else:
            vowel = plan.syllable(start, stop, random.normal(0.4 * (note - register), 2.5))
        since = (np.arange(start, stop) - vowel).clip(0) / TICKS
        approach = scoop * random.normal(-0.7, 0.8) * np.exp(-since / random.uniform(0.03, 0.13))
        plan.notes[start:stop] = note + random.normal(0, error) + approach * (1 - 0.8 * corrected)
        plan.creak[start : vowel + 15] = random.uniform(0.2, 1) * (random.random() < 0.15)
        plan.vibrato[start:stop] = np.clip((since - random.uniform(0.1, 0.5)) / 0.3, 0, 1)
    notes = _inertia(plan.notes, random.uniform(5, 11) * (1 + corrected), random.uniform(0.5, 1))
    depth = log_uniform(random, 0.05, 1.1) * gaussian_filter1d(plan.vibrato, 6)
    drift = random.uniform(0.05, 0.2) * wander(random, score.ticks, 35)
    flutter = random.uniform(0.04, 0.14) * wander(random, score.ticks, 8)
    if pure:  # A trained singer keeps the vibrato going, and does not waver otherwise.
        depth = np.full(score.ticks, log_uniform(random, 0.15, 1.3))
        drift, flutter = random.random() * drift, random.random() * flutter
    unsteady = depth * synth.vibrato(random, score.ticks, 0.1) + drift + flutter
    return _utter(
        random, plan, notes + unsteady * (0.25 if corrected else random.uniform(0.5, 1.1)), register
    )


def speak(random: Generator, count: int) -> Voice:
    register, pace = random.uniform(40, 60), random.uniform(36, 70)
    creaky = log_uniform(random, 0.04, 0.8)
    plan, tick, span = Articulation(random, count, register), 0, random.uniform(0.8, 4)
    plan.hoarseness = log_uniform(random, 0.03, 0.5)
    while (tick := tick + int(log_uniform(random, 15, 350))) < count - 20:
        plan.inhale(max(0, tick - 60), tick - 5)
        for fall in np.linspace(1, -1, random.integers(2, 16)):
            stop = min(count, tick + int(pace * log_uniform(random, 0.55, 1.7)))
            if stop - tick > 10:
                plan.syllable(tick, stop, random.normal(2 * fall, 3.5))
                rise, end = random.normal(0.6 * fall, 0.8, 2)
                plan.notes[tick:stop] = register + span * np.linspace(rise, end, stop - tick)
                plan.notes[tick : tick + 12] += random.normal(0, 1.5)  # A consonant disturbs it.
                if random.random() < creaky * (1 - fall):
                    plan.creak[random.integers(tick, stop) : stop] = random.uniform(0.3, 2)
            tick = stop
    notes = gaussian_filter1d(plan.notes, random.uniform(3, 9))
    notes += random.uniform(0.1, 0.5) * wander(random, count, 5)
    return _utter(random, plan, notes, register)


def hum(random: Generator, count: int, register: float) -> Voice:
    """With no words and no formants to speak of. Only its freely sliding pitch shows it a voice."""
    slide = random.uniform(1, 3) * wander(random, count, log_uniform(random, 60, 200))
    notes = register + gaussian_filter1d(slide, random.uniform(5, 50))
    notes += random.uniform(0.1, 0.8) * synth.vibrato(random, count, random.uniform(0, 0.1))
    pitch = synth.hertz(notes + log_uniform(random, 0.003, 0.1) * wander(random, count, 6))
    breathing = wander(random, count, 100) < random.uniform(0.5, 3)
    breathing[: count // 4] = True
    loudness = gaussian_filter1d(breathing.astype(np.float32), 8)
    loudness *= gain(random.uniform(0, 3) * wander(random, count, 50))
    number = np.arange(1, random.integers(4, 14), dtype=np.float32)
    amplitudes = loudness[:, None] * number ** -random.uniform(0.7, 2)
    return Voice(synth.unit(synth.harmonics(pitch, amplitudes)), pitch, loudness)


def _inertia(notes: Curve, frequency: float, damping: float) -> Curve:
    """The larynx follows its target as a second-order system, which may overshoot."""
    pole = np.exp(2 * np.pi * frequency / TICKS * (-damping + 1j * np.sqrt(1 - damping**2)))
    feedback = [1, -2 * pole.real, abs(pole) ** 2]
    return np.asarray(notes[0] + lfilter([sum(feedback)], feedback, notes - notes[0]))


def _utter(random: Generator, plan: Articulation, notes: Curve, register: float) -> Voice:
    count = len(notes)
    rough = plan.hoarseness + gaussian_filter1d(plan.creak, 3)
    impurity = log_uniform(random, 0.003, 0.5) if plan.pure else 1
    rough *= impurity
    pitch = synth.hertz(notes + rough * wander(random, count, 1))
    tract = np.clip(1 + 0.011 * (register - 50), 0.95, 1.22) * random.normal(1, 0.05)
    higher = np.tile(HIGHER_FORMANTS * random.normal(1, 0.04, 5), (count, 1))
    formants = np.hstack([gaussian_filter1d(plan.formants, random.uniform(3, 8), axis=0), higher])
    formants *= tract * (1 + 0.02 * wander(random, count, 20))[:, None]
    formants[:, 0] = np.maximum(formants[:, 0], 1.05 * pitch)  # A singer opens up for high notes.
    widths = BANDWIDTHS * random.uniform(0.7, 1.5, 8) * log_uniform(random, 0.8, 2)
    loudness = gaussian_filter1d(plan.loudness, random.uniform(1.5, 5))
    loudness *= gain(
        wander(random, count, 12) + (0.3 * impurity + 3 * rough) * random.normal(size=count)
    )
    # The source falls by 6 dB an octave, and faster in a soft voice or through the nose.
    soft = random.uniform(-0.55, 0.6) - 0.2 * np.log(loudness.clip(0.1))
    tilt = (1 + soft + 0.6 * gaussian_filter1d(plan.nasal, 2)).astype(np.float32)[:, None]

    frequencies = synth.partials(pitch, 80)
    number = np.arange(1, frequencies.shape[1] + 1, dtype=np.float32)
    amplitudes = _resonance(frequencies, formants, widths) * number**-tilt
    amplitudes *= gain(np.interp(frequencies, range(0, 8001, 200), random.normal(0, 2.5, 41)))
    amplitudes *= gain(random.uniform(-6, 18) * (frequencies / 5000).clip(max=1))
    amplitudes[:, 0] *= gain(random.uniform(-7, 10))
    # Open vowels are louder than closed ones, but by less than the filter alone would make them.
    amplitudes *= (loudness / np.linalg.norm(amplitudes, axis=1) ** 0.75)[:, None]
    voiced = np.linalg.norm(amplitudes, axis=1)
    scale = voiced.sum() / (loudness.sum() + 1e-9)

    air = _resonance(synth.NOISE_FREQUENCIES[None], formants, 1.5 * widths)
    air *= synth.hump(log_uniform(random, 700, 4000), 2)
    breath = gain(random.uniform(-38, -12)) * loudness + gaussian_filter1d(plan.breath, 6)
    air *= (breath / np.linalg.norm(air, axis=1))[:, None]
    air += gaussian_filter1d(plan.hiss, random.uniform(1, 3), axis=0)
    samples = synth.harmonics(pitch, amplitudes) + synth.noise(random, 45 * scale * impurity * air)
    return Voice(synth.unit(samples), pitch, voiced)


def _resonance(frequencies: Real, formants: Curve, widths: Curve) -> Real:
    """The gain of a cascade of resonators, with a rise that stands for those above the last."""
    squares = frequencies**2
    power = np.ones((len(formants), frequencies.shape[1]), np.float32)
    for centre, width in zip(formants.T.astype(np.float32), widths.tolist(), strict=True):
        inverse = centre[:, None] ** -2
        power *= (1 - squares * inverse) ** 2 + squares * (width * inverse) ** 2
    top = formants[:, -1:].astype(np.float32) ** 2
    return np.asarray(np.exp(5.2 * np.minimum(squares / top, 1.1)) / np.sqrt(power))
