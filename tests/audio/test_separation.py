import tracemalloc

import numpy as np
import pytest
from audio.songs import notes, snr, speech, stems, syllables, violin
from scipy.signal import butter, sosfilt

from unmingle import InputError, UnmingleWarning, separate_audio
from unmingle.audio import Separator, separation

RATE = 8000
VOICE, MUSIC = stems()
MIX = VOICE + MUSIC
NN = pytest.mark.needs("torch")


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(separation, "BLOCK", 2.0)
    monkeypatch.setattr(separation, "FADE", 0.4)


@pytest.mark.parametrize(
    ("method", "least"), [("melody", 12), ("pcp", 5), pytest.param("rae", 5, marks=NN)]
)
def test_every_method_recovers_the_stems(method, least):
    result = separate_audio(MIX, RATE, method=method)
    assert snr(VOICE, result.voice) > least
    assert snr(MUSIC, result.music) > least


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100, 96_000, 192_000])
def test_any_rate_gives_stems_of_the_same_length_that_sum_to_the_mix(rate):
    voice, music = stems(2.501, rate)
    result = separate_audio(voice + music, rate)
    assert result.rate == rate
    assert snr(voice, result.voice) > 10
    np.testing.assert_allclose(result.voice + result.music, voice + music, atol=1e-12)


@pytest.mark.parametrize(
    ("voice_gains", "music_gains"),
    [
        pytest.param([1], [1], id="a column"),
        pytest.param([1, 1], [1, 1], id="twice the same"),
        pytest.param([1, -1], [1, -1], id="opposite phase"),
        pytest.param([1, 0], [1, 0], id="a dead channel"),
        pytest.param([0, 0, 1, 0, 0, 0], [0.6, 0.6, 0.2, 0.3, 0.2, 0.1], id="5.1"),
    ],
)
def test_each_source_keeps_its_channels(voice_gains, music_gains):
    voice = np.outer(VOICE, voice_gains)
    result = separate_audio(voice + np.outer(MUSIC, music_gains), RATE)
    assert result.voice.shape == result.music.shape == voice.shape
    assert snr(voice, result.voice) > 12


def test_a_position_of_its_own_makes_the_voice_cleaner():
    def score(voice_gains, music_gains):
        voice = np.outer(VOICE, voice_gains)
        return snr(voice, separate_audio(voice + np.outer(MUSIC, music_gains), RATE).voice)

    assert score([0.9, 0.3], [0.3, 0.9]) > score([0.9, 0.3], [0.9, 0.3]) + 1


@pytest.mark.parametrize(
    "music",
    [
        pytest.param(MUSIC, id="chords"),
        pytest.param(violin(4, RATE), id="a solo with vibrato"),
        pytest.param(violin(4, RATE) + MUSIC, id="an accompanied solo"),
        pytest.param(np.random.default_rng(0).normal(size=4 * RATE), id="noise"),
    ],
)
def test_with_no_voice_the_music_is_the_mix(music):
    result = separate_audio(music, RATE)
    assert not result.voice_found
    assert np.array_equal(result.music, music)


def test_a_long_solo_before_the_singer_stays_in_the_music():
    solo = violin(12, RATE) + stems(12)[1]
    result = separate_audio(np.r_[solo, MIX, MIX], RATE)
    assert result.voice_found
    assert not result.voice[: 10 * RATE].any()
    assert snr(VOICE, result.voice[-len(MIX) :]) > 12


@pytest.mark.parametrize("level", [-8, 12, 20])
def test_both_stems_are_cleaner_than_the_mix_at_any_level(level):
    voice = VOICE * MUSIC.std() / VOICE.std() * 10 ** (level / 20)
    result = separate_audio(voice + MUSIC, RATE)
    assert snr(voice, result.voice) > max(level, 0) + 2


@pytest.mark.parametrize(("before", "after", "hiss"), [(7, 0, 0), (0, 7, 0), (3, 3, 3e-4)])
def test_silence_around_a_song_does_not_spoil_it(before, after, hiss):
    voice, mix = (np.pad(each, (before * RATE, after * RATE)) for each in (VOICE, MIX + 0.01))
    mix += hiss * np.random.default_rng(0).normal(size=len(mix))
    plain = snr(VOICE, separate_audio(MIX, RATE).voice)
    assert snr(voice, separate_audio(mix, RATE).voice) > plain - 3


