"""Instruments of random timbre: struck, blown, bowed and electronic, and drums."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from unmingle.audio.spectrogram import Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import TICKS, Curve, chance, gain, log_uniform, wander

MOST_HARMONICS = 32
BODY = np.geomspace(60, 8000, 160)  # Hz at which the resonances of a body are given.

# The Hz of a drum's noise and of its tone, its hits for each sixteenth note, and its level.
KIT = {
    "kick": (90, 55, 0.25, 0),
    "snare": (1800, 190, 0.15, -3),
    "hi-hat": (7000, 0, 0.6, -12),
    "tom": (400, 140, 0.08, -6),
}
ACCENTS = (1.8, 0.3, 1.2, 0.3)  # Factors on the chance of a hit, within a beat.


@dataclass(frozen=True)
class Instrument:
    spectrum: Real
    """The amplitude of each harmonic."""
    body: Curve
    """dB at the frequencies of `BODY`. Unlike a voice's formants, these never move."""
    attack: float
    """Seconds in which a note rises."""
    decay: float
    """Seconds in which it dies away while it is held."""
    release: float
    """Seconds in which it dies away afterwards."""
    damping: float
    """How much the high harmonics lag behind the level, as in brass or a plucked string."""
    vibrato: float
    """Semitones of depth."""
    bend: float
    """Semitones from which a note is approached."""
    unsteadiness: float
    """Semitones by which the pitch wanders."""
    jitter: float
    """Semitones by which it changes from one cycle to the next."""
    glide: float
    """Ticks from one note to the next."""
    breath: float
    """The gain of the noise of a bow, a mouthpiece or a hammer."""
    players: int
    """How many play each line, as in a string section."""

    def play(self, random: Generator, score: Score, lines: list[Curve]) -> Real:
        total = np.zeros(score.ticks * synth.STEP, np.float32)
        for line in lines * self.players:
            if not np.isnan(line).all():
                total += self._line(random, score, line)
        return synth.normalised(total)

    def _line(self, random: Generator, score: Score, line: Curve) -> Real:
        count = score.ticks
        variety = random.uniform(0.5, 5)  # dB by which two notes' harmonics differ.
        notes = np.full(count, np.nanmedian(line))
        level, age = np.zeros((2, count))  # The amplitude, and the seconds since the onset.
        timbre = np.ones((count, MOST_HARMONICS), np.float32)
        for start, stop, note in score.notes(line):
            span, time = slice(start, stop), np.arange(stop - start) / TICKS
            if np.isnan(note):
                notes[span], timbre[span] = notes[start - 1], timbre[start - 1]
                level[span] = level[start - 1] * np.exp(-time / self.release)
                continue
            bend = self.bend * random.normal(-0.5, 1) * np.exp(-time / random.uniform(0.015, 0.08))
            notes[span] = note + bend + random.normal(0, 0.02 + self.unsteadiness)
            rise = 1 - random.uniform(0.5, 1) * np.exp(-time / self.attack)
            level[span] = rise * np.exp(-time / self.decay) * gain(random.normal(0, 2.5))
            age[span], timbre[span] = time, gain(random.normal(0, variety, MOST_HARMONICS))
        pitch, envelope = self._expressed(random, notes, level, age)
        samples = synth.harmonics(pitch, self._amplitudes(random, pitch, envelope, timbre))
        if self.breath:
            samples += self.breath * samples.std() * self._noise(random, envelope, age)
        return samples

    def _expressed(
        self, random: Generator, notes: Curve, level: Curve, age: Curve
    ) -> tuple[Real, Real]:
        """The pitch in Hz and the amplitude, with glides, vibrato and the player's unsteadiness."""
        count = len(notes)
        swing = synth.vibrato(random, count, random.uniform(0, 0.08))
        swing *= gaussian_filter1d(np.clip(age / log_uniform(random, 0.03, 0.6), 0, 1), 3)
        notes = gaussian_filter1d(notes, self.glide) + self.vibrato * swing
        notes += self.unsteadiness * (wander(random, count, 30) + 0.5 * wander(random, count, 3))
        notes += self.jitter * wander(random, count, 1)
        level = level * gain(15 * self.unsteadiness * wander(random, count, 40))
        level *= gain(random.uniform(0, 6) * min(self.vibrato, 0.3) * swing)  # A tremolo.
        return synth.hertz(notes), gaussian_filter1d(level, 0.7).astype(np.float32) + 1e-4

    def _amplitudes(self, random: Generator, pitch: Real, envelope: Real, timbre: Real) -> Real:
        """(ticks, harmonics)."""
        frequencies = synth.partials(pitch, MOST_HARMONICS)
        count, used = frequencies.shape
        lag = 1 + self.damping * np.sqrt(np.arange(used, dtype=np.float32))
        levels = np.exp((np.log(envelope / envelope.max())[:, None] * lag).clip(-20))
        amplitudes = self._body_gain(frequencies) * self.spectrum[:used] * levels * timbre[:, :used]
        # Strings that are not quite in tune with each other make each harmonic beat.
        beats = np.arange(count, dtype=np.float32)[:, None] * random.random(used, np.float32) / 25
        return np.asarray(amplitudes * (1 + random.uniform(0, 0.4) * np.sin(beats)))

    def _body_gain(self, frequencies: Real) -> Real:
        """From a table eight times as fine as `BODY`, which is faster than interpolating each."""
        table = gain(np.interp(np.arange(8 * len(BODY)) / 8, range(len(BODY)), self.body))
        place = np.log(frequencies / BODY[0]) * (len(BODY) / np.log(BODY[-1] / BODY[0]))
        return np.asarray(table[(8 * place).astype(int).clip(0, len(table) - 1)])

    def _noise(self, random: Generator, envelope: Real, age: Curve) -> Real:
        """A click at each onset, and a steady rush if the notes are sustained."""
        band = synth.band_pass(log_uniform(random, 600, 4000), 1.5)
        rush, click = random.random() * (self.decay > 3), 3 * np.exp(-age / 0.02) * (age > 0)
        return synth.normalised(synth.noise(random, (envelope * (rush + click))[:, None] * band))


