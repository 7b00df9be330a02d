"""Singers and speakers: a source and filter model that utters random syllables."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from unmingle.audio.spectrogram import TINY, Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import TICKS, Curve, chance, gain, log_uniform, wander

# Hz: the first three formants of a man's vowels, and of the sonorant consonants.
VOWELS = np.array(
    [
        *([270, 2290, 3010], [390, 1990, 2550], [530, 1840, 2480], [660, 1720, 2410]),
        *([730, 1090, 2440], [570, 840, 2410], [440, 1020, 2240], [300, 870, 2240]),
        *([640, 1190, 2390], [490, 1350, 1690], [780, 1300, 2600], [300, 1750, 2200]),
    ]
)
GLIDES = np.array([[300, 650, 2200], [260, 2100, 3000], [330, 1100, 1500], [350, 1100, 2800]])
NEUTRAL = VOWELS[8]  # That of "bud".
HIGHER_FORMANTS = (3400, 4400, 5500, 6600, 7700)
BANDWIDTHS = (80, 100, 140, 200, 280, 400, 500, 600)  # Hz, of all eight formants.
NOISE_GAIN = 45  # Brings `synthesis.noise` to about the level of harmonics of the same amplitude.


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
        self.notes = np.full(count, register)
        self.creak = np.zeros(count)  # Semitones of further jitter.
        self.vibrato, self.nasal = np.zeros((2, count))  # From 0 to 1.
        self.loudness, self.breath = np.zeros((2, count))  # Amplitudes of harmonics and of noise.
        self.formants = np.tile(NEUTRAL.astype(float), (count, 1))
        self.hiss = np.zeros((count, synth.STEP + 1), np.float32)  # The spectra of consonants.

    def syllable(self, start: int, stop: int, level: float) -> int:
        """Write one between these ticks. Returns the tick at which its vowel starts."""
        random, length = self._random, stop - start
        # A diphthong, which may go only part of the way to its second vowel.
        first, second = random.choice(VOWELS, 2) * random.normal(1, 0.07, (2, 3))
        blend = np.clip((np.linspace(0, 1, length) - random.uniform(0, 0.7)) / 0.4, 0, 1)
        blend *= random.choice([0.4, 1, 1] if self.pure else [0.15, 0.4, 1])
        self.formants[start:stop] = first + blend[:, None] * (second - first)
        swell = np.interp(np.linspace(0, 2, length), range(3), random.normal([-1, 0, -4], 2.5))
        self.loudness[start:stop] = gain(level + swell)
        onset = min(int(random.integers(10, 34)), length // 2) * chance(random, 0.85)
        self._consonant(start, start + onset, level)
        if chance(random, 0.35):
            self._consonant(stop - int(length * random.uniform(0.1, 0.35)), stop, level, coda=True)
        return int(start + onset)

    def inhale(self, start: int, stop: int) -> None:
        self.breath[start:stop] = gain(self._random.uniform(-45, -20))

    def _consonant(self, start: int, stop: int, level: float, *, coda: bool = False) -> None:
        random, span = self._random, slice(start, stop)
        kind = random.choice(
            ["nasal", "glide", "fricative", "stop", "h"], p=[0.25, 0.2, 0.25, 0.24, 0.06]
        )
        if coda and stop - start > 35:  # A singer holds no other consonant for so long.
            kind = "nasal"
        # A closed mouth has a low first formant.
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
            self._obstruent(start, stop, level, plosive=kind == "stop")

    def _obstruent(self, start: int, stop: int, level: float, *, plosive: bool) -> None:
        """A fricative or a stop: a band of noise, with little or no voice."""
        random = self._random
        self.nasal[start:stop] = 1
        self.loudness[start:stop] *= random.choice([0, 0, 0.2])
        if plosive:  # Its burst follows a silence.
            start += int((stop - start) * random.uniform(0.4, 0.8))
        centre = random.uniform(1500, 6000) if plosive else random.uniform(3000, 8000)
        band = synth.band_pass(centre, random.uniform(0.3, 1)) + log_uniform(random, 0.01, 0.15)
        if plosive and chance(random, 0.3):  # Its puff of air hits the microphone.
            strength, centre = log_uniform(random, 0.5, 6), log_uniform(random, 60, 500)
            band += strength * synth.band_pass(centre, 1.5)
        self.hiss[start:stop] = band / np.linalg.norm(band) * gain(level + random.uniform(-28, -1))


def sing(random: Generator, score: Score, melody: Curve, *, pure: bool = False) -> Voice:
    """`melody` has the note at each tick, or NaN in a rest.

    A `pure` voice has no breath, roughness or hard consonants, so only its vowels show what it is.
    """
    register = float(np.nanmedian(melody))
    plan = Articulation(random, score.ticks, register, pure=pure)
    scoop = random.uniform(0.2, 2)  # Semitones from which a note is approached.
    corrected = chance(random, 0.12)  # Pitch correction holds each note steady.
    mistuning = 0.02 if corrected else random.uniform(0.05, 0.4)
    for start, stop, note in score.notes(melody):
        if np.isnan(note):  # The pitch falls away at the end of a phrase.
            plan.notes[start:stop] = plan.notes[start - 1] - (not corrected) * random.uniform(0, 3)
            plan.inhale(max(start, stop - 80), stop - 10)
            continue
        if start and plan.loudness[start - 1] and chance(random, 0.2):  # A melisma.
            plan.formants[start:stop] = plan.formants[start - 1]
            plan.loudness[start:stop], vowel = plan.loudness[start - 1], start
        else:
            vowel = plan.syllable(start, stop, random.normal(0.4 * (note - register), 2.5))
        since = (np.arange(start, stop) - vowel).clip(0) / TICKS  # Seconds into the vowel.
        approach = scoop * random.normal(-0.7, 0.8) * np.exp(-since / random.uniform(0.03, 0.13))
        approach *= 1 - 0.8 * corrected
        plan.notes[start:stop] = note + random.normal(0, mistuning) + approach
        plan.creak[start : vowel + 15] = random.uniform(0.2, 1) * chance(random, 0.15)
        plan.vibrato[start:stop] = np.clip((since - random.uniform(0.1, 0.5)) / 0.3, 0, 1)
    notes = _inertia(plan.notes, random.uniform(5, 11) * (1 + corrected), random.uniform(0.5, 1))
    notes += _wavering(random, plan) * (0.25 if corrected else random.uniform(0.5, 1.1))
    return _utter(random, plan, notes, register)


def _wavering(random: Generator, plan: Articulation) -> Curve:
    """Semitones of vibrato, slow drift and quick flutter."""
    count = len(plan.notes)
    depth = log_uniform(random, 0.05, 1.1) * gaussian_filter1d(plan.vibrato, 6)
    drift = random.uniform(0.05, 0.2) * wander(random, count, 35)
    flutter = random.uniform(0.04, 0.14) * wander(random, count, 8)
    if plan.pure:  # A trained singer keeps the vibrato going, and does not waver otherwise.
        depth = np.full(count, log_uniform(random, 0.15, 1.3))
        drift, flutter = random.random() * drift, random.random() * flutter
    return np.asarray(depth * synth.vibrato(random, count, 0.1) + drift + flutter)


def speak(random: Generator, count: int) -> Voice:
    """Phrases between pauses. In each, the pitch and the level fall, and the voice may creak."""
    register = random.uniform(40, 60)
    pace = random.uniform(36, 70)  # Ticks in a syllable.
    creaky = log_uniform(random, 0.04, 0.8)
    plan, tick = Articulation(random, count, register), 0
    intonation = random.uniform(0.8, 4)  # Semitones.
    plan.hoarseness = log_uniform(random, 0.03, 0.5)
    while (tick := tick + int(log_uniform(random, 15, 350))) < count - 20:
        plan.inhale(max(0, tick - 60), tick - 5)
        for fall in np.linspace(1, -1, random.integers(2, 16)):
            stop = min(count, tick + int(pace * log_uniform(random, 0.55, 1.7)))
            if stop - tick > 10:
                plan.syllable(tick, stop, random.normal(2 * fall, 3.5))
                rise, end = random.normal(0.6 * fall, 0.8, 2)
                plan.notes[tick:stop] = register + intonation * np.linspace(rise, end, stop - tick)
                plan.notes[tick : tick + 12] += random.normal(0, 1.5)  # A consonant disturbs it.
                if chance(random, creaky * (1 - fall)):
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
    number = synth.numbers(int(random.integers(4, 14)) - 1)
    amplitudes = loudness[:, None] * number ** -random.uniform(0.7, 2)
    return Voice(synth.normalised(synth.harmonics(pitch, amplitudes)), pitch, loudness)


def _inertia(notes: Curve, frequency: float, damping: float) -> Curve:
    """The larynx follows its target as a second-order system of `frequency` Hz, and overshoots."""
    pole = np.exp(2 * np.pi * frequency / TICKS * (-damping + 1j * np.sqrt(1 - damping**2)))
    feedback = [1, -2 * pole.real, abs(pole) ** 2]
    return np.asarray(notes[0] + lfilter([sum(feedback)], feedback, notes - notes[0]))


def _utter(random: Generator, plan: Articulation, notes: Curve, register: float) -> Voice:
    """The sound of a plan: the glottis's harmonics and the breath, through the vocal tract."""
    count = len(notes)
    impurity = log_uniform(random, 0.003, 0.5) if plan.pure else 1  # A factor on all that is noisy.
    jitter = impurity * (plan.hoarseness + gaussian_filter1d(plan.creak, 3))
    pitch = synth.hertz(notes + jitter * wander(random, count, 1))
    formants = _formants(random, plan, pitch, register)
    widths = BANDWIDTHS * random.uniform(0.7, 1.5, 8) * log_uniform(random, 0.8, 2)
    loudness = gaussian_filter1d(plan.loudness, random.uniform(1.5, 5))
    shimmer = 0.3 * impurity + 3 * jitter
    loudness *= gain(wander(random, count, 12) + shimmer * random.normal(size=count))

    frequencies = synth.partials(pitch, 80)
    amplitudes = _glottis(random, plan, frequencies, loudness)
    amplitudes *= _resonance(frequencies, formants, widths)
    # Open vowels are louder than closed ones, but by less than the filter alone would make them.
    amplitudes *= (loudness / np.linalg.norm(amplitudes, axis=1) ** 0.75)[:, None]
    voiced = np.linalg.norm(amplitudes, axis=1)

    tract = _resonance(synth.NOISE_FREQUENCIES[None], formants, 1.5 * widths)
    air = _air(random, plan, tract, loudness)
    air *= NOISE_GAIN * impurity * voiced.sum() / (loudness.sum() + TINY)
    samples = synth.harmonics(pitch, amplitudes) + synth.noise(random, air)
    return Voice(synth.normalised(samples), pitch, voiced)


