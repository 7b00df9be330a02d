"""Separate one song into its stems."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from unmingle.audio import Separator, Stems
from unmingle.audio.stems import Samples
from unmingle.errors import InputError, TruncatedInputError
from unmingle.jobs.job import Run
from unmingle.jobs.record import Input, RunRecord
from unmingle.jobs.report.audio import Overview, write_audio_report
from unmingle.jobs.text import clock, printable
from unmingle.media.audio.reading import Sound, open_sound
from unmingle.media.audio.writers import open_sound_writer, sound_format
from unmingle.media.listing import BARE_VIDEOS, SOUNDS, VIDEOS, files_in


@dataclass(frozen=True)
class AudioInput(Input):
    rate: int
    channels: int


@dataclass(frozen=True, kw_only=True)
class AudioRecord(RunRecord):
    input: AudioInput
    sample_count: int
    duration: float
    voice_found: bool | None = None
    """None only in the record of an earlier release."""

    def describe(self) -> list[str]:
        return [f"Separated {clock(self.duration)} of sound in {self.timings['total']:.1f} s."]


@dataclass(frozen=True)
class AudioJob:
    """The options of `unmingle.separate_audio`, and the format of the stems."""

    command: ClassVar[str] = "audio"
    distributes: ClassVar[bool] = False

    outputs: Collection[str]
    method: str
    format: str
    device: str
    threads: int | None

    def inputs_in(self, folder: Path) -> list[Path]:
        return files_in(folder, SOUNDS | (VIDEOS - BARE_VIDEOS))

    def perform(self, run: Run) -> AudioRecord:
        if run.source.is_dir():
            raise InputError(f"{run.source}: the folder holds no sound files")
        sound, log = run.resources.enter_context(open_sound(run.source)), run.log
        with log.timing("opening"):
            separator = Separator(
                sound.rate,
                sound.channels,
                method=self.method,
                device=self.device,
                threads=self.threads,
                name=run.input_name,
            )
        form = sound_format(self.format, sound.rate, sound.channels)
        stems = {stem: f"{stem}.{self.format}" for stem in ("voice", "music")}
        paths = run.stage(stems | {"report": "report.html"})
        report = paths.pop("report", None)
        reader, overview, too_loud = _Reader(sound, run.input_name), Overview(), 0
        voice_found = False
        with log.catching_warnings(), ExitStack() as stack:
            writers = {
                stem: stack.enter_context(
                    open_sound_writer(path, form, sound.rate, sound.channels, sound.length)
                )
                for stem, path in paths.items()
            }
            pieces = separator.stream(reader.chunks(), sound.length, run.progress)
            stack.enter_context(closing(pieces))
            while piece := log.timing("separating")(next)(pieces, None):
                voice_found = voice_found or piece.voice_found
                with log.timing("writing"):
                    samples, excess = _limit(piece, form.ceiling if writers else None)
                    too_loud += excess
                    for stem, write in writers.items():
                        write(samples[stem])
                if report:
                    with log.timing("report"):
                        overview.watch(piece)
        if not voice_found:
            log.warn("no voice was found, so the voice is silent and the music is the whole mix")
        if too_loud:
            log.warn(
                f"{too_loud} samples were too loud for {self.format}: the excess went to the other"
                " stem where it had room; wav has no such limit"
            )
        record = AudioRecord(
            input=AudioInput(run.input_name, sound.rate, sound.channels),
            fingerprint=run.fingerprint,
            sample_count=reader.count,
            duration=reader.count / sound.rate,
            voice_found=voice_found,
            error=reader.damage,
        )
        if report:
            with log.timing("report"):
                write_audio_report(report, run.stamp(record), overview)
        return record


@dataclass
class _Reader:
    """Gives all the samples that can be read, counts them, and notes any damage."""

    sound: Sound
    name: str
    count: int = 0
    damage: str | None = None

    def chunks(self) -> Iterator[Samples]:
        try:
            for chunk in self.sound.chunks:
                self.count += len(chunk)
                yield chunk
        except TruncatedInputError as error:
            self.damage = printable(str(error))
        if not self.count:
            raise InputError(f"{self.name}: holds no samples")


def _limit(piece: Stems, ceiling: float | None) -> tuple[dict[str, Samples], int]:
    """The stems within a format's ceiling, and the number of samples that were too loud."""
    voice, music, too_loud = piece.voice, piece.music, 0
    if ceiling:
        # A stem can peak above the mix. Moving the excess keeps the sum, as clipping would not.
        too_loud = int(np.count_nonzero(np.maximum(abs(voice), abs(music)) > 1))
        mix = voice + music
        voice = voice.clip(mix - ceiling, mix + ceiling).clip(-ceiling, ceiling)
        music = (mix - voice).clip(-ceiling, ceiling)
    return {"voice": voice, "music": music}, too_loud