def test_music_that_swells_as_the_singer_enters_stays_music():
    voice, mix = np.pad(VOICE, (8 * RATE, 0)), np.r_[np.tile(MUSIC, 2) / 20, MIX]
    assert snr(voice, separate_audio(mix, RATE).voice) > 12


def test_one_short_line_in_a_block_of_music_is_found():
    voice, music = stems(12)
    voice[: 5 * RATE] = voice[round(5.5 * RATE) :] = 0
    assert snr(voice / 2, separate_audio(voice / 2 + music, RATE).voice) > 12


@pytest.mark.parametrize(("others", "level", "gain"), [(1, 15, 2), (1, 20, 0), (2, 20, 0)])
def test_several_voices_over_quiet_music_are_cleaner_than_the_mix(others, level, gain):
    t, voices = np.arange(len(VOICE)) / RATE, VOICE.copy()
    for pitch, pace in ((140, 1), (205, 1.3))[:others]:
        wavering = 1 + 0.15 * np.sin(5 * pace * t) + 0.06 * np.sin(13 * pace * t)
        voices += 0.07 * syllables(t, pitch * wavering, 0.3 / pace)
    mix = voices + MUSIC * voices.std() / MUSIC.std() / 10 ** (level / 20)
    assert snr(voices, separate_audio(mix, RATE).voice) > level + gain


def test_a_very_high_voice_is_found():
    t = np.arange(64_000) / 16_000
    pitch = 2.5 * notes(t) * (1 - 0.07 * np.exp(-(t % 0.5) / 0.08) + 0.02 * np.sin(35 * t))
    voice = 0.1 * syllables(t, pitch, 0.5)
    assert snr(voice, separate_audio(voice + stems(4, 16_000)[1], 16_000).voice) > 12


def test_a_voice_in_opposite_phase_is_found_under_centred_music():
    voice = np.outer(VOICE, [0.3, -0.3])
    assert snr(voice, separate_audio(voice + np.outer(MUSIC, [1, 1]), RATE).voice) > 12


def test_loud_speech_with_a_rumble_is_no_worse_than_the_mix():
    rumble = sosfilt(
        butter(4, 60, fs=16_000, output="sos"), np.random.default_rng(0).normal(size=64_000)
    )
    voice, music = sum(speech(4, 16_000)), stems(4, 16_000)[1]
    voice += rumble * voice.std() / rumble.std() / 8
    mix = voice + music * voice.std() / music.std() / 10
    assert snr(voice, separate_audio(mix, 16_000).voice) > snr(voice, mix)


def test_a_voice_alone_stays_voice():
    assert snr(VOICE, separate_audio(VOICE, RATE).voice) > 20


def test_speech_over_music_keeps_its_unvoiced_consonants():
    vowels, consonants = speech(4, 16_000)
    voice, music = vowels + consonants, stems(4, 16_000)[1]
    found = separate_audio(voice + music * voice.std() / music.std() / 4, 16_000).voice
    assert snr(voice, found) > 14
    assert found @ consonants > 0.8 * consonants @ consonants


@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "result_dtype"),
    [
        ("int16", 30_000, 0, "float32"),
        ("int32", 2e9, 0, "float64"),
        ("uint8", 120, 128, "float32"),
        ("float16", 1, 0, "float32"),
        ("float32", 1e30, 0, "float32"),
        ("float32", 1e-30, 0, "float32"),
        ("float64", 1, 1000, "float64"),
    ],
)
def test_stems_are_in_the_units_of_the_mix_and_an_offset_is_music(
    dtype, scale, offset, result_dtype
):
    mix = (scale * MIX + offset).astype(dtype)
    mix.flags.writeable = False
    result = separate_audio(mix, RATE)
    assert result.voice.dtype == result.music.dtype == result_dtype
    assert snr(VOICE, result.voice / scale) > 12
    np.testing.assert_allclose(result.voice + result.music, mix, atol=1e-6 * scale)


