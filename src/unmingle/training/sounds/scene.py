"""One generated recording: a singer, a speaker or nobody, over a band, a soloist or room noise."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, sosfilt

from unmingle.audio.spectrogram import Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.instruments import drums, instrument, wall
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import Curve, gain, log_uniform, produce
from unmingle.training.sounds.voices import Voice, hum, sing, speak

PERFORMERS = {"singer": 0.4, "chorister": 0.09, "hummer": 0.03, "speaker": 0.24, "nobody": 0.24}


@dataclass(frozen=True)
class Scene:
    voice: Voice
    music: Real


def scene(seed: int, performers: dict[str, float] = PERFORMERS) -> Scene:
    random = np.random.default_rng(seed)
    score = Score(random, 4 * int(random.uniform(4.2, 9) * synth.TICKS / 4))
    performer = random.choice(list(performers), p=list(performers.values()))
    register = random.uniform(46, 72) + 7 * (random.random() < 0.08)
    melody = score.melody(register, 0.15, random.choice([1, 1, 1, 0.7, 0.5, 1.6]))
    if performer == "speaker":
        voice = speak(random, score.ticks)
    elif performer == "hummer":
        voice = hum(random, score.ticks, register)
    else:
        voice = sing(random, score, melody, pure=performer == "chorister")
    samples = voice.samples
    if performer == "singer" and random.random() < 0.15:  # A double, or a harmony.
        second = sing(random, score, melody + random.choice([0, 0, 3, 4, -5, 7]))
        samples = samples + gain(random.uniform(-14, -4)) * second.samples
    if performer == "singer" and random.random() < 0.15:
        delay = int(score.beat * random.choice([0.25, 0.5, 0.75, 1])) * synth.STEP
        samples = samples + gain(random.uniform(-20, -8)) * np.pad(samples, (delay, 0))[:-delay]
    seconds = log_uniform(random, 0.08, 0.8 if performer == "speaker" else 2.5)
    wet = float(gain(random.uniform(-20, 0 if seconds < 0.5 else -3))) * (random.random() < 0.7)
    samples = produce(random, samples, wet, seconds)

    if random.random() < 0.15:  # A small microphone, or a mixing desk, takes out the fundamental.
        thin = butter(3, log_uniform(random, 100, 450), "highpass", fs=synth.RATE, output="sos")
        samples = synth.unit(sosfilt(thin, samples))

    alone = random.random() < (0.5 if performer == "nobody" else 0.1)
    music = _band(random, score, melody, alone=alone, led=performer == "nobody")
    level = random.normal(-2, 4) if random.random() < 0.78 else random.uniform(-10, 30)
    if performer == "speaker":
        level = random.uniform(-8, 32)
    # Without such scenes, whatever is unaccompanied would be taken for an instrument.
    unaccompanied = performer != "nobody" and random.random() < 0.13
    music *= gain(-level) * (not unaccompanied)
    room = np.tile((synth.NOISE_FREQUENCIES + 60) ** -random.uniform(0, 1.2), (score.ticks, 1))
    music += gain(-level + random.uniform(-70, -18)) * synth.unit(synth.noise(random, room))
    stems = np.array([samples * (performer != "nobody"), music])
    if random.random() < 0.2:  # A low sample rate, or a telephone.
        stems = sosfilt(butter(12, random.uniform(2000, 7500), fs=synth.RATE, output="sos"), stems)
    samples, music = stems.astype(np.float32)
    return Scene(replace(voice, samples=samples, voiced=voice.voiced * samples.any()), music)


def _band(random: Generator, score: Score, melody: Curve, *, alone: bool, led: bool) -> Real:
    """The instruments. If `alone`, there is only one, and if `led`, there is a soloist."""
    parts = []

    def add(lines: list[Curve], level: float, *, solo: bool = False) -> None:
        samples = instrument(random, solo=solo).play(random, score, lines)
        if random.random() < 0.1:  # An overdriven amplifier.
            samples = synth.unit(np.tanh(log_uniform(random, 0.5, 6) * samples))
        parts.append(samples * gain(random.normal(level, 4)))

    if random.random() < (0.85 if led else 0.5):
        tune = score.melody(random.uniform(50, 84), 0.1, log_uniform(random, 0.5, 3))
        if random.random() < 0.3:  # It plays the singer's tune.
            tune = melody + random.choice([0, 12])
        # On two strings, each note rings on into the next.
        lines = score.alternate(tune) if random.random() < 0.35 else [tune]
        add(lines, 2 if led else -2, solo=True)
    if not (alone and parts):
        for _ in range(1 if alone else random.integers(1, 3)):
            voices, broken = random.integers(2, 5), random.random() < 0.5
            add(score.accompaniment(random.uniform(50, 72), int(voices), broken=broken), 0)
    if not alone and random.random() < 0.4:
        parts.append(wall(random, score) * gain(random.normal(1, 4)))
    if not alone and random.random() < 0.8:
        add(score.accompaniment(random.uniform(31, 45), 1, broken=False), 2)
    if not alone and random.random() < 0.65:
        parts.append(drums(random, score) * gain(random.normal(-2, 5)))
    wet = float(gain(random.uniform(-18, 5))) * (random.random() < 0.85)
    return produce(random, np.sum(parts, axis=0), wet, log_uniform(random, 0.2, 2.5))
