"""Separate one song into an output folder."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import numpy as np

from unmingle.audio import Separator, Stems
from unmingle.audio.stems import Samples
from unmingle.errors import InputError, TruncatedInputError, UnmingleWarning
from unmingle.jobs.audio_report import Overview, write_audio_report
from unmingle.jobs.fingerprint import Fingerprint
from unmingle.jobs.folder import Draft, OutputFolder
from unmingle.jobs.options import AudioOutput, AudioSettings
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.text import printable
from unmingle.media.audio.reading import Sound, open_sound
from unmingle.media.audio.writers import open_sound_writer, sound_format
from unmingle.progress import Progress


def run_audio(
    source: str | Path,
    out: Path,
    settings: AudioSettings,
    *,
    outputs: Collection[AudioOutput] = tuple(AudioOutput),
    force: bool = False,
    progress: Progress | None = None,
) -> Record:
    """Write the result and return its record. A damaged input gives one marked incomplete."""
    with open_sound(source) as sound:
        job = AudioJob(source, sound, settings, outputs)
        folder = OutputFolder(out, tuple(job.names.values()), (Path(source),), force)
        with folder.drafting() as draft:
            record = job.write(draft, progress)
            draft.publish(record)
    return record


class AudioJob:
    """A recording that has been opened and checked, and what is to be made of it."""

    def __init__(
        self,
        source: str | Path,
        sound: Sound,
        settings: AudioSettings,
        outputs: Collection[AudioOutput],
    ) -> None:
        self._name, self._sound, self._settings = printable(source), sound, settings
        self._journal, self._fingerprint = Journal(), Fingerprint.of(source, settings, outputs)
        self._count = self._shifted = 0
        self._damage: str | None = None
        with self._journal.timing("opening"):
            self._separator = Separator(
                sound.rate,
                sound.channels,
                method=settings.method,
                device=settings.device,
                threads=settings.threads,
                name=self._name,
            )
        self._format = sound_format(settings.format, sound.rate, sound.channels)
        self.names = {
            output: f"{output}.{'html' if output == AudioOutput.REPORT else settings.format}"
            for output in AudioOutput
            if output in outputs
        }

    def write(self, draft: Draft, progress: Progress | None) -> Record:
        """Fill the draft, and return its record."""
        paths = {output: draft.path(name) for output, name in self.names.items()}
        report_path = paths.pop(AudioOutput.REPORT, None)
        journal, sound, overview = self._journal, self._sound, Overview()
        form = self._format, sound.rate, sound.channels, sound.length
        with journal.catching_warnings(), ExitStack() as stack:
            writers = {
                output: stack.enter_context(open_sound_writer(path, *form))
                for output, path in paths.items()
            }
            pieces = self._separator.stream(self._chunks(), sound.length, progress)
            next_piece = journal.timing("separating")(next)
            stack.enter_context(closing(pieces))
            while piece := next_piece(pieces, None):
                with journal.timing("writing"):
                    self._append(piece, writers)
                if report_path:
                    with journal.timing("report"):
                        overview.watch(piece)
            if self._shifted:
                warnings.warn(
                    f"{self._shifted} samples were too loud for {self._settings.format}: the"
                    " excess went to the other stem where it had room; wav has no such limit",
                    UnmingleWarning,
                    stacklevel=2,
                )
        if report_path:
            with journal.timing("report"):
                write_audio_report(report_path, journal.record(self._facts()), overview)
        return journal.record(self._facts())

    def _chunks(self) -> Iterator[Samples]:
        """All the samples that can be read. Any damage is noted."""
        try:
            for chunk in self._sound.chunks:
                self._count += len(chunk)
                yield chunk
        except TruncatedInputError as error:
            self._damage = printable(str(error))
        if not self._count:
            raise InputError(f"{self._name}: holds no samples")

    def _append(self, piece: Stems, writers: dict[AudioOutput, Callable[[Samples], None]]) -> None:
        voice, music, ceiling = piece.voice, piece.music, self._format.ceiling
        if ceiling and writers:
            # A stem can peak above the mix. Moving the excess keeps the sum, as clipping would not.
            self._shifted += int(np.count_nonzero(np.maximum(abs(voice), abs(music)) > 1))
            mix = voice + music
            voice = voice.clip(mix - ceiling, mix + ceiling).clip(-ceiling, ceiling)
            music = (mix - voice).clip(-ceiling, ceiling)
        for output, write in writers.items():
            write(voice if output == AudioOutput.VOICE else music)

    def _facts(self) -> Record:
        sound = self._sound
        return {
            "command": "audio",
            "input": {"path": self._name, "rate": sound.rate, "channels": sound.channels},
            "settings": asdict(self._settings),
            "fingerprint": asdict(self._fingerprint),
            "sample_count": self._count,
            "duration": self._count / sound.rate,
            "complete": self._damage is None,
            "error": self._damage,
            "outputs": list(self.names.values()),
        }
