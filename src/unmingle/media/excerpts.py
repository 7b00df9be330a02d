"""Cutting some frames out of a recording, as a file of their own with their sound."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from unmingle.errors import OutputError, TruncatedInputError
from unmingle.media.channels import all_channels
from unmingle.media.clip import Clip
from unmingle.media.container import open_video
from unmingle.media.soundtrack import Soundtrack
from unmingle.media.video.copying import StreamCopy
from unmingle.media.video.file import VideoFile
from unmingle.media.video.joining import join_videos
from unmingle.media.video.pages import STACK_SUFFIX, join_pages
from unmingle.media.video.writers import open_excerpt_writer, video_suffix

_COPIED = {
    **dict.fromkeys(("h264", "hevc", "av1", "vp9", "mpeg4", "mpeg2video", "ffv1"), ".mp4"),
    **dict.fromkeys(("mjpeg", "prores", "dnxhd", "dvvideo", "png", "qtrle"), ".mov"),
}
"""The codecs that are copied, and the format in which players expect each."""


def write_excerpt(
    clip: Clip, frames: range, sound: Soundtrack | None, stem: Path, *, damaged: bool = False
) -> Path:
    """Write `stem` with a suffix that suits the clip. The first frame has the time 0.

    A video's packets are copied where that gives these frames, unless they are known to be
    `damaged`. Otherwise the frames are encoded.
    """
    clip = all_channels(clip)
    if isinstance(clip, VideoFile) and not damaged and (copied := _copy(clip, frames, sound, stem)):
        return copied
    path = stem.with_suffix(video_suffix(clip))
    silent, times = path.with_stem(f"{path.stem}-silent"), list[float]()
    with (
        open_excerpt_writer(silent, clip, filmed=isinstance(clip, VideoFile)) as writer,
        suppress(TruncatedInputError),  # The frame before a lost one stays for longer.
    ):
        for picture in clip.read(frames):
            times.append(picture.time)
            writer.write(picture.image, picture.time - times[0])
    if path.suffix == STACK_SUFFIX:
        join_pages([silent], path)
        silent.unlink()
        return path
    if sound is None:
        return silent.replace(path)
    best, *others = sound.forms("mp4", times[0], end_of(clip, frames))
    add = partial(join_videos, [silent], path, [time - times[0] for time in times])
    try:
        add(best)
    except OutputError:
        if not others:
            raise
        add(others[0])
    silent.unlink()
    return path


def end_of(clip: Clip, frames: range) -> float:
    """When the last of these frames has been shown for as long as most are."""
    return float(clip.times[frames[-1]] + np.median(np.diff(clip.times)))


def _copy(video: VideoFile, frames: range, sound: Soundtrack | None, stem: Path) -> Path | None:
    with open_video(video.index.packets.path) as (_, stream):
        suffix = _COPIED.get(stream.codec_context.codec.canonical_name)
    if suffix is None or (copy := StreamCopy.of(video, frames)) is None:
        return None
    path, start = stem.with_suffix(suffix), float(video.times[frames.start])
    forms = sound.forms(suffix[1:], start, start + copy.duration, copy.lead) if sound else [None]
    if any(copy.write(path, form) for form in forms):
        return path
    path.unlink(missing_ok=True)
    return None
