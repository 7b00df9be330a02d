"""Which inputs the arguments of a batch stand for, and a folder in OUT for each."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from unmingle.errors import InputError
from unmingle.jobs.batch.summary import SUMMARY
from unmingle.jobs.folder import earlier_record
from unmingle.jobs.record import RECORD
from unmingle.jobs.workspace import HIDDEN

LONGEST_NAME = 200  # Bytes, of the 255 that file systems allow.


def find_batch(
    arguments: Sequence[Path], out: Path, inputs_in: Callable[[Path], list[Path]]
) -> list[Path] | None:
    """The inputs, each once and in order; or None if the only argument is itself the only input.

    What runs wrote in `out` is left out, since a pattern such as ``*`` matches it the second time.
    """
    out, found = _real(out), list[Path]()
    for argument in arguments:
        inside = [argument]
        with suppress(InputError, OSError):  # Its run will say why it cannot be read.
            inside = inputs_in(argument) if argument.is_dir() else inside
        if len(arguments) == 1 and inside in ([], [argument]):
            return None
        if not inside and not out.is_relative_to(_real(argument)):
            inside = [argument]  # Its run will say that it is empty.
        if not _is_result(_real(argument), out):
            found += [path for path in inside if not _is_result(_real(path), out)]
    if not found:
        raise InputError(f"{arguments[0]}: holds only results that are already in {out}")
    first = {_real(path): path for path in reversed(found)}
    return list(dict.fromkeys(first[_real(path)] for path in found))


def passed_over(arguments: Sequence[Path], inputs: Sequence[Path], out: Path) -> list[Path]:
    """What else lies in the folders that gave the inputs, but for hidden files and results."""
    out, known = _real(out), set(map(_real, (*arguments, *inputs)))
    sources = {path.parent for path in inputs} - set(inputs)
    others = list[Path]()
    for folder in dict.fromkeys(path for path in arguments if path in sources):
        with suppress(OSError):
            others += [path for path in sorted(folder.iterdir()) if path.name[0] != "."]
    return [
        path
        for path in others
        if (real := _real(path)) not in known
        and not out.is_relative_to(real)
        and not _is_result(real, out)
    ]


def folder_names(inputs: Sequence[Path], out: Path) -> dict[Path, str]:
    """The shortest name that tells each input from the others, on any file system."""
    choices = {path: list(_names(path)) for path in inputs}
    wanted = Counter(key for names in choices.values() for key in set(map(_key, names)))
    out = _real(out)
    within = (real.relative_to(out).parts for real in map(_real, inputs) if out in real.parents)
    taken = {SUMMARY, RECORD, *(_key(parts[0]) for parts in within)}
    return {
        path: next((n for n in names if wanted[_key(n)] == 1 and _key(n) not in taken), names[-1])
        for path, names in choices.items()
    }


def _names(path: Path) -> Iterator[str]:
    """For ``monday/cam.mp4``: cam, cam_mp4, monday_cam, and cam with a digest of its path."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that it was given)
    stem = path.name if os.path.isdir(path) else path.stem  # noqa: PTH112 (it never raises)
    yield from map(_tidy, (stem, path.name.replace(".", "_"), f"{path.parent.name}_{stem}"))
    yield f"{_tidy(stem)}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:10]}"


def _tidy(name: str) -> str:
    """Neither hidden, nor a way out of the folder, nor too long."""
    return os.fsencode(name)[:LONGEST_NAME].decode(errors="ignore").strip(". ") or "input"


def _key(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())


def _is_result(path: Path, out: Path) -> bool:
    if out not in path.parents:
        return False
    if path == out / SUMMARY or os.path.lexists(path / RECORD) or any(path.glob(f"{HIDDEN}*")):
        return True
    return any(
        name.rstrip("/") == path.relative_to(folder).parts[0]
        for folder in path.parents[:2]
        for name in earlier_record(folder / RECORD).outputs
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