def instrument(random: Generator, *, solo: bool) -> Instrument:
    """A soloist is as expressive as a singer, so that a moving pitch alone proves nothing."""
    spectrum, body = _spectrum(random), _body(random, solo=solo)
    struck = chance(random, 0.25 if solo else 0.6)
    expressive = chance(random, (0.8 if solo else 0.3) * (0.4 if struck else 1))
    return Instrument(
        spectrum=spectrum,
        body=body,
        attack=0.002 if struck else log_uniform(random, 0.008, 0.15),
        decay=log_uniform(random, 0.12, 2) if struck else log_uniform(random, 2, 30),
        release=log_uniform(random, 0.02, 0.3),
        damping=random.uniform(0, 0.6),
        vibrato=expressive * random.choice([0.05, 0.3, 0.3]) * log_uniform(random, 0.4, 2),
        bend=expressive * log_uniform(random, 0.05, 1.2),
        unsteadiness=log_uniform(random, 0.015, 0.13) if expressive else 0.004,
        jitter=log_uniform(random, 0.01, 0.14) * (not struck),
        glide=log_uniform(random, 0.3, 7) if expressive else 0.1,
        breath=float(gain(random.uniform(-38, -13))) * chance(random, 0.7 if solo else 0.2),
        players=1 if struck else _players(random, solo=solo),
    )


def _players(random: Generator, *, solo: bool) -> int:
    return int(random.integers(2, 5 if solo else 3)) if chance(random, 0.25) else 1


def _spectrum(random: Generator) -> Real:
    number = np.arange(1, MOST_HARMONICS + 1)
    spectrum = number ** -random.uniform(0, 2)
    spectrum *= gain(random.normal(0, random.uniform(0, 6), MOST_HARMONICS))
    spectrum[1::2] *= random.choice([1, 1, 1, 0.15])  # A clarinet has weak even harmonics.
    # A string lacks the harmonics that have a node where it is plucked.
    spectrum *= np.abs(np.sin(np.pi * number * random.uniform(0.08, 0.3))) ** random.choice([0, 1])
    return spectrum.astype(np.float32)


