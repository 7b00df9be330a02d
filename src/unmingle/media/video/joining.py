"""Putting videos that this package wrote end to end, without encoding them again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import tifffile
from av.container import InputContainer
from av.video.stream import VideoStream

from unmingle.errors import OutputError
from unmingle.media.video.encoding import next_tick, open_container, reporting
from unmingle.media.video.packets import demux
from unmingle.media.video.writers import add_page


def join_videos(parts: Sequence[Path], path: Path, times: Iterable[float]) -> None:
    """Join what one kind of writer made of consecutive parts of one clip.

    `times` are those of all the frames. The result decodes as the parts do, at exactly the times
    that a single writer would have given it.
    """
    if path.suffix == ".tif":
        _join_stacks(parts, path)
    else:
        with reporting(path):
            _join_streams(parts, path, iter(times))


def _join_streams(parts: Sequence[Path], path: Path, times: Iterator[float]) -> None:
    with _open_part(parts[0]) as (_, model):
        assert model.time_base
        scale, tick = model.time_base.denominator, -1
        with path.open("wb") as file, open_container(file, path.suffix[1:], scale) as joined:
            stream = joined.add_stream_from_template(model, opaque=True)
            stream.time_base = model.time_base
            stream.codec_context.sample_aspect_ratio = model.sample_aspect_ratio or Fraction(1)
            for part in parts:
                with _open_part(part) as (container, source):
                    if source.codec_context.extradata != model.codec_context.extradata:
                        raise OutputError(
                            f"{part}: was encoded unlike the first segment;"
                            " every machine needs the same version of PyAV"
                        )
                    # No encoding here reorders frames, so packets come in the order of `times`.
                    for packet in demux(container, source):
                        packet.pts = packet.dts = tick = next_tick(next(times), scale, tick)
                        packet.time_base, packet.stream = Fraction(1, scale), stream
                        joined.mux(packet)


@contextmanager
def _open_part(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    with path.open("rb") as file, av.open(file, "r", "mov") as container:
        yield container, container.streams.video[0]


def _join_stacks(parts: Sequence[Path], path: Path) -> None:
    with path.open("wb") as file, tifffile.TiffWriter(file, bigtiff=True, ome=False) as joined:
        for part in parts:
            with part.open("rb") as source, tifffile.TiffFile(source) as stack:
                for page in (page.aspage() for page in stack.pages):
                    add_page(joined, page.asarray(), page.description, page.resolution)
