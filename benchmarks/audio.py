"""Voice and music: the autoencoder paper's Table 1, other kinds of recording, speed and memory.

Scores are BSS-Eval v3's, by mir_eval, in dB. NSDR is an estimate's SDR less the mixture's, and a
G in front marks a mean weighted by length. What a method does not call voice is its music.
"""

import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
from harness import Benchmark, Row, race, run_python
from mir_eval.separation import bss_eval_sources
from scipy.ndimage import uniform_filter1d

from unmingle import separate_audio
from unmingle.audio.cues import find_cues, lengthened
from unmingle.audio.inexact_alm import inexact_alm
from unmingle.audio.rpca import Autoencoder
from unmingle.audio.spectrogram import LOW_CUT, Spectrogram, logistic, ratio_mask
from unmingle.audio.support import find_support, phrases

TUNING = ("abjones", "amy")
STEMS = ("Voice", "Music")
PUBLISHED = {  # For all 1,000 clips: the voice's GNSDR, and the music's GNSDR, GSIR and GSAR.
    "REPET-SIM": ("", 2.83, 4.55, 9.82),
    "RPCA": (1.68, 3.32, 5.41, 9.20),
    "RPCA with voice activity": ("", 4.52, 6.48, 10.4),
    "robust autoencoder": (1.63, 5.99, 7.25, 6.48),
}

METHODS = ("melody", "rae", "pcp")
INSTRUMENTALS = ("piano", "strings", "jazz")
LEVELS = (-10, 0, 12, 20, np.inf)  # dB of the voice above the music.


@lru_cache(1)
def rpca_soft(mix: Spectrogram) -> np.ndarray:
    sparse = inexact_alm(mix.magnitude)
    return ratio_mask(abs(sparse), abs(mix.magnitude - sparse))


def rpca_binary(mix: Spectrogram) -> np.ndarray:
    return rpca_soft(mix) > 0.5


def rpca_with_activity(true_voice: np.ndarray, mix: Spectrogram) -> np.ndarray:
    """Frames in which the true voice is 15 dB or more below its mean go wholly to the music."""
    power = uniform_filter1d((Spectrogram(true_voice, mix.rate).magnitude ** 2).sum(axis=1), 5)
    return rpca_soft(mix) * (power > 10**-1.5 * power.mean())[:, None]


@lru_cache(1)
def autoencoder(mix: Spectrogram) -> np.ndarray:
    music = Autoencoder().low_rank(mix.magnitude)
    return ratio_mask(np.maximum(mix.magnitude - music, 0), music)


def paper_autoencoder(mix: Spectrogram) -> np.ndarray:
    """Both networks of the paper, with every default, on the magnitudes. The mask is RPCA's."""
    from unmingle.nn import RobustAutoencoder

    parts = RobustAutoencoder.paper().fit(mix.magnitude).decompose(mix.magnitude)
    return ratio_mask(abs(parts.sparse), abs(parts.low_rank))


def support_alone(mix: Spectrogram) -> np.ndarray:
    """What the default method's first two networks give as a mask, with no low-rank model."""
    support = find_support(find_cues(mix, lengthened(mix, mix.band)), closely=True)
    return logistic(support.odds) * phrases(support.activity)[:, None]


def split_at_150_hz(mix: Spectrogram) -> np.ndarray:
    return np.broadcast_to(mix.frequencies > 150, mix.magnitude.shape)


