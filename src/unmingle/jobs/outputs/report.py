"""``report.html`` of a video run: the plate, the events, the tracks, and a few busy moments."""

from pathlib import Path

from unmingle.jobs.outputs.base import JoinedRun, Output
from unmingle.jobs.outputs.overlay import OVERLAY_FILE
from unmingle.jobs.report.chart import TimeChart
from unmingle.jobs.report.colours import track_colour
from unmingle.jobs.report.display import Display
from unmingle.jobs.report.highlights import Moment
from unmingle.jobs.report.page import Levels, jpeg_url, png_url, write_page
from unmingle.jobs.report.paths import draw_tracks
from unmingle.jobs.report.player import Player
from unmingle.media import Clip
from unmingle.media.video.preview import preview_size

MOST_ROWS = 50
"""Of the lists of cuts and of activity."""


class Report(Output):
    def file_name(self, clip: Clip) -> str:
        return "report.html"

    def derive(self, path: Path, run: JoinedRun) -> None:
        highlights = run.highlights
        plate, moments, activity = highlights.plate, highlights.moments(), highlights.activity
        assert plate is not None
        display = run.display or Display(Levels.spanning([plate, *(x.image for x in moments)]))
        plate = display.show(plate)
        chart = TimeChart(highlights.times, activity)
        write_page(
            path,
            run.record,
            plate=jpeg_url(plate),
            panorama=highlights.placement is not None,
            levels=display.levels,
            moments=[(moment, _panels(moment, display)) for moment in moments],
            chart=chart,
            periods=[(event.start, event.end) for event in run.linked.events],
            player=_player(run, chart, moments) if "overlay" in run.paths else None,
            linked=run.linked,
            maps=draw_tracks(run.linked, plate, highlights) if run.linked.track_count else None,
            track_colour=track_colour,
            most_rows=MOST_ROWS,
            active=highlights.active,
        )


def _player(run: JoinedRun, chart: TimeChart, moments: list[Moment]) -> Player:
    """It has to reach each frame that the page lists."""
    frames = [moment.index for moment in moments] + run.highlights.cuts[:MOST_ROWS]
    frames += [event.first_frame for event in run.linked.events[:MOST_ROWS]]
    frames += [track.first_frame for track in run.linked.longest]
    size = preview_size(run.linked.shape, run.highlights.pixel_aspect)
    return Player.of(
        OVERLAY_FILE, size, chart, run.highlights.played, run.highlights.places(frames)
    )


def _panels(moment: Moment, display: Display) -> dict[str, str]:
    image = display.show(moment.image)
    foreground = image.copy()
    foreground[~moment.mask] = 0
    return {
        "Input": jpeg_url(image),
        "Background": jpeg_url(display.show(moment.background)),
        "Foreground": jpeg_url(foreground),
        "Mask": png_url(moment.mask),
    }


REPORT = Report()
