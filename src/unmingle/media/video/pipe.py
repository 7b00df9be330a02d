"""A video that comes through a pipe, and so can be read only once, from its start."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from unmingle.errors import InputError, Loss
from unmingle.media.channels import Choice, with_channel
from unmingle.media.clip import DEFAULT_RATE, Clip, Picture, check_length, check_size
from unmingle.media.container import DECODER_LIMITS, choose_stream, open_alone, past_errors
from unmingle.media.files import warn
from unmingle.media.inflow import Inflow
from unmingle.media.stack.calibration import Calibration
from unmingle.media.stack.stills import Stills
from unmingle.media.video.clock import with_times
from unmingle.media.video.pixels import Layout
from unmingle.media.video.recovery import MOST_SKIPPED, Numbered, RecoveringDecoder

MOST_BARREN = 3 * MOST_SKIPPED  # Packets at the start without a frame, after which none will come.
MOST_MISSING = 1000  # Frames that a loss can be taken to hide. A longer one holds a pause too.
PROBED = 1_000_000  # Microseconds of the stream for FFmpeg to look at first, in place of 5 seconds.

_ADVICE = "give the file's name in place of -, or convert it with ffmpeg -f nut"


class VideoPipe:
    """Gives a stream's pictures in the size of its first. A lost frame keeps its number.

    Attributes
    ----------
    clip
        From the first picture on: the first two pictures, from which a writer takes its format.
        Its `times` end with infinity.
    lost
        The frames so far that could not be decoded, each up to the next keyframe.
    """

    def __init__(
        self, name: str, inflow: Inflow, rate: float | None = None, channel: Choice = None
    ) -> None:
        self.name, self._inflow, self._rate, self._channel = name, inflow, rate, channel
        self.clip: Clip
        self.lost: list[Loss] = []

    def pictures(self) -> Generator[Picture]:
        with closing(self._inflow), self._open() as container:
            stream = choose_stream(self.name, container)
            step = 1 / (self._rate or float(stream.guessed_rate or 0) or DEFAULT_RATE)
            self._decoder = RecoveringDecoder(stream.codec_context)
            frames = self._decode(container, stream)
            timed: Iterator[tuple[float, Numbered]]
            if Flags.no_timestamps in Flags(container.format.flags):
                timed = ((index * step, (index, frame)) for index, frame in frames)
            else:
                timed = with_times(
                    ((_stamp(frame, stream), (n, frame)) for n, frame in frames), step
                )
            first = list(islice(timed, 2))
            self._check_start(container, len(first))
            self._layout = Layout.of(first[0][1][1])
            pictures = self._convert(chain(first, timed), step)
            opening = list(islice(pictures, 2))
            self.clip = self._describe(opening, stream, step)
            yield from chain(opening, pictures)

    def _open(self) -> InputContainer:
        try:
            return open_alone(self._inflow, DECODER_LIMITS, analyzeduration=str(PROBED))
        except (av.FFmpegError, OSError) as error:
            head = self._inflow.head
            if not head:
                why = "is empty; the program before the pipe wrote nothing"
            elif head[4:8] == b"ftyp":
                why = f"is an MP4 that has no index at its start; {_ADVICE}"
            else:
                why = "is not a video in a known format; use ffmpeg -f nut"
            raise InputError(f"{self.name}: {why}") from error

    def _check_start(self, container: InputContainer, count: int) -> None:
        if not count and container.format.name.startswith("mov"):
            raise InputError(f"{self.name}: is an MP4 that has no index at its start; {_ADVICE}")
        check_length(self.name, count)

    def _decode(self, container: InputContainer, stream: VideoStream) -> Iterator[Numbered]:
        for place, packet in enumerate(past_errors(container, stream)):
            if self._inflow.gives_up() if self._decoder.count else place > MOST_BARREN:
                break
            if packet is not None:
                yield from self._decoder.decode(packet)
        yield from self._decoder.drain()

    def _convert(self, timed: Iterator[tuple[float, Numbered]], step: float) -> Iterator[Picture]:
        layout, reformatter, last = self._layout, VideoReformatter(), None
        check_size(self.name, layout.height, layout.width)
        size, unseen = (layout.width, layout.height), 0
        for time, (counted, frame) in timed:
            if (frame.width, frame.height) != size:
                size = frame.width, frame.height
                warn(
                    self.name,
                    f"the size of the frames changes to {size[0]} × {size[1]};"
                    " they are scaled to the size of the first",
                )
            index = counted + unseen
            if last and index > last.index + 1:
                # The demuxer may have dropped whole packets there, which only the time tells.
                steps = round((time - last.time) / (last.time / last.index if last.index else step))
                if steps <= MOST_MISSING:
                    index = max(index, last.index + steps)
                unseen = index - counted
                self._lose(last, index, (time - last.time) / (index - last.index))
            try:
                yield (last := Picture(index, time, layout.convert(frame, reformatter)))
            except av.FFmpegError as error:
                raise InputError(f"{self.name}: its colour format is not supported") from error
        # Whatever stopped the reading stops the writer too, in the middle of a frame.
        count = self._decoder.count + unseen
        if last and count > last.index + 1 and not self._inflow.is_stopped:
            self._lose(last, count, step)
            self.lost[-1] = replace(self.lost[-1], to_end=True)

    def _lose(self, last: Picture, stop: int, step: float) -> None:
        end = last.time + (stop - 1 - last.index) * step
        self.lost.append(Loss(last.index + 1, stop - 1, last.time + step, end))

    def _describe(self, opening: list[Picture], stream: VideoStream, step: float) -> Clip:
        first = opening[0]
        ratio = stream.sample_aspect_ratio or 1
        aspect = Fraction(ratio.numerator, ratio.denominator)
        clip = Stills(
            self.name,
            first.image.shape,
            first.image.dtype,
            np.array([0, step, math.inf]),
            lambda indices: (opening[index].image if index < 2 else None for index in indices),
            1 / aspect if self._layout.orientation.transpose else aspect,
            colour=self._layout.colour,
            calibration=Calibration(interval=step),
        )
        return with_channel(clip, self._channel)


def _stamp(frame: VideoFrame, stream: VideoStream) -> float:
    ticks = frame.dts if frame.pts is None else frame.pts
    return math.nan if ticks is None or not stream.time_base else float(ticks * stream.time_base)
