"""One generated recording: singers, speakers or nobody, over a band, a soloist or room noise."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, resample, sosfilt

from unmingle.audio.spectrogram import TINY, Real
from unmingle.training.sounds import synthesis as synth
from unmingle.training.sounds.instruments import drums, instrument, wall_of_sound
from unmingle.training.sounds.score import Score
from unmingle.training.sounds.synthesis import Curve, add_room, chance, gain, log_uniform
from unmingle.training.sounds.voices import Voice, hum, sing, speak


@dataclass(frozen=True)
class Recipe:
    """The probabilities with which scenes are drawn."""

    performers: dict[str, float]
    balanced: float = 0.78
    """That a singer is about as loud as the band."""
    leads: tuple[float, float] = (-10, 30)
    """dB: the range of the singer's level above the band otherwise."""
    rumbling: float = 0
    """That the voice's own microphone picks up a rumble."""
    fading: float = 0
    """That the level of a stem changes midway."""


USUAL = Recipe({"singer": 0.4, "chorister": 0.09, "hummer": 0.03, "speaker": 0.24, "nobody": 0.24})
INSTRUMENTAL = Recipe(
    {"singer": 0.44, "chorister": 0.04, "hummer": 0.01, "speaker": 0.13, "nobody": 0.38}
)
AWKWARD = Recipe(
    {"singer": 0.27, "soprano": 0.06, "child": 0.05, "chorister": 0.02, "hummer": 0.01}
    | {"duet": 0.14, "choir": 0.09, "speaker": 0.14, "debate": 0.05, "nobody": 0.17},
    balanced=0.33,
    leads=(-18, 30),
    rumbling=0.4,
    fading=0.15,
)
SPOKEN = ("speaker", "debate")


@dataclass(frozen=True)
class Scene:
    voice: Voice
    """Where several perform, its pitch is the first one's."""
    music: Real


def scene(seed: int, recipe: Recipe = USUAL) -> Scene:
    """From 4 to 9 seconds, at `synthesis.RATE`."""
    random = np.random.default_rng(seed)
    # A whole number of the spectrogram's frames, which are 4 ticks apart.
    score = Score(random, 4 * int(random.uniform(4.2, 9) * synth.TICKS / 4))
    performer = random.choice(list(recipe.performers), p=list(recipe.performers.values()))
    register = random.uniform(46, 72) + 7 * chance(random, 0.08)
    if performer == "soprano":
        register = random.uniform(70, 81)
    melody = score.melody(register, rests=0.15, haste=random.choice([1, 1, 1, 0.7, 0.5, 1.6]))
    voice = _perform(random, performer, score, melody, register)
    samples = _record(random, voice.samples, spoken=performer in SPOKEN)
    if recipe.rumbling and chance(random, recipe.rumbling):
        samples = samples + gain(random.uniform(-45, -18)) * _rumble(random, len(samples))

    sung = performer != "nobody"
    music = _band(random, score, melody, alone=chance(random, 0.1 if sung else 0.5), led=not sung)
    lead = (
        random.normal(-2, 4) if chance(random, recipe.balanced) else random.uniform(*recipe.leads)
    )
    if performer in SPOKEN:
        lead = random.uniform(-8, 32)
    # Without such scenes, whatever is unaccompanied would be taken for an instrument.
    if sung and chance(random, 0.13):
        music[:] = 0
    stems = np.array([samples * sung, gain(-lead) * (music + _room_noise(random, score.ticks))])
    for stem in stems:
        if recipe.fading and chance(random, recipe.fading):
            stem *= _fader(random, len(stem))
    if chance(random, 0.2):  # A low sample rate, or a telephone.
        stems = sosfilt(butter(12, random.uniform(2000, 7500), fs=synth.RATE, output="sos"), stems)
    samples, music = stems.astype(np.float32)
    return Scene(replace(voice, samples=samples, voiced=voice.voiced * sung), music)


def _perform(
    random: Generator, performer: str, score: Score, melody: Curve, register: float
) -> Voice:
    """A chorister is a singer with a pure voice. For nobody, a singer is drawn and left out."""
    if performer == "speaker":
        return speak(random, score.ticks)
    if performer == "debate":
        return _together(random, [speak(random, score.ticks) for _ in range(random.integers(2, 4))])
    if performer == "hummer":
        return hum(random, score.ticks, register)
    if performer in ("duet", "choir"):
        count = 1 if performer == "duet" else random.integers(3, 6)
        parts = [melody, *(_second_part(random, score, melody) for _ in range(count))]
        wordless = performer == "choir" and chance(random, 0.2)
        return _together(random, [sing(random, score, part, pure=wordless) for part in parts])
    if performer == "child":
        return _faster(sing(random, score, melody), random.uniform(1.3, 2.1))
    pure = performer == "chorister" or (performer == "soprano" and chance(random, 0.4))
    voice = sing(random, score, melody, pure=pure)
    samples = voice.samples
    if performer == "singer" and chance(random, 0.15):  # A double, or a harmony.
        second = sing(random, score, melody + random.choice([0, 0, 3, 4, -5, 7]))
        samples = samples + gain(random.uniform(-14, -4)) * second.samples
    if performer == "singer" and chance(random, 0.15):  # An echo on the beat.
        delay = int(score.beat * random.choice([0.25, 0.5, 0.75, 1])) * synth.STEP
        samples = samples + gain(random.uniform(-20, -8)) * np.pad(samples, (delay, 0))[:-delay]
    return replace(voice, samples=samples)


