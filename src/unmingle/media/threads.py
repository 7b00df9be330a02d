"""Whether codecs and OpenCV may start threads of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

import cv2

_serial = Event()


def codec_threads() -> int:
    """The number of threads for a codec that is being opened. With 0, FFmpeg decides."""
    return 1 if _serial.is_set() else 0


@contextmanager
def serial_media() -> Iterator[None]:
    """Keep decoding, encoding and OpenCV on the calling thread, throughout the process."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    _serial.set()
    try:
        yield
    finally:
        _serial.clear()
        cv2.setNumThreads(usual)
