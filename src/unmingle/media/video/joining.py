"""Putting videos that this package wrote end to end, without encoding them again."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from unmingle.errors import OutputError
from unmingle.media.video.encoding import next_tick, reporting
from unmingle.media.video.muxing import Sound, remux
from unmingle.media.video.packets import Packet, demux
from unmingle.media.video.pages import STACK_SUFFIX, join_pages


def join_videos(
    parts: Sequence[Path], path: Path, times: Iterable[float], sound: Sound | None = None
) -> None:
    """Join what one kind of writer made of consecutive parts of one clip.

    `times` are those of all the frames. The result decodes as the parts do, at exactly the times
    that a single writer would have given it. A stack has no room for the `sound`.
    """
    if path.suffix == STACK_SUFFIX:
        join_pages(parts, path)
        return
    with reporting(path), open_part(parts[0]) as (_, model):
        assert model.time_base
        scale = model.time_base.denominator
        with closing(restamped(parts, model, iter(times), scale)) as packets:
            remux(path, model, packets, scale, sound)


def restamped(
    parts: Sequence[Path], model: VideoStream, times: Iterator[float], scale: int, step: int = 0
) -> Generator[Packet]:
    """The packets of these parts at these times, on a clock with `scale` ticks a second.

    The last frame is shown for `step` ticks, or by default for as many as in its part.
    """
    tick = -1
    for part in parts:
        with open_part(part) as (container, source):
            if source.codec_context.extradata != model.codec_context.extradata:
                raise OutputError(
                    f"{part}: was encoded unlike the first segment;"
                    " every machine needs the same version of PyAV"
                )
            # No encoding here reorders frames, so packets come in the order of `times`.
            for packet in demux(container, source):
                packet.pts = packet.dts = tick = next_tick(next(times), scale, tick)
                packet.time_base, packet.duration = Fraction(1, scale), step or packet.duration
                yield packet


@contextmanager
def open_part(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a video that this package wrote."""
    with path.open("rb") as file, av.open(file, "r", "mov") as container:
        yield container, container.streams.video[0]