def _second_part(random: Generator, score: Score, melody: Curve) -> Curve:
    """A tune of its own, or `melody` at an interval."""
    if chance(random, 0.5):
        return score.melody(random.uniform(46, 72), 0.15)
    return np.asarray(melody + random.choice([0, 0, 3, 4, -3, -5, -8]))


def _together(random: Generator, voices: list[Voice]) -> Voice:
    levels = gain(random.normal(0, 2.5, len(voices)))
    samples = levels @ np.array([voice.samples for voice in voices])
    voiced = np.max([voice.voiced / (voice.voiced.max() + TINY) for voice in voices], axis=0)
    return Voice(samples, voices[0].pitch, voiced)


def _faster(voice: Voice, factor: float) -> Voice:
    """Played faster, which raises the formants with the pitch, and repeated to keep its length."""
    ticks = len(voice.pitch)
    fewer = round(ticks / factor)
    kept = np.resize(np.arange(fewer) * ticks // fewer, ticks)
    samples = np.resize(resample(voice.samples, fewer * synth.STEP), len(voice.samples))
    return Voice(samples, np.asarray(voice.pitch[kept] * ticks / fewer), voice.voiced[kept])


def _record(random: Generator, samples: Real, *, spoken: bool) -> Real:
    """The voice in its room, through its microphone."""
    rt60 = log_uniform(random, 0.08, 0.8 if spoken else 2.5)
    wet = float(gain(random.uniform(-20, 0 if rt60 < 0.5 else -3))) * chance(random, 0.7)
    samples = add_room(random, samples, wet, rt60)
    if chance(random, 0.15):  # A small microphone, or a mixing desk, takes out the fundamental.
        thin = butter(3, log_uniform(random, 100, 450), "highpass", fs=synth.RATE, output="sos")
        samples = synth.normalised(sosfilt(thin, samples))
    return samples


def _rumble(random: Generator, count: int) -> Real:
    """Traffic, ventilation and handling."""
    band = [random.uniform(5, 25), log_uniform(random, 35, 130)]
    sections = butter(2, band, "bandpass", fs=synth.RATE, output="sos")
    noise = sosfilt(sections, random.normal(size=count))
    swell = gain(random.uniform(0, 6) * synth.wander(random, count // synth.STEP, 30))
    return synth.normalised(noise * swell.repeat(synth.STEP))


def _fader(random: Generator, count: int) -> Real:
    """Gains that step up or down once, as where music is ducked under a speaker."""
    start = random.uniform(0.2, 0.8) * count
    stop = start + log_uniform(random, 0.05, 1) * synth.RATE
    return gain(np.interp(np.arange(count), [start, stop], random.normal(0, 8, 2)))


def _room_noise(random: Generator, ticks: int) -> Real:
    """From white to brown, and well below the band."""
    spectrum = (synth.NOISE_FREQUENCIES + 60) ** -random.uniform(0, 1.2)
    level = gain(random.uniform(-70, -18))
    return level * synth.normalised(synth.noise(random, np.tile(spectrum, (ticks, 1))))


def _band(random: Generator, score: Score, melody: Curve, *, alone: bool, led: bool) -> Real:
    """The instruments. If `alone`, there is only one, and if `led`, there is a soloist."""
    parts = []

    def add(lines: list[Curve], level: float, *, solo: bool = False) -> None:
        samples = instrument(random, solo=solo).play(random, score, lines)
        if chance(random, 0.1):  # An overdriven amplifier.
            samples = synth.normalised(np.tanh(log_uniform(random, 0.5, 6) * samples))
        parts.append(samples * gain(random.normal(level, 4)))

    if chance(random, 0.85 if led else 0.5):
        tune = score.melody(random.uniform(50, 84), 0.1, log_uniform(random, 0.5, 3))
        if chance(random, 0.3):  # It plays the singer's tune.
            tune = melody + random.choice([0, 12])
        # On two strings, each note rings on into the next.
        lines = score.alternate(tune) if chance(random, 0.35) else [tune]
        add(lines, 2 if led else -2, solo=True)
    if not (alone and parts):
        for _ in range(1 if alone else random.integers(1, 3)):
            voices, broken = random.integers(2, 5), chance(random, 0.5)
            add(score.accompaniment(random.uniform(50, 72), int(voices), broken=broken), 0)
    if not alone and chance(random, 0.4):
        parts.append(wall_of_sound(random, score) * gain(random.normal(1, 4)))
    if not alone and chance(random, 0.8):
        add(score.accompaniment(random.uniform(31, 45), 1, broken=False), 2)  # A bass.
    if not alone and chance(random, 0.65):
        parts.append(drums(random, score) * gain(random.normal(-2, 5)))
    wet = float(gain(random.uniform(-18, 5))) * chance(random, 0.85)
    return add_room(random, np.sum(parts, axis=0), wet, log_uniform(random, 0.2, 2.5))
