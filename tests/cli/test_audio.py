import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio.songs import snr, stems

from unmingle.audio import separation
from unmingle.cli import main
from unmingle.jobs.report import audio as audio_report

RATE = 8000
VOICE, MUSIC = (np.outer(stem, [1, 0.8]) for stem in stems())
MIX = VOICE + MUSIC


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("song.wav", MIX, RATE, "FLOAT")


def separate(*options, source="song.wav"):
    return main(["audio", source, "-o", "out", *options])


def record():
    return json.loads(Path("out/run.json").read_bytes())


def written():
    return sorted(path.name for path in Path("out").iterdir())


def read_stems(suffix="wav"):
    return [soundfile.read(f"out/{stem}.{suffix}")[0] for stem in ("voice", "music")]


def test_a_run_writes_stems_that_sum_to_the_mix_a_record_and_a_report(capsys):
    assert separate() == 0
    assert written() == ["music.wav", "report.html", "run.json", "voice.wav"]
    voice, music = read_stems()
    assert snr(VOICE, voice) > 12
    np.testing.assert_allclose(voice + music, MIX, atol=1e-6)
    info = soundfile.info("out/voice.wav")
    assert (info.samplerate, info.subtype) == (RATE, "FLOAT")
    assert (record()["complete"], record()["sample_count"]) == (True, len(MIX))
    assert record()["voice_found"] is True
    page = Path("out/report.html").read_text("utf-8")
    assert re.findall(r'src="data:(\w+)', page) == ["audio", "image"] * 3
    assert not capsys.readouterr().err


def test_an_instrumental_is_said_to_have_no_voice(capsys):
    soundfile.write("song.wav", MUSIC, RATE, "FLOAT")
    assert separate() == 0
    assert not read_stems()[0].any()
    assert record()["voice_found"] is False
    assert "<b>No voice</b> was found" in Path("out/report.html").read_text("utf-8")
    assert "no voice was found" in capsys.readouterr().err


def test_the_report_of_a_long_recording_links_to_the_stems_that_exist(monkeypatch):
    monkeypatch.setattr(separation, "BLOCK", 2.0)
    monkeypatch.setattr(separation, "FADE", 0.4)
    monkeypatch.setattr(audio_report, "COLUMNS", 32)
    Path("song.wav").rename("<b>.wav")
    assert separate("--outputs", "music,report", source="<b>.wav") == 0
    assert written() == ["music.wav", "report.html", "run.json"]
    page = Path("out/report.html").read_text("utf-8")
    assert re.findall(r'src="(?!data:)([^"]*)', page) == ["music.wav"]
    assert "<h1>&lt;b&gt;.wav</h1>" in page


@pytest.mark.parametrize("count", [1, RATE])
def test_silence_gives_silence(count):
    soundfile.write("song.wav", np.zeros(count), RATE)
    assert separate() == 0
    assert np.array_equal(read_stems(), np.zeros((2, count)))


def test_stems_too_loud_for_flac_still_sum_to_the_mix_with_a_warning(capsys):
    loud = 1.9 * MIX / np.abs(MIX).max()
    soundfile.write("song.wav", loud, RATE, "FLOAT")
    assert separate("--format", "flac", "--outputs", "voice,music") == 0
    np.testing.assert_allclose(sum(read_stems("flac")), loud, atol=1e-6)
    assert "too loud for flac" in capsys.readouterr().err


def test_a_truncated_file_gives_its_good_part_and_a_code_of_its_own(capsys):
    Path("song.wav").write_bytes(Path("song.wav").read_bytes()[: -8 * RATE])
    assert separate() == 3
    np.testing.assert_allclose(sum(read_stems()), MIX[:-RATE], atol=1e-6)
    assert not record()["complete"]
    assert "Incomplete" in Path("out/report.html").read_text("utf-8")
    assert "song.wav: breaks off at 3.00 s" in capsys.readouterr().err


def test_damage_in_the_middle_gives_whole_stems_and_names_the_time(capsys):
    soundfile.write("song.flac", MIX / abs(MIX).max(), RATE)
    data = bytearray(Path("song.flac").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 100] = bytes(100)
    Path("song.flac").write_bytes(data)
    assert separate("--outputs", "music", source="song.flac") == 3
    assert soundfile.info("out/music.wav").frames == len(MIX)
    assert not record()["complete"]
    assert re.search(r"song.flac: is damaged; .* from [12]\.\d+ to ", capsys.readouterr().err)


def test_a_result_is_replaced_only_by_force_and_an_input_never(capsys):
    assert separate("--outputs", "voice") == 0
    assert separate("--outputs", "music") == 1
    assert separate("--force", source="out/voice.wav") == 1
    assert "is an input" in capsys.readouterr().err
    assert separate("--outputs", "music", "--format", "ogg", "--force") == 0
    assert written() == ["music.ogg", "run.json"]


@pytest.mark.parametrize(
    ("samples", "rate", "options", "message"),
    [
        (MIX[:0], RATE, [], "song.wav: holds no samples"),
        (np.r_[MIX, [[0, np.nan]]], RATE, [], "song.wav: NaN or infinity at 4.000 s"),
        (np.zeros((9, 17)), RATE, [], "song.wav: 17 channels"),
        (MIX, 100, [], "song.wav: the rate must be"),
        (MIX, 96_000, ["--format", "mp3"], "mp3 cannot hold 2 channels at 96000 Hz"),
        (MIX, RATE, ["--format", "tape"], "one of wav, flac"),
        (MIX, RATE, ["--method", "magic"], "one of melody"),
        (MIX, RATE, ["--outputs", "drums"], "voice,music,report"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(samples, rate, options, message, capsys):
    soundfile.write("song.wav", samples, rate, "FLOAT")
    assert separate(*options) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()
