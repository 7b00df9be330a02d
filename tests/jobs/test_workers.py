"""Real processes and a real Dask cluster, all on this machine, and their deaths."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from jobs.footage import FRAMES, masks, names, record, stack

from unmingle import errors, separate_video
from unmingle.cli import main
from unmingle.jobs.executors.processes import Processes
from unmingle.jobs.executors.workers import ClusterError, LostWorkerError, Shared
from unmingle.media import write_image

pytestmark = pytest.mark.usefixtures("workplace")

COMMAND = ["video", "clip.tif", "-o", "out", "--outputs=mask", "--segment=4"]


@pytest.fixture(scope="module")
def expected():
    return [frame.mask for frame in separate_video(FRAMES)]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def finished_segments():
    return list(Path("out").glob(".unmingle-segments-*/*"))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_leaves_no_workers_and_other_workers_finish_it(expected):
    program = [sys.executable, "-m", "unmingle", *COMMAND, "--workers=2"]
    with psutil.Popen(program, stderr=subprocess.DEVNULL) as run:
        wait_until(finished_segments)
        children = run.children(recursive=True)
        run.kill()
    assert len(children) >= 2
    wait_until(lambda: all(map(has_ended, children)))
    assert main([*COMMAND, "--workers=2"]) == 0
    assert record("out")["resumed_frames"] > 0
    assert names("out") == ["mask.tif", "run.json"]
    np.testing.assert_array_equal(masks("out"), expected)


def test_a_task_that_kills_its_workers_fails_alone():
    with Processes(2) as processes:
        deadly, slow = processes.submit(os._exit, 1), processes.submit(time.sleep, 0.3)
        assert isinstance(deadly.exception(), LostWorkerError)
        assert slow.exception() is None
        assert processes.submit(abs, -3).result() == 3


def test_a_cluster_finishes_a_run_in_which_a_worker_is_killed(client, expected):
    pids = client.run(os.getpid)

    def kill_a_busy_worker():
        wait_until(finished_segments)
        busy = wait_until(
            lambda: [worker for worker, tasks in client.processing().items() if tasks]
        )
        psutil.Process(pids[busy[0]]).kill()
        return Path("out/run.json").exists()

    with ThreadPoolExecutor() as thread:
        too_late = thread.submit(kill_a_busy_worker)
        assert main([*COMMAND, "--scheduler", client.scheduler.address]) == 0
    assert not too_late.result()
    assert names("out") == ["mask.tif", "run.json"]
    np.testing.assert_array_equal(masks("out"), expected)


def test_a_cluster_gives_the_tracks_the_overlay_and_the_clips_of_one_process(client):
    outputs = "--outputs=tracks,events,overlay,clips"
    command = "video", "clip.tif", outputs, "--segment=14", "--threads=1"
    assert main([*command, "-o", "out", "--scheduler", client.scheduler.address]) == 0
    assert main([*command, "-o", "alone"]) == 0
    for name in ("tracks.csv", "events.csv", "overlay.mp4", "clips/clips_000000.tif"):
        assert Path("out", name).read_bytes() == Path("alone", name).read_bytes()


def test_a_cluster_does_a_batch_with_a_bad_file(client, expected):
    scheduler = "--scheduler", client.scheduler.address
    inputs = "clip.tif", "missing.mp4", stack("more.tif")
    assert main(["video", *inputs, "-o", "out", "--outputs=mask", *scheduler]) == 1
    for name in ("clip", "more"):
        np.testing.assert_array_equal(masks(f"out/{name}"), expected)
        write_image(f"{name}.png", FRAMES[0])
    assert main(["image", "clip.png", "more.png", "-o", "clean", *scheduler]) == 0
    assert "clean.png" in names("clean/more")


def test_a_worker_that_cannot_see_the_input_is_one_line(client, monkeypatch, capsys):
    def seen_only_here(*paths):
        shared = of(*paths)
        Path("clip.tif").unlink(missing_ok=True)
        return shared

    of = Shared.of
    monkeypatch.setattr(Shared, "of", seen_only_here)
    assert main([*COMMAND, "--scheduler", client.scheduler.address]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "clip.tif: a worker on" in line


def test_a_worker_tells_a_missing_folder_from_a_changed_file():
    Path("out").mkdir()
    folder, file = Shared.of(Path("out")), Shared.of(Path("clip.tif"))
    Path("out").rmdir()
    stack("clip.tif", FRAMES[:9])
    with pytest.raises(ClusterError, match="cannot see"):
        folder.check()
    with pytest.raises(errors.InputError, match="has changed"):
        file.check()


@pytest.mark.needs("distributed")
def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr("unmingle.jobs.executors.cluster.CONNECT_TIMEOUT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main([*COMMAND, "--scheduler", address]) == 1
    assert (
        capsys.readouterr().err == f"unmingle: error: {address}: no Dask scheduler answers there\n"
    )


def test_a_missing_extra_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert main([*COMMAND, "--scheduler=unused"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs the cluster extra" in line
