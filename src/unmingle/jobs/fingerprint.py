"""What a result depends on, in few enough bytes to tell whether earlier work still serves."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import unmingle
from unmingle.errors import InputError
from unmingle.media.files import open_input
from unmingle.media.listing import IMAGES, files_in

BLOCKS, BLOCK = 16, 2**16
"""How many blocks of an input are read, and their bytes. It may be too large to read twice."""


@dataclass(frozen=True)
class Fingerprint:
    version: str
    input: str
    """A digest of the size, the time of the last change, and blocks from all through the file."""
    settings: str
    """A digest of the outputs, the options, and the whole of any file that an option names."""

    @classmethod
    def of(cls, source: str | Path, options: Mapping[str, Any]) -> Self:
        """What cannot be read is left out: opening it for the run gives the reason."""
        decisive = {**options, "threads": None, "outputs": sorted(set(options["outputs"]))}
        text = json.dumps(decisive, sort_keys=True, default=_content)
        return cls(unmingle.__version__, _digest(_traits(Path(source))), _digest([text.encode()]))

    def differences(self, other: Self) -> str:
        """Such as "another input and other settings"."""
        changes = {
            "another input": self.input != other.input,
            "other settings": self.settings != other.settings,
            f"unmingle {other.version}": self.version != other.version,
        }
        return " and ".join(change for change, made in changes.items() if made)


def _traits(path: Path) -> Iterator[bytes]:
    with suppress(InputError, OSError):
        if path.is_dir():
            yield from (ascii(file.name).encode() + _stamp(file) for file in files_in(path, IMAGES))
            return
        with open_input(path) as file:
            yield _stamp(path)
            size = path.stat().st_size
            for start in range(0, size, max(BLOCK, size // BLOCKS)):
                file.seek(start)
                yield file.read(BLOCK)


def _stamp(file: Path) -> bytes:
    with suppress(OSError):  # A frame may be a broken link.
        status = file.stat()
        return f" {status.st_size} {status.st_mtime_ns} ".encode()
    return b""


def _content(path: Path) -> str | None:
    with suppress(InputError, OSError), open_input(path) as file:
        return _digest(iter(partial(file.read, BLOCK), b""))
    return None


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]
