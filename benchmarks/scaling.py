"""Long runs: workers, resuming, failures and awkward files. It needs Linux and Dask."""

import json
import math
import random
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import av
import numpy as np
import soundfile
import tifffile
from distributed import LocalCluster
from harness import Benchmark, Row, run_python
from variants import judge, read_masks, unmingle

from unmingle.jobs.executors import open_workers
from unmingle.jobs.executors.workers import Shared
from unmingle.media import write_image
from unmingle.video.plan import CHUNK

HIGHWAY = "video/labelled/cdnet_highway/input.mp4"
SHORT = "video/labelled/sbi_IBMtest2/input.mp4"
MOUSE = "video/unscored/tracktor_mouse/input.mp4"

COMMAND = "import sys, unmingle.cli; sys.exit(unmingle.cli.main())"
FULL = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2**15, 2**15)); {COMMAND}"
# Permissions do not bind root. A first run loads the libraries, which nobody may be unable to read.
UNPRIVILEGED = f"""
import contextlib, io, os, sys, unmingle.cli
with contextlib.redirect_stderr(io.StringIO()):
    unmingle.cli.main([*sys.argv[1:], "-o", sys.argv[2] + "-0"])
os.geteuid() or os.setuid(65534)
{COMMAND}
"""


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def local_cluster() -> LocalCluster:
    addresses = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **addresses)


