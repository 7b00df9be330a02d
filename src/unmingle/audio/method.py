"""What a method of separating sound has to do."""

from typing import Protocol

from unmingle.audio.spectrogram import Complex, Spectrogram

BASS = 100.0  # Hz. Below this, a voice has next to nothing, and bass and kick drum have most.


class Method(Protocol):
    def __call__(self, mix: Spectrogram) -> Complex:
        """The voice's part of ``mix.values``. The music is whatever that leaves.

        `mix` is one block: it has no offset and a standard deviation of 1. Several blocks may be
        in the call at once, on different threads.
        """