def _formants(random: Generator, plan: Articulation, pitch: Real, register: float) -> Curve:
    """(ticks, 8), in Hz. A higher voice has a shorter tract, which raises them all."""
    count = len(pitch)
    shortness = np.clip(1 + 0.011 * (register - 50), 0.95, 1.22) * random.normal(1, 0.05)
    higher = np.tile(HIGHER_FORMANTS * random.normal(1, 0.04, 5), (count, 1))
    formants = np.hstack([gaussian_filter1d(plan.formants, random.uniform(3, 8), axis=0), higher])
    formants *= shortness * (1 + 0.02 * wander(random, count, 20))[:, None]
    formants[:, 0] = np.maximum(formants[:, 0], 1.05 * pitch)  # A singer opens up for high notes.
    return formants


def _glottis(random: Generator, plan: Articulation, frequencies: Real, loudness: Curve) -> Real:
    """Amplitudes that fall by 6 dB an octave, and faster in a soft voice or through the nose."""
    softness = random.uniform(-0.55, 0.6) - 0.2 * np.log(loudness.clip(0.1))
    tilt = (1 + softness + 0.6 * gaussian_filter1d(plan.nasal, 2)).astype(np.float32)[:, None]
    amplitudes = synth.numbers(frequencies.shape[1]) ** -tilt
    ripple = np.interp(frequencies, range(0, 8001, 200), random.normal(0, 2.5, 41))
    brightness = random.uniform(-6, 18) * (frequencies / 5000).clip(max=1)
    amplitudes *= gain(ripple + brightness)
    amplitudes[:, 0] *= gain(random.uniform(-7, 10))  # From a pressed voice to a breathy one.
    return np.asarray(amplitudes)


def _air(random: Generator, plan: Articulation, tract: Real, loudness: Curve) -> Real:
    """The envelope of the noise: breath, which passes through the `tract`, and consonants."""
    air = tract * synth.band_pass(log_uniform(random, 700, 4000), 2)
    breath = gain(random.uniform(-38, -12)) * loudness + gaussian_filter1d(plan.breath, 6)
    air *= (breath / np.linalg.norm(air, axis=1))[:, None]
    return np.asarray(air + gaussian_filter1d(plan.hiss, random.uniform(1, 3), axis=0))


def _resonance(frequencies: Real, formants: Curve, widths: Curve) -> Real:
    """The gain of a cascade of resonators, with a rise that stands for those above the last."""
    squares = frequencies**2
    power = np.ones((len(formants), frequencies.shape[1]), np.float32)
    for centre, width in zip(formants.T.astype(np.float32), widths.tolist(), strict=True):
        inverse = centre[:, None] ** -2
        power *= (1 - squares * inverse) ** 2 + squares * (width * inverse) ** 2
    top = formants[:, -1:].astype(np.float32) ** 2
    return np.asarray(np.exp(5.2 * np.minimum(squares / top, 1.1)) / np.sqrt(power))
