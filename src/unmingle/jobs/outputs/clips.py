"""``clips/``: each event, cut from the input with its sound."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from unmingle.errors import Loss
from unmingle.jobs.folder import numbered
from unmingle.jobs.outputs.base import JoinedRun, OpenClip, Revision
from unmingle.jobs.outputs.frames import Folder
from unmingle.media.damage import losses_within
from unmingle.media.excerpts import write_excerpt
from unmingle.media.soundtrack import open_soundtrack

BATCHES = 8
"""At most. Sound that cannot be copied is decoded from its start, once for each batch of events."""


class Clips(Folder):
    def revise(self, parts: Mapping[range, Path], run: JoinedRun) -> list[Path | Revision]:
        events = [range(event.first_frame, event.last_frame + 1) for event in run.linked.events]
        size = -(-len(events) // BATCHES) or 1
        return [
            Revision(str(first), partial(self._cut, events[first : first + size], run.lost))
            for first in range(0, len(events), size)
        ]

    def _cut(
        self, events: Sequence[range], lost: Sequence[Loss], path: Path, open_clip: OpenClip
    ) -> None:
        clip = open_clip()
        path.mkdir()
        with open_soundtrack(clip) as sound:
            for frames in events:
                damaged = bool(losses_within(frames, lost, clip.times))
                stem = path / numbered(self.name, frames.start)
                write_excerpt(clip, frames, sound, stem, damaged=damaged)


CLIPS = Clips("clips/")
