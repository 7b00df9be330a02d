"""The files in a folder that are worth opening: by suffix, in natural order, without litter."""

from collections.abc import Collection
from pathlib import Path

from natsort import natsorted, ns

from unmingle.media.files import refusal


def _suffixes(*groups: str) -> frozenset[str]:
    return frozenset(f".{suffix}" for group in groups for suffix in group.split())


IMAGES = _suffixes("png jpg jpeg jpe jfif jp2 bmp gif webp avif", "tif tiff pbm pgm ppm pnm")
VIDEOS = _suffixes(
    "mp4 m4v mov 3gp mkv webm avi wmv asf flv ogv mxf",
    "ts mts m2ts mpg mpeg vob dv h264 264 h265 hevc mjpeg mjpg y4m",
)
SOUNDS = _suffixes(
    "wav wave w64 rf64 bwf aif aiff aifc au caf flac wv ape",
    "mp3 mp2 m4a m4b aac ac3 ogg oga opus mka wma amr",
)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Those with these suffixes, in any letter case. Hidden files and subfolders are skipped."""
    try:
        paths = [
            path
            for path in folder.iterdir()
            if path.suffix.lower() in suffixes and path.name[0] != "." and not path.is_dir()
        ]
    except OSError as error:
        raise refusal(folder, error) from error
    # Sorting twice settles ties, such as 01 and 1, the same way on every file system.
    return natsorted(sorted(paths), key=lambda path: path.stem, alg=ns.IGNORECASE)
