"""Backgrounds that one worker fits ahead for the others, since two segments share each.

They only save time: a worker that does not find one fits it, and gets the same.
"""

import json
import shutil
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from unmingle.errors import UnmingleWarning
from unmingle.jobs.record import Journal, write_record
from unmingle.jobs.workspace import new_folder
from unmingle.video import Background

_INDEX = "views.json"


@dataclass(frozen=True)
class Plans:
    """A folder for each span of frames, with a background for each of its views."""

    folder: Path

    def put(self, span: range, backgrounds: Iterable[tuple[range, Background]]) -> None:
        journal, views, files = Journal(), [], new_folder(self.folder)
        with journal.catching_warnings():
            for view, background in backgrounds:
                background.save(files / f"{view.start}.npz")
                views.append((view.start, view.stop))
        write_record(files / _INDEX, {"views": views, "warnings": journal.notes.warnings})
        files.rename(self._place(span))

    def recall(self, span: range) -> dict[range, Callable[[], Background]]:
        """It warns as fitting did, so that the warnings are kept with the segment."""
        place = self._place(span)
        if not place.is_dir():
            return {}
        index = json.loads((place / _INDEX).read_bytes())
        for message in index["warnings"]:
            warnings.warn(message, UnmingleWarning, stacklevel=2)
        return {
            range(start, stop): partial(Background.load, place / f"{start}.npz")
            for start, stop in index["views"]
        }

    def drop(self, span: range) -> None:
        shutil.rmtree(self._place(span), ignore_errors=True)

    def _place(self, span: range) -> Path:
        return self.folder / f"plan-{span.start}"
