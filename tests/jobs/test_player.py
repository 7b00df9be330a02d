"""The report in a headless browser, opened from a file with no network."""

import os
import shutil
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from jobs.footage import FRAMES, SCENE, record, stack
from media.films import film

from unmingle.cli import main

sync_api = pytest.importorskip("playwright.sync_api")

pytestmark = pytest.mark.usefixtures("workplace")

QUIET = np.broadcast_to(SCENE, (45, *SCENE.shape))
NUMBERED = np.concatenate([QUIET[:20], FRAMES, QUIET, FRAMES[::-1], QUIET[:9]])
_BITS = np.unpackbits(np.arange(len(NUMBERED), dtype=np.uint8)[:, None], axis=1)
NUMBERED[:, :4] = 255 * _BITS.repeat(12, axis=1)[:, None]
"""Two passages, under eight bars that spell each frame's number."""

SHOWN = """async (video) => {
  if (video.seeking) await new Promise((done) => video.addEventListener("seeked", done));
  const canvas = Object.assign(document.createElement("canvas"), {width: 96, height: 48});
  const context = canvas.getContext("2d");
  context.drawImage(video, 0, 0, 96, 48);
  const bit = (n) => context.getImageData(12 * n + 6, 1, 1, 1).data[1] > 127;
  return [0, 1, 2, 3, 4, 5, 6, 7].reduce((number, n) => 2 * number + bit(n), 0);
}"""


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    chromium = (
        os.environ.get("CHROMIUM") or next(found, None) or pytest.skip("there is no Chromium")
    )
    # The first flag lets the test read the video's pixels, and the second stops all look-ups.
    flags = ["--allow-file-access-from-files", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """Afterwards, it must have asked for nothing but files, and its script must not have failed."""
    with browser.new_context(offline=True) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}
    assert not errors


def run(source, *options):
    options = "--method=lowrank", "--ignore=0,0,96,6", "--outputs=overlay,report", *options
    assert main(["video", source, "-o", "out", *options]) == 0


@pytest.mark.parametrize("kind", ["uneven", "time lapse", "high speed"])
def test_a_click_shows_the_very_frame(kind, page):
    if kind == "uneven":
        ticks = list(accumulate([0, *[1, 1, 3, 2] * 40]))[: len(NUMBERED)]
        run(str(film(Path("a.mkv"), NUMBERED, ticks=ticks)), "--start=0.5", "--segment=37")
        times = np.array(ticks) / 25
    else:
        rate = 0.01 if kind == "time lapse" else 5000
        run(stack("a.tif", NUMBERED), f"--rate={rate}", f"--event-gap={5 / rate}")
        times = np.arange(len(NUMBERED)) / rate
    page.goto(Path("out/report.html").absolute().as_uri())
    page.wait_for_selector(".playable")
    video, timeline = page.locator("video"), page.locator(".timeline")

    events = [event["first_frame"] for event in record("out")["activity"]]
    assert events == [20, 105]
    for row in (1, 0):
        page.locator("tr[data-time]").nth(row).click()
        assert video.evaluate(SHOWN) == events[row]

    start, width = times[record("out")["first_frame"]], timeline.bounding_box()["width"]
    for frame in (77, 9, 152):
        share = (times[frame] - start) / (times[-1] - start)
        timeline.click(position={"x": share * width, "y": 60})
        assert video.evaluate(SHOWN) == frame
        playhead = f"{round(100 * share, 2):g}%"
        sync_api.expect(page.locator(".playhead")).to_have_attribute("x1", playhead)

    page.locator("tr[data-time]").first.press("Enter")
    assert video.evaluate(SHOWN) == events[0]
    video.evaluate("(video) => { video.playbackRate = 16; return video.play() }")
    sync_api.expect(video).to_have_js_property("ended", True, timeout=120_000)


def test_a_report_that_was_moved_says_where_its_video_belongs(page):
    run("clip.tif")
    page.goto(Path(shutil.copy("out/report.html", "moved.html")).absolute().as_uri())
    sync_api.expect(page.get_by_text("overlay.mp4 plays here")).to_be_visible()
    assert page.locator("video").is_hidden()
    assert page.locator(".timeline").is_visible()
    assert not page.locator(".playable").count()
