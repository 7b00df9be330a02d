"""The files in a folder that are worth opening: by suffix, in natural order, without litter."""

from collections.abc import Collection
from pathlib import Path

from natsort import natsorted, ns

from unmingle.media.files import refusal


def _suffixes(*groups: str) -> frozenset[str]:
    return frozenset(f".{suffix}" for group in groups for suffix in group.split())


IMAGES = _suffixes("png jpg jpeg jpe jfif jp2 bmp gif webp avif", "tif tiff pbm pgm ppm pnm")
# FFmpeg's own table of suffixes would not do. It lacks many that cameras use, and has subtitles,
# headerless samples and such general ones as .dat, .nc and .txt.
BARE_VIDEOS = _suffixes(
    "h261 h263 h264 264 x264 h26l avc h265 265 x265 hevc h266 266 vvc",
    "m1v m2v mpv vc1 ivf obu av1 apv drc vc2 dnxhd dnxhr mjpeg mjpg mjp y4m cine ser",
)
"""Streams with no container that could hold sound."""
VIDEOS = BARE_VIDEOS | _suffixes(
    "mp4 m4v mov qt 3gp 3gpp 3g2 3gp2 f4v ismv mj2 lrv insv mkv mk3d webm nut ogv ogm",
    "avi divx xvid amv wmv asf wtv dvr-ms flv nsv rm rmvb mxf gxf dv dif",
    "ts mts m2t m2ts tp trp tod mpg mpeg mpe m2p mod vob vro evo",
    "dav dhav ifv mxg",  # Of surveillance recorders.
)
SOUNDS = _suffixes(
    "wav wave w64 rf64 bwf aif aiff aifc au snd caf voc sph nist ircam sox",
    "flac wv ape tta tak shn mlp thd",
    "mp3 mp2 mp1 mpa m2a mpga m4a m4b m4r f4a aac adts ac3 eac3 ec3 dts dtshd mpc",
    "ogg oga opus spx mka weba wma ra oma aa3 amr awb 3ga gsm dss qcp",
)
TABLES = _suffixes("csv tsv tab xlsx parquet pq")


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
