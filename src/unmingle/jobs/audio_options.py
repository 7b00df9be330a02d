"""What a run on sound can be asked for. The command line reads this before anything heavy."""

from dataclasses import dataclass
from enum import StrEnum


class AudioOutput(StrEnum):
    VOICE = "voice"
    MUSIC = "music"
    REPORT = "report"


@dataclass(frozen=True)
class AudioSettings:
    """The options of `unmingle.separate_audio`, and the format of the stems."""

    method: str = "melody"
    format: str = "wav"
    device: str = "cpu"
    threads: int | None = None
