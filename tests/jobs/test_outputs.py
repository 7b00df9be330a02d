"""An output is one class and one line in the table."""

from pathlib import Path

import pytest
from jobs.footage import COUNT

from unmingle.jobs import outputs
from unmingle.jobs.commands.video import VideoJob
from unmingle.jobs.job import run_job
from unmingle.jobs.outputs import base


class Tally(base.Output):
    def file_name(self, clip):
        return "tally.txt"

    def derive(self, path, run):
        rows = run.paths["objects"].read_text().splitlines()[1:]
        path.write_text(f"{len(rows)} {len(run.highlights)} {len(run.open_clip().times)}")


@pytest.mark.usefixtures("workplace")
def test_a_new_output_is_derived_from_the_joined_segments_and_the_input(monkeypatch):
    monkeypatch.setattr(base, "TALLY", Tally(), raising=False)
    monkeypatch.setitem(outputs.OUTPUTS, "tally", outputs.Entry("base:TALLY"))
    record = run_job(VideoJob(["tally", "objects"], segment=13), "clip.tif", Path("out"))
    assert (record.outputs, record.segments) == (["objects.csv", "tally.txt"], 4)
    assert Path("out/tally.txt").read_text() == f"{COUNT} {COUNT} {COUNT}"
