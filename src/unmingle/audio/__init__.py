"""Separate a singing voice from its accompaniment. Nothing here writes a file."""

from unmingle.audio.separation import Separator, separate_audio
from unmingle.audio.stems import Stems

__all__ = ["Separator", "Stems", "separate_audio"]
