"""Instruments of random timbre: struck, blown, bowed and electronic, and drums."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from unmingle.audio.spectrogram import Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import TICKS, Curve, gain, log_uniform, wander

MOST_HARMONICS = 32
BODY = np.geomspace(60, 8000, 160)  # Hz at which the resonances of a body are given.


@dataclass(frozen=True)
class Instrument:
    spectrum: Real
    """The amplitude of each harmonic."""
    body: Curve
    """dB at the frequencies of `BODY`. Unlike a voice's formants, these never move."""
    attack: float
    decay: float
    release: float
    """Seconds."""
    damping: float
    """How much the high harmonics lag behind the level, as in brass or a plucked string."""
    vibrato: float
    bend: float
    unsteadiness: float
    """Semitones."""
    jitter: float
    """Semitones, from one cycle to the next."""
    glide: float
    """Ticks."""
    breath: float
    """The level of the noise of a bow, a mouthpiece or a hammer."""
    players: int

    def play(self, random: Generator, score: Score, lines: list[Curve]) -> Real:
        total = np.zeros(score.ticks * synth.STEP, np.float32)
        for line in lines * self.players:
            if not np.isnan(line).all():
                total += self._line(random, score, line)
        return synth.unit(total)

    def _line(self, random: Generator, score: Score, line: Curve) -> Real:
        count, variety = score.ticks, random.uniform(0.5, 5)
        notes, (level, age) = np.full(count, np.nanmedian(line)), np.zeros((2, count))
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
            level[span], age[span] = (
                rise * np.exp(-time / self.decay) * gain(random.normal(0, 2.5)),
                time,
            )
            timbre[span] = gain(random.normal(0, variety, MOST_HARMONICS))
        swing = synth.vibrato(random, count, random.uniform(0, 0.08))
        swing *= gaussian_filter1d(np.clip(age / log_uniform(random, 0.03, 0.6), 0, 1), 3)
        notes = gaussian_filter1d(notes, self.glide) + self.vibrato * swing
        notes += self.unsteadiness * (wander(random, count, 30) + 0.5 * wander(random, count, 3))
        notes += self.jitter * wander(random, count, 1)
        level *= gain(15 * self.unsteadiness * wander(random, count, 40))
        level *= gain(random.uniform(0, 6) * min(self.vibrato, 0.3) * swing)
        level = gaussian_filter1d(level, 0.7).astype(np.float32) + 1e-4

        pitch = synth.hertz(notes)
        frequencies = synth.partials(pitch, MOST_HARMONICS)
        used = frequencies.shape[1]
        lag = 1 + self.damping * np.sqrt(np.arange(used, dtype=np.float32))
        place = np.log(frequencies / BODY[0]) * (len(BODY) / np.log(BODY[-1] / BODY[0]))
        fine = gain(np.interp(np.arange(8 * len(BODY)) / 8, range(len(BODY)), self.body))
        amplitudes = fine[(8 * place).astype(int).clip(0, len(fine) - 1)] * self.spectrum[:used]
        amplitudes *= (
            np.exp((np.log(level / level.max())[:, None] * lag).clip(-20)) * timbre[:, :used]
        )
        # Strings that are not quite in tune with each other make each harmonic beat.
        beats = np.arange(count, dtype=np.float32)[:, None] * random.random(used, np.float32) / 25
        amplitudes *= 1 + random.uniform(0, 0.4) * np.sin(beats)
        samples = synth.harmonics(pitch, amplitudes)
        if self.breath:
            band = synth.hump(log_uniform(random, 600, 4000), 1.5)
            rush = level * (
                random.random() * (self.decay > 3) + 3 * np.exp(-age / 0.02) * (age > 0)
            )
            hiss = synth.unit(synth.noise(random, rush[:, None] * band))
            samples += self.breath * samples.std() * hiss
        return samples


