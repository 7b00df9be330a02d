"""What ``overlay.mp4`` adds to a video run."""

import tempfile
from argparse import Namespace
from pathlib import Path

from harness import Benchmark, Row

from unmingle.jobs.commands.video import VideoJob
from unmingle.jobs.job import run_job
from unmingle.media import open_clip

CLIPS = (
    "labelled/cdnet_highway",
    "unscored/tracktor_mouse",
    "tracks/pets09_S2L1",
    "unscored/tracktor_spider_1080p",
)


def cost(options: Namespace) -> list[Row]:
    """The default outputs on one thread, where each stage's time is its own."""
    rows = []
    for name in options.clips:
        path = options.data / "video" / name / "input.mp4"
        times = open_clip(path).times[: options.frames + 1].tolist()
        with tempfile.TemporaryDirectory() as out:
            run_job(VideoJob(end=times[20], threads=1), path, Path(out, "to load the kernels"))
            record = run_job(VideoJob(end=times[-1], threads=1), path, Path(out))
            size = Path(out, "overlay.mp4").stat().st_size
        frames, overlay = len(times) - 1, record.timings["overlay"]
        rows.append(
            {
                "Clip": path.parent.name,
                "Size": f"{record.input.width} × {record.input.height}",
                "ms a frame": 1000 * overlay / frames,
                "Of which the second pass": 1000 * record.timings["revising"] / frames,
                "Added to the run": f"{overlay / (record.timings['total'] - overlay):.0%}",
                "kB a frame": size / 1000 / frames,
            }
        )
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"cost": cost})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds the folder video")
    option("--clips", nargs="+", default=CLIPS, help="folders under DATA/video")
    option("--frames", type=int, default=300, help="to take from the start of each")
    benchmark.run()
