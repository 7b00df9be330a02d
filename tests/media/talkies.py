"""Small films with sound, of which any part can be told from any other."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from scipy.signal import correlate

RATE = 16_000


def chirp(times):
    return 0.5 * np.sin(2 * np.pi * (200 * times + 150 * times**2))


def add_sound(
    film: Path, path: Path, codec="aac", rate=RATE, start=0, delay=0, skip=0, gap=(0, 0)
) -> Path:
    """Copy a film, with a chirp whose time 0 is the film's, and that is heard from `delay` on.

    The file's clock then reads `start` seconds. The film's first `skip` packets are left out, and
    so are those of the sound within the `gap`.
    """
    with av.open(film) as old, av.open(path, "w") as new:
        video = new.add_stream_from_template(old.streams.video[0], opaque=True)
        sound = new.add_stream(codec, rate, layout="mono")
        packets = [packet for packet in old.demux() if packet.size][skip:]
        end = max(packet.pts * packet.time_base for packet in packets) + Fraction(1, 25)
        for packet in packets:
            shift = round(start / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, video
        samples = chirp(np.arange(round(delay * rate), round(end * rate)) / rate)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.rate, frame.time_base = rate, Fraction(1, rate)
        frame.pts = round((start + delay) * rate)
        coded = [*sound.encode(frame), *sound.encode()]
        packets += [x for x in coded if not gap[0] < x.pts * x.time_base - start < gap[1]]
        new.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def heard(path: Path) -> tuple[float, float]:
    """The chirp's time when the first frame is shown, and when the sound ends. By PyAV alone."""
    with av.open(path) as file:
        shown = next(file.decode(video=0)).time
    with av.open(path) as file:
        frames, convert = list(file.decode(audio=0)), av.AudioResampler("flt", "mono", RATE)
    parts = [part for frame in [*frames, None] for part in convert.resample(frame)]
    samples = np.concatenate([part.to_ndarray()[0] for part in parts])
    start = (
        correlate(chirp(np.arange(-RATE, 20 * RATE) / RATE), samples, "valid").argmax() / RATE - 1
    )
    return start + shown - frames[0].time, start + len(samples) / RATE