@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=NN if name == "rae" else ()) for name in separation.METHODS]
)
def test_silence_and_clicks_give_finite_stems(method):
    mix = np.zeros((RATE // 4, 2))
    assert not separate_audio(mix, RATE, method=method).voice.any()
    assert not separate_audio(np.add(mix, [0.1, 0.7]), RATE, method=method).voice.any()
    mix[900, 0] = 1
    assert np.abs(separate_audio(mix, RATE, method=method).voice).max() <= 1


@pytest.mark.parametrize("count", [1, 160])
def test_a_very_short_clip_is_music_with_a_warning(count):
    with pytest.warns(UnmingleWarning, match="too short"):
        result = separate_audio(MIX[-count:], RATE)
    assert np.array_equal(result.music, MIX[-count:])


@pytest.mark.usefixtures("short_blocks")
def test_neither_threads_nor_chunk_sizes_change_the_result():
    mix, calls = np.outer(MIX, [1, 0.5]), []
    whole = separate_audio(mix, RATE, threads=1, progress=lambda *call: calls.append(call))
    pieces = Separator(RATE, 2, threads=3).stream(np.split(mix, [0, 1, 5000, 5001, 30_000]))
    assert np.array_equal(np.concatenate([piece.voice for piece in pieces]), whole.voice)
    assert calls == sorted(calls)
    assert calls[-1] == ("Separating", 4, 4)


def test_a_stream_may_refill_one_flat_buffer_of_integers():
    samples, buffer = (8000 * MIX[:RATE]).astype(np.int16), np.empty(1000, np.int16)

    def refilled(buffer):
        for chunk in samples.reshape(-1, 1000):
            buffer[:] = chunk
            yield buffer

    whole = separate_audio(samples, RATE)
    for chunks in (refilled(buffer), refilled(buffer.astype(np.float32))):
        (piece,) = Separator(RATE, 1).stream(chunks)
        assert np.array_equal(piece.voice[:, 0], whole.voice)
        assert np.array_equal(piece.music[:, 0], whole.music)


def test_a_stream_refuses_chunks_with_other_channels():
    with pytest.raises(InputError, match=r"must be \(n, 2\), not \(2, 100\)"):
        list(Separator(RATE, 2).stream([np.ones((2, 100))]))
    with pytest.raises(InputError, match="at least 1 channel"):
        Separator(RATE, 0)


@pytest.mark.usefixtures("short_blocks")
def test_blocks_that_disagree_leave_no_seam(monkeypatch):
    gains = iter([0.0, 1.0] * 3)
    monkeypatch.setitem(separation.METHODS, "flip", lambda _: lambda mix: next(gains) * mix.values)
    tone = np.cos(2 * np.pi * 50 * np.arange(7 * RATE) / RATE)
    voice = separate_audio(tone, RATE, method="flip", threads=1).voice
    assert np.ptp(voice) == pytest.approx(2, abs=0.01)
    assert np.abs(np.diff(voice)).max() < 1.02 * np.abs(np.diff(tone)).max()


@pytest.mark.usefixtures("short_blocks")
def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setitem(separation.METHODS, "all", lambda _: lambda mix: mix.values)

    def peak(repeats):
        tracemalloc.start()
        chunks = (MIX[:, None].copy() for _ in range(repeats))
        for _ in Separator(RATE, 1, method="all", threads=1).stream(chunks):
            pass
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(40) < 1.5 * peak(4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": np.stack([MIX, MIX])}, r"pass samples\.T"),
        ({"samples": np.r_[MIX, np.nan]}, "NaN or infinity at 4.000 s"),
        ({"samples": np.r_[np.inf, MIX]}, "NaN or infinity at 0.000 s"),
        ({"samples": []}, "not empty"),
        ({"samples": np.zeros((9, 2, 2))}, r"not \(9, 2, 2\)"),
        ({"samples": np.zeros((99, 17))}, "17 channels"),
        ({"samples": MIX + 0j}, "real numbers"),
        ({"samples": "song.wav"}, "real numbers"),
        ({"rate": 44.1}, "4000 to 384000 Hz, not 44.1"),
        ({"rate": np.nan}, "not nan"),
        ({"method": "demucs"}, "melody, pcp, rae"),
        ({"threads": 0}, "at least 1"),
        ({"device": "cuda"}, "only 'rae'"),
        pytest.param({"method": "rae", "device": "abacus"}, "'abacus' cannot be used", marks=NN),
    ],
)
def test_unusable_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        separate_audio(**{"samples": MIX, "rate": RATE} | changes)