def start(*arguments: object, program: str = COMMAND) -> subprocess.Popen:
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def cpu_seconds() -> float:
    """Of all the child processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def record(out: Path) -> dict:
    return json.loads((out / "run.json").read_bytes())


def segments_in(out: Path) -> list[Path]:
    return list(out.glob(".unmingle-segments-*/*/segment.json"))


def results_in(out: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in out.glob("[!.]*")}


def same_masks(one: Path, other: Path) -> bool:
    return all(map(np.array_equal, read_masks(one), read_masks(other)))


def identical(options: Namespace) -> list[Row]:
    """The masks of cdnet_highway and their times, against those of a plain run."""
    plain = "video", options.data / HIGHWAY, "--outputs=mask"
    segmented = *plain, "--segment=250"
    with scratch() as folder:
        unmingle(*plain, "-o", folder / "Plain")
        kill((*segmented, "-o", folder / "Resumed"), folder / "Resumed", 3, 0.1)
        unmingle(*segmented, "-o", folder / "Resumed")
        unmingle(*segmented, "-o", folder / "Two workers", "--workers=2")
        with local_cluster() as cluster:
            unmingle(*segmented, "-o", folder / "Dask", "--scheduler", cluster.scheduler_address)
        return [
            {"Run": name}
            | {key: record(folder / name)[key] for key in ("segments", "resumed_frames")}
            | {"Identical": same_masks(folder / name, folder / "Plain")}
            for name in ("Resumed", "Two workers", "Dask")
        ]


def workers(options: Namespace) -> list[Row]:
    """All of tracktor_mouse with `--threads 1`, from the start of the command to its exit."""
    rows = []
    with scratch() as folder:
        unmingle("video", options.data / SHORT, "-o", folder / "compiling")
        for count in (1, 2):
            before, out = cpu_seconds(), folder / str(count)
            seconds, _ = run_python(
                *("-m", "unmingle", "video", options.data / MOUSE, "-o", out),
                *("--outputs", options.outputs, "--threads=1", "--workers", count),
            )
            rows.append({"Workers": count, "Seconds": seconds, "CPU s": cpu_seconds() - before})
            rows[-1]["Speed-up"] = rows[0]["Seconds"] / seconds
            rows[-1]["Same masks"] = same_masks(out, folder / "1")
    return rows


def nothing(worker: object) -> None:
    """A task that costs only its handing out."""


def hundred(options: Namespace) -> list[Row]:
    """Costs on one core for tracktor_mouse with the usual outputs, and 100 workers from those."""
    source, tasks = options.data / MOUSE, 200
    with scratch() as out:
        unmingle("video", options.data / SHORT, "-o", out)
        unmingle("video", source, "-o", out, "--force", "--threads=1", "--end=20", "--segment=300")
        run, written = record(out), sum(map(len, results_in(out).values()))
    with local_cluster() as cluster, open_workers(1, cluster.scheduler_address) as dask:
        list(dask.each(enumerate([nothing] * 4), Shared.of()))
        began = time.process_time()  # The scheduler runs in this process too.
        list(dask.each(enumerate([nothing] * tasks), Shared.of()))
        handing = (time.process_time() - began) / tasks
    starting, _ = run_python("-c", "import unmingle.jobs.commands.video")
    seconds, count, length = run["timings"], run["frame_count"], run["input"]["frame_count"]
    planning, opening = seconds["planning"], seconds["opening"] / length
    joining = seconds["joining"] / count
    frame = (seconds["separating"] + seconds["waiting_for_outputs"]) / count
    segment = planning + CHUNK * frame
    figures = {
        "Starting a process, s": starting,
        "Planning a background, s": planning,
        "Indexing, ms a frame": 1000 * opening,
        "Separating and writing, ms a frame": 1000 * frame,
        "Joining, ms a frame": 1000 * joining,
        "Client and scheduler, CPU ms a task": 1000 * handing,
        "Estimate: share of a core that 100 workers keep them busy": 100 * 2 * handing / segment,
        "Estimate: MB/s that 100 workers write, twice over": 2e-4
        * written
        / count
        * CHUNK
        / segment,
    }
    for frames in (length, 25 * length, 250 * length):
        segments = math.ceil(frames / CHUNK)
        serial = starting + frames * (opening + joining)
        alone = serial + segments * planning + frames * frame
        together = serial + frames * opening + math.ceil(segments / 100) * segment
        figures[f"Estimate: speed-up on one video of {frames:,} frames"] = alone / together
    return [{"Figure": name, "Value": value} for name, value in figures.items()]


def kills(options: Namespace) -> list[Row]:
    """SIGKILL a random time after a random one of six segments, then the same command again."""
    chance, trials = random.Random(0), []
    command = "video", options.data / SHORT, "--segment=15"
    with scratch() as folder:
        old, new, out = (folder / name for name in ("old", "new", "out"))
        unmingle(*command, "-o", old, "--sensitivity=2")
        unmingle(*command, "-o", new)
        pace = record(new)["timings"]["total"] / 6
        while len(trials) < options.kills:
            forced, parallel = len(trials) % 2, len(trials) % 5 == 0
            again = *command, "-o", out, *["--force"] * forced, *["--workers=2"] * parallel
            shutil.rmtree(out, ignore_errors=True)
            earlier = results_in(shutil.copytree(old, out)) if forced else {}
            kill(again, out, chance.randint(0, 6), chance.uniform(0, pace))
            left, kept = results_in(out), 15 * len(segments_in(out))
            if "run.json" in left and left != earlier:
                continue  # It had finished.
            code, _ = unmingle(*again)
            trials.append(
                {"Kills": 1, "Over an earlier result": forced, "With two workers": parallel}
                | {"With finished segments": kept > 0, "Results untouched": left == earlier}
                | {"Segments all taken up": record(out)["resumed_frames"] == kept}
                | {"Completed, same masks": code == 0 and same_masks(out, new)}
            )
    return [{key: sum(trial[key] for trial in trials) for key in trials[0]}]


def kill(command: tuple, out: Path, segments: int, seconds: float) -> None:
    """Kill a run some time after it has finished so many segments. Its workers must go too."""
    with start(*command) as run:
        while run.poll() is None and (
            len(segments_in(out)) < segments or not any(out.glob(".unmingle-*"))
        ):
            time.sleep(0.005)
        time.sleep(seconds)
        run.kill()
        run.communicate(timeout=60)  # They hold the other end of its pipe.


def disks(options: Namespace) -> list[Row]:
    """A forced run over an earlier result, on a disk that fills and in a read-only folder."""
    troubles = ("Full", 0o755, FULL), ("Read-only", 0o555, UNPRIVILEGED)
    rng, rows = np.random.default_rng(0), []
    with scratch() as folder:
        folder.chmod(0o755)
        shutil.copyfile(options.data / SHORT, folder / "video")
        soundfile.write(folder / "audio", rng.uniform(-0.5, 0.5, 32_000), 16_000, format="WAV")
        write_image(folder / "image", rng.integers(100, 120, (256, 256, 3), np.uint8))
        for kind in ("video", "audio", "image"):
            out = folder / f"{kind}-out"
            command = kind, folder / kind, "-o", out, "--force"
            unmingle(*command)
            for trouble, mode, program in troubles:
                earlier = results_in(out)
                out.chmod(mode)
                with start(*command, program=program) as run:
                    said = run.communicate()[1].replace(f"{folder}/", "").splitlines()
                out.chmod(0o755)
                rows.append(
                    {"Command": kind, "Disk": trouble, "Exit": run.returncode, "Lines": len(said)}
                    | {"Earlier result intact": results_in(out) == earlier}
                    | {"Next run's exit": unmingle(*command)[0], "Message": said[-1]}
                )
    return rows


def oversized(folder: Path) -> Iterator[tuple[str, Path]]:
    """Small files whose headers claim too much, each with its command."""
    side = 60_000
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    write_image(png := folder / "huge.png", np.zeros((8, 8, 3), np.uint8))
    data = png.read_bytes()
    png.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    tifffile.imwrite(tif := folder / "huge.tif", np.zeros((2, 8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(tif, mode="r+b") as stack:
        for tag in ("ImageWidth", "ImageLength"):
            stack.pages.first.tags[tag].overwrite(side)
    (y4m := folder / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1\nFRAME\n" + bytes(99))
    yield from (("video", y4m), ("video", tif), ("image", png), ("image", tif))
    for name, channels, rate in (("channels.wav", 1000, 48_000), ("rate.wav", 1, 10**9)):
        form = struct.pack("<IHHIIHH", 16, 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
        claim = struct.pack("<I", 2**32 - 2**16)
        (wav := folder / name).write_bytes(
            b"RIFF" + claim + b"WAVEfmt " + form + b"data" + claim + bytes(8000)
        )
        yield "audio", wav


def headers(options: Namespace) -> list[Row]:
    """Headers past the limits, each in a new process, imports included."""
    program = "import io, sys, unmingle.cli as c; sys.stderr = io.StringIO(); assert c.main() == 1"
    rows = []
    with scratch() as folder:
        for kind, path in oversized(folder):
            command, before = (kind, path, "-o", folder / "out"), cpu_seconds()
            seconds, megabytes = run_python("-c", program, *command)
            (message,) = unmingle(*command)[1]
            rows.append(
                {"Command": kind, "Seconds": seconds, "CPU s": cpu_seconds() - before}
                | {"Peak MB": megabytes, "Message": message.partition(f"{folder}/")[2]}
            )
    return rows


def keyframe(options: Namespace) -> list[Row]:
    """cdnet_highway at 160 × 120, looped, with a single keyframe: the command, to its masks."""
    with av.open(options.data / HIGHWAY) as source:
        frames = [frame.reformat(160, 120) for frame in source.decode(video=0)]
    rows = []
    with scratch() as folder:
        unmingle("video", options.data / SHORT, "-o", folder / "compiling")
        for count in (5_000, 50_000):
            with av.open(path := folder / f"{count}.mp4", "w") as file:
                settings = {"preset": "veryfast", "x264-params": "keyint=infinite:scenecut=0"}
                stream = file.add_stream("libx264", 25, settings, width=160, height=120)
                for index, frame in zip(range(count), cycle(frames)):
                    frame.pts, frame.time_base, frame.pict_type = index, Fraction(1, 25), 0
                    file.mux(stream.encode(frame))
                file.mux(stream.encode())
            command = "video", path, "-o", folder / str(count), "--outputs=mask"
            seconds, megabytes = run_python("-m", "unmingle", *command)
            rows.append({"Frames": count, "Seconds": seconds, "Peak MB": megabytes})
            rows[-1]["Times the first"] = seconds / rows[0]["Seconds"]
    return rows


def variants(options: Namespace) -> list[Row]:
    """Awkward files against their truth."""
    if options.variants is None:
        return [{"File": "none: name their folder with --variants"}]
    folder = options.variants.resolve()
    rows = [judge(folder, entry) for entry in json.loads((folder / "manifest.json").read_bytes())]
    return [*rows, {"File": "All", "Right": f"{sum(row['Right'] for row in rows)} of {len(rows)}"}]


if __name__ == "__main__":
    parts = identical, workers, hundred, kills, disks, headers, keyframe, variants
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/labelled and video/unscored")
    option("--variants", type=Path, help="a folder of awkward files with their manifest.json")
    option("--outputs", default="mask,objects,plate,report", help="for the part workers")
    option("--kills", type=int, default=20, help="for the part kills")
    benchmark.run()
