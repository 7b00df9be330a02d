"""Small video files whose every frame shows its own number."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from unmingle.errors import TruncatedInputError
from unmingle.media import Clip

HEIGHT, WIDTH, COUNT = 48, 64, 60
B_FRAMES = "keyint=12:bframes=3:b-adapt=0:scenecut=0"


def numbered(count=COUNT, height=HEIGHT, width=WIDTH):
    """Noisy colour frames, topped by the frame number in eight black or white bars."""
    rng = np.random.default_rng(0)
    frames = rng.integers(90, 160, (count, height, width, 3), dtype=np.uint8)
    bits = np.unpackbits(np.arange(count, dtype=np.uint8)[:, None], axis=1)
    frames[:, :16] = 255 * bits[:, None, np.arange(width) * 8 // width, None]
    return frames


def numbers(images: Iterable[np.ndarray]) -> list[int]:
    """Read the bars back."""
    found = []
    for image in images:
        bars = np.atleast_3d(image)[6, (2 * np.arange(8) + 1) * image.shape[1] // 16, 0]
        found.append(int(np.packbits(bars > np.iinfo(image.dtype).max / 2)[0]))
    return found


def film(
    path: Path,
    frames=None,
    *,
    codec="libx264",
    pixels="yuv420p",
    x264=B_FRAMES,
    ticks=None,
    muxer=None,
    muxer_options=None,
    convert=None,
    prepare=None,
    **options,
) -> Path:
    """Encode frames. A tick is 1/25 s, and `prepare` may adjust the stream first."""
    frames = numbered() if frames is None else frames
    if codec == "libx264":
        options["x264-params"] = f"{x264}:threads=1:cpu-independent=1"  # The same bytes each time.
    with path.open("wb") as file, av.open(file, "w", muxer, container_options=muxer_options) as out:
        height, width = frames[0].shape[:2]
        stream = out.add_stream(codec, 25, options, width=width, height=height, pix_fmt=pixels)
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.ndim == 3 else "gray")
            frame = frame.reformat(format=pixels, **convert or {})
            frame.pts = index if ticks is None else ticks[index]
            frame.time_base = Fraction(1, 25)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return path


def everything(clip: Clip) -> np.ndarray:
    """All of a clip's images."""
    return np.stack([picture.image for picture in clip.read(range(len(clip.times)))])


def cut(path: Path, share=0.6) -> Path:
    """Keep only the start of a file."""
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    return path


def until_damage(clip: Clip) -> tuple[list[np.ndarray], str]:
    """The images before the damage, and what the error says."""
    images = []
    with pytest.raises(TruncatedInputError) as error:
        images.extend(picture.image for picture in clip.read(range(len(clip.times))))
    return images, str(error.value)


def plain_decode(path: Path) -> list[np.ndarray]:
    """What PyAV gives when it is simply asked for every frame."""
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def remux(source: Path, path: Path, change) -> Path:
    """Copy a video. `change` turns its list of (bytes, pts, dts, key) into another."""
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        scale = (
            old.streams.video[0].time_base.numerator / old.streams.video[0].time_base.denominator
        )
        packets = [packet for packet in old.demux() if packet.size]
        rows = [
            (bytes(packet), round((packet.pts or 0) * scale * 25), number, packet.is_keyframe)
            for number, packet in enumerate(packets)
        ]
        for data, pts, dts, key in change(rows):
            packet = av.Packet(len(data))
            packet.update(data)
            packet.pts, packet.dts, packet.is_keyframe = round(4 * pts), round(4 * dts), key
            packet.stream, packet.time_base, packet.duration = stream, Fraction(1, 100), 4
            new.mux(packet)
    return path


def salvage(clip: Clip, frames=None) -> tuple[dict[int, np.ndarray], TruncatedInputError | None]:
    """The sound images by their numbers, and the error that names the others."""
    images = {}
    try:
        for picture in clip.read(range(len(clip.times)) if frames is None else frames):
            images[picture.index] = picture.image
    except TruncatedInputError as error:
        return images, error
    return images, None