def _body(random: Generator, *, solo: bool) -> Curve:
    """Narrow and broad resonances, between a low-pass and a high-pass."""
    body = random.uniform(0, 8) * wander(random, len(BODY), 0.7)
    body += random.uniform(0, 7) * wander(random, len(BODY), 8)
    body -= 10 * np.log10(1 + (BODY / log_uniform(random, 700, 7000)) ** random.uniform(2, 6))
    body -= 10 * np.log10(1 + (log_uniform(random, 40, 1200 if solo else 300) / BODY) ** 3)
    for _ in range(random.integers(3)):  # The formants of a bell, a mute or a bridge.
        height, centre = random.uniform(4, 16), log_uniform(random, 300, 3500)
        body += height / (1 + (4 * np.log(BODY / centre)) ** 2)
    return body


def wall_of_sound(random: Generator, score: Score) -> Real:
    """Detuned saws or distorted guitars under a filter that sweeps, and a wash."""
    total = np.zeros(score.ticks * synth.STEP, np.float32)
    sweep = random.uniform(0, 0.6) * wander(random, score.ticks, log_uniform(random, 20, 300))
    cutoff = (log_uniform(random, 700, 6000) * np.exp(sweep)).astype(np.float32)[:, None]
    tilt, damping = random.uniform(0.3, 1.1), random.uniform(0.3, 1.5)
    spread = random.uniform(0, 0.15)
    for line in score.accompaniment(random.uniform(40, 62), 3, broken=False):
        held = ~np.isnan(line)
        # A rest keeps the note before it.
        notes = line[np.maximum.accumulate(np.where(held, np.arange(len(line)), held.argmax()))]
        level = gaussian_filter1d(held.astype(np.float32), 2)[:, None]
        pitch = synth.hertz(notes)
        frequencies = synth.partials(pitch, 2 * MOST_HARMONICS)
        ratio = (frequencies / cutoff) ** 2
        low_pass = 1 / np.sqrt((1 - ratio) ** 2 + damping**2 * ratio)
        amplitudes = level * synth.numbers(ratio.shape[1]) ** -tilt * low_pass
        for detuning in random.normal(0, spread, 2):
            total += synth.harmonics(synth.hertz(notes + detuning), amplitudes)
    total = np.tanh(log_uniform(random, 0.1, 4) * synth.normalised(total))
    swell = gain(4 * wander(random, score.ticks, 60))[:, None]
    wash = synth.noise(random, swell * synth.band_pass(log_uniform(random, 500, 6000), 2))
    return synth.normalised(total) + gain(random.uniform(-24, -3)) * synth.normalised(wash)


def drums(random: Generator, score: Score) -> Real:
    """Each drum has a pattern of one bar, in sixteenth notes."""
    total = np.zeros(score.ticks * synth.STEP, np.float32)
    for band, tone, density, level in KIT.values():
        pattern = random.random(16) < density * np.tile(ACCENTS, 4)
        ticks = np.arange(0, score.ticks, score.beat / 4).astype(int)
        hits = np.zeros(score.ticks)
        hits[ticks] = np.resize(pattern, len(ticks)) * gain(random.normal(0, 2, len(ticks)))
        ring = lfilter([1], [1, -np.exp(-1 / log_uniform(random, 4, 45))], hits).astype(np.float32)
        shape = synth.band_pass(band * log_uniform(random, 0.6, 1.5), random.uniform(0.6, 2))
        drum = synth.normalised(synth.noise(random, ring[:, None] * shape))
        if tone:  # It is sharpest just after the hit.
            pitch = tone * log_uniform(random, 0.7, 1.5) * (1 + random.random() * ring.clip(max=1))
            skin = synth.normalised(synth.harmonics(pitch, ring[:, None]))
            drum += log_uniform(random, 0.3, 3) * skin
        total += synth.normalised(drum) * gain(random.normal(level, 4))
    return synth.normalised(total)
