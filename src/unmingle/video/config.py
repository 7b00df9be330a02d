"""The options that a recording and a stream share, checked and opened."""

from dataclasses import dataclass, replace
from typing import Self

from unmingle.cpu import default_threads
from unmingle.media import Clip
from unmingle.media.files import FilePath
from unmingle.video.background import Background
from unmingle.video.checks import check_numbers, checked_camera, fineness_of
from unmingle.video.grid import Grid
from unmingle.video.masks.segmenter import MaskConfig
from unmingle.video.methods import Method, MethodOptions, open_method
from unmingle.video.regions import NamedRegion, Region, Regions, pixels_to_ignore
from unmingle.video.survey import Camera


@dataclass(frozen=True)
class VideoConfig:
    method_name: str
    method: Method
    quality: str
    fineness: int
    masks: MaskConfig
    """Without the pixels to ignore, which `masks_for` adds."""
    regions: Regions
    ignore: Region | None
    background: Background | None
    absorb_after: float | None
    threads: int
    camera: Camera

    @classmethod
    def of(
        cls,
        *,
        method: str,
        quality: str,
        sensitivity: float,
        min_area: float,
        region: NamedRegion | Regions | None,
        ignore: Region | None,
        keep_shadows: bool,
        absorb_after: float | None,
        background: Background | FilePath | None,
        threads: int | None,
        weights: FilePath | None,
        device: str,
        camera: str = "fixed",
    ) -> Self:
        """From the options of `separate_video`. Raises `InputError`."""
        check_numbers(sensitivity, min_area, threads, absorb_after)
        fineness, regions = fineness_of(quality), Regions.of(region)
        if not (background is None or isinstance(background, Background)):
            background = Background.load(background)
        return cls(
            method,
            open_method(method, MethodOptions(sensitivity, weights, device)),
            quality,
            fineness,
            MaskConfig(sensitivity, min_area, None, keep_shadows, snap_edges=quality == "best"),
            regions,
            ignore,
            background,
            absorb_after,
            threads or default_threads(),
            checked_camera(camera),
        )

    def grid_for(self, name: str, clip: Clip) -> Grid:
        """The working grid. A given background has its own, and must suit the clip."""
        if self.background is None:
            return Grid.working(clip.shape, self.method.fineness * self.fineness)
        self.background.check_suits(name, clip.shape, clip.dtype)
        return self.background.grids.frame

    def masks_for(self, name: str, clip: Clip) -> MaskConfig:
        ignored = pixels_to_ignore(name, clip.shape, self.ignore, self.regions)
        return replace(self.masks, ignore=ignored)