def instrument(random: Generator, *, solo: bool) -> Instrument:
    """A soloist is as expressive as a singer, so that a moving pitch alone proves nothing."""
    number = np.arange(1, MOST_HARMONICS + 1)
    spectrum = number ** -random.uniform(0, 2) * gain(random.normal(0, random.uniform(0, 6), 32))
    spectrum[1::2] *= random.choice([1, 1, 1, 0.15])
    spectrum *= np.abs(np.sin(np.pi * number * random.uniform(0.08, 0.3))) ** random.choice([0, 1])
    body = random.uniform(0, 8) * wander(random, len(BODY), 0.7)
    body += random.uniform(0, 7) * wander(random, len(BODY), 8)
    body -= 10 * np.log10(1 + (BODY / log_uniform(random, 700, 7000)) ** random.uniform(2, 6))
    body -= 10 * np.log10(1 + (log_uniform(random, 40, 1200 if solo else 300) / BODY) ** 3)
    for _ in range(random.integers(3)):  # The formants of a bell, a mute or a bridge.
        body += random.uniform(4, 16) / (
            1 + (4 * np.log(BODY / log_uniform(random, 300, 3500))) ** 2
        )
    struck = random.random() < (0.25 if solo else 0.6)
    expressive = random.random() < (0.8 if solo else 0.3) * (0.4 if struck else 1)
    return Instrument(
        spectrum=spectrum.astype(np.float32),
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
        breath=float(gain(random.uniform(-38, -13))) * (random.random() < (0.7 if solo else 0.2)),
        players=int(random.integers(2, 5 if solo else 3))
        if not struck and random.random() < 0.25
        else 1,
    )


def wall(random: Generator, score: Score) -> Real:
    """A wall of sound: detuned saws or distorted guitars under a filter that sweeps, and a wash."""
    total = np.zeros(score.ticks * synth.STEP, np.float32)
    sweep = random.uniform(0, 0.6) * wander(random, score.ticks, log_uniform(random, 20, 300))
    cutoff = (log_uniform(random, 700, 6000) * np.exp(sweep)).astype(np.float32)[:, None]
    tilt, peak, spread = random.uniform(0.3, 1.1), random.uniform(0.3, 1.5), random.uniform(0, 0.15)
    for line in score.accompaniment(random.uniform(40, 62), 3, broken=False):
        held = ~np.isnan(line)
        notes = line[np.maximum.accumulate(np.where(held, np.arange(len(line)), held.argmax()))]
        level = gaussian_filter1d(held.astype(np.float32), 2)[:, None]
        pitch = synth.hertz(notes)
        frequencies = synth.partials(pitch, 2 * MOST_HARMONICS)
        ratio = (frequencies / cutoff) ** 2
        number = np.arange(1, ratio.shape[1] + 1, dtype=np.float32)
        amplitudes = level * number**-tilt / np.sqrt((1 - ratio) ** 2 + peak**2 * ratio)
        for detuning in random.normal(0, spread, 2):
            total += synth.harmonics(synth.hertz(notes + detuning), amplitudes)
    total = np.tanh(log_uniform(random, 0.1, 4) * synth.unit(total))
    swell = gain(4 * wander(random, score.ticks, 60))[:, None]
    wash = synth.noise(random, swell * synth.hump(log_uniform(random, 500, 6000), 2))
    return synth.unit(total) + gain(random.uniform(-24, -3)) * synth.unit(wash)


def drums(random: Generator, score: Score) -> Real:
    """A kick, a snare, a hi-hat and a tom, each with a pattern of one bar."""
    total = np.zeros(score.ticks * synth.STEP, np.float32)
    kit = ((90, 55, 0.25, 0), (1800, 190, 0.15, -3), (7000, 0, 0.6, -12), (400, 140, 0.08, -6))
    for band, tone, density, level in kit:
        pattern = (random.random(16) < density * np.tile([1.8, 0.3, 1.2, 0.3], 4)) * 1.0
        ticks = np.arange(0, score.ticks, score.beat / 4).astype(int)
        hits = np.zeros(score.ticks)
        hits[ticks] = np.resize(pattern, len(ticks)) * gain(random.normal(0, 2, len(ticks)))
        ring = lfilter([1], [1, -np.exp(-1 / log_uniform(random, 4, 45))], hits).astype(np.float32)
        shape = synth.hump(band * log_uniform(random, 0.6, 1.5), random.uniform(0.6, 2))
        drum = synth.unit(synth.noise(random, ring[:, None] * shape))
        if tone:
            pitch = tone * log_uniform(random, 0.7, 1.5) * (1 + random.random() * ring.clip(max=1))
            drum += log_uniform(random, 0.3, 3) * synth.unit(synth.harmonics(pitch, ring[:, None]))
        total += synth.unit(drum) * gain(random.normal(level, 4))
    return synth.unit(total)