def repet_sim(mix: Spectrogram) -> np.ndarray:
    """librosa's filter of nearest neighbours, with a plain soft mask."""
    import librosa  # Only this baseline needs it.

    magnitude, apart = mix.magnitude.T, round(mix.rate / mix.hop)
    similar = librosa.decompose.nn_filter(
        magnitude, aggregate=np.median, metric="cosine", width=min(apart, magnitude.shape[1] // 4)
    )
    repeating = np.minimum(magnitude, similar)
    return ratio_mask(magnitude - repeating, repeating).T


def ideal_mask(true_voice: np.ndarray, mix: Spectrogram) -> np.ndarray:
    voice, music = (Spectrogram(x, mix.rate) for x in (true_voice, mix.samples - true_voice))
    return ratio_mask(voice.magnitude, music.magnitude)


def baselines(true_voice: np.ndarray) -> dict[str, Callable[[Spectrogram], np.ndarray]]:
    """Each gives the voice's share of every bin."""
    return {
        "melody's support alone": support_alone,
        "RobustAutoencoder.paper()": paper_autoencoder,
        "autoencoder alone": autoencoder,
        "autoencoder with high-pass": lambda mix: autoencoder(mix) * (mix.frequencies > LOW_CUT),
        "RPCA, soft mask": rpca_soft,
        "RPCA, binary mask": rpca_binary,
        "RPCA, true voice activity": partial(rpca_with_activity, true_voice),
        "REPET-SIM": repet_sim,
        "split at 150 Hz": split_at_150_hz,
        "ideal ratio mask": partial(ideal_mask, true_voice),
    }


def scorer(voice: np.ndarray, music: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For one channel: from an estimate of the voice to (stem, NSDR or SIR or SAR)."""

    def evaluate(*estimates: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            scores = bss_eval_sources(np.array([voice, music], float), np.array(estimates), False)
        return np.transpose(scores[:3])

    mix = voice + music
    unseparated = evaluate(mix, mix) * [1, 0, 0]
    # mir_eval refuses silence. A trace of the mix scores it as no improvement.
    return lambda estimate: evaluate(estimate + 1e-9 * mix, mix - estimate) - unseparated


def karaoke(data: Path) -> dict[str, np.ndarray]:
    """MIR-1K's clips, at 16 kHz: the music, and then the voice."""
    paths = sorted((data / "audio" / "mir1k").glob("*.flac"))
    return {path.stem: soundfile.read(path, dtype="float32")[0].T for path in paths}


def mir1k(options: Namespace) -> list[Row]:
    """MIR-1K mixed at 0 dB. "Untuned" leaves out abjones and amy, who set the constants."""
    clips, rate = karaoke(options.data), 16_000
    scores: dict[str, list[np.ndarray]] = {}
    lengths = [len(voice) for _, voice in clips.values()]
    for music, voice in clips.values():
        score = scorer(voice, music)
        mix, masks = Spectrogram((voice + music)[:, None], rate), baselines(voice[:, None])
        for name in options.only or (*METHODS, *masks):
            if name in masks:
                found = mix.invert(mix.masked(masks[name](mix)))
            else:
                found = separate_audio(mix.samples, rate, method=name).voice
            scores.setdefault(name, []).append(score(found[:, 0]))
    untuned = np.multiply(lengths, [not clip.startswith(TUNING) for clip in clips])
    columns = [f"{stem} {measure}" for stem in STEMS for measure in ("GNSDR", "GSIR", "GSAR")]
    columns += [f"{stem} GNSDR, untuned" for stem in STEMS]
    rows = []
    for name, table in scores.items():
        means = [*np.average(table, 0, lengths).ravel(), *np.average(table, 0, untuned)[:, 0]]
        rows.append({"Method": name} | {c: f"{m:.2f}" for c, m in zip(columns, means, strict=True)})
    for name, figures in PUBLISHED.items():
        published = zip([columns[0], *columns[3:6]], figures, strict=True)
        rows.append({"Method": f"published: {name}", **dict(published)})
    return rows


@cache
def excerpts(data: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The voice and the music of each, in stereo at 44.1 kHz."""
    return {
        folder.name: (
            soundfile.read(folder / "vocals.flac", dtype="float32")[0],
            soundfile.read(folder / "accompaniment.flac", dtype="float32")[0],
        )
        for folder in sorted((data / "audio" / "musdb").glob("*/"))
    }


def stereo(options: Namespace) -> list[Row]:
    """Produced stereo songs: NSDR of voice / music, as the mean of the two channels."""

    def nsdr(voice: np.ndarray, music: np.ndarray, method: str) -> str:
        found = separate_audio(voice + music, 44_100, method=method).voice
        scores = [scorer(*stems)(x) for *stems, x in zip(voice.T, music.T, found.T, strict=True)]
        return "{:.2f} / {:.2f}".format(*np.mean(scores, 0)[:, 0])

    rows = []
    for name, (voice, music) in excerpts(options.data).items():
        row = {method: nsdr(voice, music, method) for method in options.only or METHODS}
        opposed = nsdr(voice * np.float32([1, -1]), music, "melody")
        rows.append({"Excerpt": name, **row, "melody, voice in opposite phase": opposed})
    return rows


def other(data: Path, name: str) -> tuple[np.ndarray, int]:
    return soundfile.read(data / "audio" / "other" / f"{name}.ogg", dtype="float32")


def instrumentals(options: Namespace) -> list[Row]:
    """Recordings with no voice: how often one is found, and the most energy that goes to it."""
    groups = {name: [other(options.data, name)] for name in INSTRUMENTALS}
    groups["stereo accompaniments"] = [(x, 44_100) for _, x in excerpts(options.data).values()]
    groups["MIR-1K's accompaniments"] = [(x, 16_000) for x, _ in karaoke(options.data).values()]
    rows = []
    for name, recordings in groups.items():
        shares = [np.var(separate_audio(x, rate).voice) / np.var(x) for x, rate in recordings]
        found = f"{np.count_nonzero(shares)} of {len(shares)}"
        rows.append({"Recordings": name, "Voice found": found, "Most": f"{max(shares):.1%}"})
    return rows


def mixed(voice: np.ndarray, music: np.ndarray, level: float) -> np.ndarray:
    return voice + music * voice.std() / music.std() / 10 ** (level / 20)


def levels(options: Namespace) -> list[Row]:
    """The voice's mean signal-to-error ratio, and its worst. The mix itself scores its level."""
    groups: dict[str, list[tuple[np.ndarray, np.ndarray, int]]] = {}
    for speaker in ("speech_female", "speech_male"):
        voice, rate = other(options.data, speaker)
        for name in INSTRUMENTALS:
            music = other(options.data, name)[0][5 * rate :][: len(voice)]
            groups.setdefault(speaker, []).append((voice, music, rate))
    clips = [clip for name, clip in karaoke(options.data).items() if not name.startswith(TUNING)]
    for index, (music, voice) in list(enumerate(clips))[::4]:
        second = np.resize(clips[(index + 8) % len(clips)][1], len(voice))  # Another singer's.
        groups.setdefault("untuned singers", []).append((voice, music, 16_000))
        groups.setdefault("duets of those", []).append((mixed(voice, second, 0), music, 16_000))
    groups["stereo excerpts"] = [(*stems, 44_100) for stems in excerpts(options.data).values()]

    def ratio(level: float, voice: np.ndarray, music: np.ndarray, rate: int) -> float:
        found = separate_audio(mixed(voice, music, level), rate).voice
        return -20 * np.log10(np.std(found - voice) / voice.std())

    rows = []
    for name, pairs in groups.items():
        rows.append({"Voice": name})
        for level in LEVELS:
            ratios = [ratio(level, *pair) for pair in pairs]
            column = f"At {level} dB" if np.isfinite(level) else "Alone"
            rows[-1][column] = f"{np.mean(ratios):.1f} ({min(ratios):.1f})"
    return rows


def medley(data: Path) -> np.ndarray:
    return np.concatenate([voice + music for voice, music in excerpts(data).values()])


def speed(options: Namespace) -> list[Row]:
    """`separate_audio` on the excerpts end to end, 44.1 kHz stereo, as multiples of real time."""
    loud = np.concatenate([mixed(*stems, 20) for stems in excerpts(options.data).values()])
    rows = []
    for method, (voices, mix) in product(
        options.only or METHODS, {"as mixed": medley(options.data), "at 20 dB": loud}.items()
    ):
        separate_audio(mix[:44_100], 44_100, method=method)
        began = time.process_time()
        run = partial(separate_audio, mix, 44_100, method=method)
        best = race({method: run}, options.repeats)[method]
        busy, seconds = (time.process_time() - began) / options.repeats, len(mix) / 44_100
        rates = {"By the clock": seconds / best, "By CPU time": seconds / busy}
        rows.append({"Method": method, "Voices": voices} | rates)
    return rows


def memory(options: Namespace) -> list[Row]:
    """The whole command, with every output, on 44.1 kHz stereo."""
    mix, rows = medley(options.data), []
    separate_audio(mix[:44_100], 44_100)  # So that neither run has to compile.
    for minutes in (3, 30):
        with tempfile.TemporaryDirectory() as folder:
            song, out, length = Path(folder, "song.wav"), Path(folder, "out"), minutes * 60 * 44_100
            with soundfile.SoundFile(song, "w", 44_100, 2) as file:
                while file.frames < length:
                    file.write(mix[: length - file.frames])
            seconds, peak = run_python("-m", "unmingle", "audio", song, "-o", out)
            page = (out / "report.html").stat().st_size / 1e6
        rows.append({"Minutes": minutes, "Seconds": seconds, "Peak MB": peak, "Report MB": page})
    return rows


if __name__ == "__main__":
    parts = {"mir1k": mir1k, "stereo": stereo, "levels": levels, "instrumentals": instrumentals}
    parts |= {"speed": speed, "memory": memory}
    benchmark = Benchmark(__doc__, parts)
    benchmark.parser.add_argument("--data", type=Path, required=True, help="holds audio/")
    benchmark.parser.add_argument("--only", action="append", help="a method; may be repeated")
    benchmark.run()
