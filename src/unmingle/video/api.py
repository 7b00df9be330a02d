"""`separate_video` and `fit_background`: check what is asked for, and set up the stages."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from numpy.typing import ArrayLike

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.media import Clip, Picture, open_clip
from unmingle.media.channels import refuse_choice
from unmingle.media.files import FilePath
from unmingle.progress import Progress, silent
from unmingle.video.background import Background
from unmingle.video.checks import check_numbers, checked_camera, fineness_of, frames_between
from unmingle.video.config import VideoConfig
from unmingle.video.footage import SAMPLES, Footage
from unmingle.video.grid import Grid
from unmingle.video.live.pipeline import NAME, LivePipeline
from unmingle.video.live.separation import LiveSeparation
from unmingle.video.methods import MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.pipeline import Separation
from unmingle.video.regions import NamedRegion, Region, Regions
from unmingle.video.shots import fit_shot
from unmingle.video.survey import survey

Source = FilePath | ArrayLike | Clip


def separate_video(
    source: Source | Iterator[ArrayLike | Picture],
    *,
    method: str = "refrpca-net",
    camera: str = "auto",
    quality: str = "normal",
    sensitivity: float = 1.0,
    min_area: float = 0,
    region: NamedRegion | Regions | None = None,
    ignore: Region | None = None,
    keep_shadows: bool = False,
    absorb_after: float | None = None,
    background: Background | FilePath | None = None,
    start: float | None = None,
    end: float | None = None,
    rate: float | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    threads: int | None = None,
    weights: FilePath | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Separation:
    """Separate footage into its background and what moves in front of it.

    Parameters
    ----------
    source : path, array of shape (T, H, W) or (T, H, W, 3), or generator of frames
        A video file, a folder of frames or a TIFF stack; or integer or floating frames.
        A Dask, Zarr or xarray stack is read lazily, and its dimensions' names give their order.
        A generator's frames are separated as they come, as by ``LiveSeparator(wait=True)``.
    method : "refrpca-net", "lowrank", "corona", "pcp", "refrpca" or "rae"
        The first three fit a low-rank background to sample frames. The default and "corona" go on
        from it with a trained, unfolded network. "lowrank" thresholds what it leaves, and is the
        fastest. "pcp", "refrpca" and "rae" run that solver on the frames themselves.
    camera : "auto", "fixed" or "moving"
        By default each shot's samples tell whether the camera is still, shakes or moves. A fixed
        camera may still shake. A moving one is followed, and its background is a panorama.
    quality : "normal" or "best"
        "best" works at up to 1920 × 1080, in place of 960 × 540. Without a network, it also aligns
        a mask's edges with the picture's.
    sensitivity : float, from 0.25 to 4
        Higher values find fainter objects, and more false ones.
    min_area : float
        Drop objects of fewer pixels.
    region : mask, box, polygon, Circle, a list of these, or a dict of them by name
        Where to look. A mask is a bool array (H, W), a box is (x, y, width, height), and a polygon
        is a list of corners (x, y). `track` reports by the names.
    ignore : mask, box, polygon, Circle, or a list of these
        Where nothing is reported.
    keep_shadows : bool
        Count shadows as foreground, and so also objects that only darken the background.
    absorb_after : float
        Seconds after which an object that rests joins the background. By default it never does.
    background : Background or path
        A saved background to use, in place of fitting one. "pcp", "refrpca" and "rae" refuse it.
    start, end : float
        Use only the frames from `start` up to `end`, in seconds from the first.
    rate : float
        Frames a second, for a folder, a stack, an array or a raw video stream.
    channel, series : int or str
        Which channel, and which position, of a source that has several: a number from 0, or a name.
    threads : int
        By default one for each core, up to 8. The result does not depend on it.
    weights : path
        A network that ``unmingle train`` wrote, in place of the one that is shipped.
    device : str
        Where a network runs, such as "cuda". Any but "cpu" needs PyTorch.
    progress : callable
        Called with the stage, "Planning" or "Separating", the steps done and their total.
        For a generator the total is 0.

    Returns
    -------
    Separation
        Iterate over it to get each `Frame`. The frames are computed as you iterate.
        That of a generator can be iterated over only once, and has no length and no `part`.

    Raises
    ------
    InputError
        If the source or a setting cannot be used. A damaged recording yields all its intact
        frames, and then raises `TruncatedInputError`, which lists the lost ones.
    """
    config = VideoConfig.of(
        method=method,
        quality=quality,
        sensitivity=sensitivity,
        min_area=min_area,
        region=region,
        ignore=ignore,
        keep_shadows=keep_shadows,
        absorb_after=absorb_after,
        background=background,
        threads=threads,
        weights=weights,
        device=device,
        camera=camera,
    )
    if isinstance(source, Iterator):
        refuse_choice(NAME, "series", series)
        pipeline = LivePipeline(config, channel=channel)
        stream = LiveSeparation(source, pipeline, rate, start, end, progress or silent)
        return cast(Separation, stream)  # A union would fail the type checks of `len` on a file.
    clip = open_clip(source, rate=rate, channel=channel, series=series)
    frames, given = frames_between(clip, start, end), config.background
    if given and not config.method.fits_background:
        raise InputError(f"the method {method} finds its own background, and cannot be given one")
    grid, fineness = config.grid_for(clip.name, clip), config.method.fineness * config.fineness
    return Separation(
        Footage(clip, frames, grid, given is not None, fineness),
        config.method,
        config.masks_for(clip.name, clip),
        regions=config.regions,
        background=given,
        camera=config.camera,
        absorb_after=absorb_after,
        threads=config.threads,
        progress=progress or silent,
    )


def fit_background(
    source: Source,
    *,
    start: float | None = None,
    end: float | None = None,
    camera: str = "auto",
    quality: str = "normal",
    sensitivity: float = 1.0,
    rate: float | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Background:
    """Fit one background to a recording, to save it or to apply it to other recordings.

    The scene need not be empty. Only sample frames are read, so damage is not reported.

    Parameters
    ----------
    source, start, end, camera, quality, sensitivity, rate, channel, series, threads, progress
        As for `separate_video`.

    Returns
    -------
    Background

    Raises
    ------
    InputError
        If the source or a setting cannot be used, or if between `start` and `end` there is a cut,
        or the camera moves further than one panorama holds.
    """
    check_numbers(sensitivity, 0, threads)
    fineness, kind, report = fineness_of(quality), checked_camera(camera), progress or silent
    clip = open_clip(source, rate=rate, channel=channel, series=series)
    frames = frames_between(clip, start, end)
    footage = Footage(clip, frames, Grid.working(clip.shape, fineness), fineness=fineness)
    samples = footage.take_samples(frames, lambda done: report("Planning", done, SAMPLES))
    span, *later = survey(footage, frames, samples, kind)
    if later:
        raise InputError(
            f"{clip.name}: the view changes at {clip.times[later[0].frames.start]:.2f} s;"
            " choose one view with start and end"
        )
    samples = footage.take_canvas_samples(span.canvas) if span.canvas else samples
    with ThreadPoolExecutor(threads or default_threads()) as pool:
        shot = fit_shot(footage, span, samples, LowRank(MethodOptions(sensitivity)), pool)
    for finding in shot.findings:
        finding.warn()
    return shot.scene
