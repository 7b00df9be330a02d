"""Arrays and a few facts in one ``.npz`` file, with a format version and without pickle."""

import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.files import FilePath, open_input
from unmingle.storage import replacing

FACTS = "unmingle.json"
LARGEST = 2**31  # Bytes that an archive may unpack to: over twice the background of 8K video.

Arrays = dict[str, NDArray[Any]]


def write_archive(
    path: FilePath, kind: str, version: int, facts: dict[str, Any], arrays: Arrays
) -> None:
    """Replace `path` whole or not at all."""
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(FACTS, json.dumps({"kind": kind, "format": version, **facts}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: FilePath, kind: str, *versions: int) -> tuple[dict[str, Any], Arrays]:
    with open_input(Path(path)) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
                    raise ValueError("too large")
                facts = json.loads(archive.read(FACTS))
                if facts["kind"] != kind:
                    raise ValueError("another kind")
                found = facts["format"]
                entries = [entry for entry in archive.infolist() if entry.filename != FACTS]
                if found in versions:
                    return facts, {Path(e.filename).stem: _array(archive, e) for e in entries}
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: is not a whole {kind} that unmingle saved") from error
    raise InputError(f"{path}: has format {found!r}; upgrade unmingle to read it")


def _array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > entry.file_size:  # NumPy would take the memory.
            raise ValueError("an array is cut short")
        member.seek(0)
        return np.lib.format.read_array(member)
