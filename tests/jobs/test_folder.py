import errno
import shutil
from itertools import permutations
from pathlib import Path

import pytest
from jobs.footage import names

from unmingle.cli import main
from unmingle.errors import OutputError
from unmingle.jobs.folder import OutputFolder, numbered_picture
from unmingle.jobs.record import RunRecord


def fill(staging, text):
    for name in staging.destination.names:
        path = staging.path(name)
        if name.endswith("/"):
            path.mkdir()
            path /= numbered_picture(name, len(text))
        path.write_text(text)


def run(out, names, text="new", writer=(), **options):
    with OutputFolder(out, names, **options).stage() as staging:
        fill(staging, text)
        staging.publish(RunRecord(outputs=list(names), **dict(writer)))


def fail(out, error):
    with OutputFolder(out, ("a.png",), force=True).stage() as staging:
        fill(staging, "half")
        raise error


def contents(out):
    """Every file but the record, and every folder, hidden ones too."""
    paths = (path for path in out.rglob("*") if path.name != "run.json")
    return {p.relative_to(out).as_posix(): p.is_dir() or p.read_text() for p in paths}


def test_no_file_bears_a_final_name_until_all_are_written(tmp_path):
    with OutputFolder(tmp_path, ("a.png",)).stage() as staging:
        fill(staging, "new")
        assert not list(tmp_path.rglob("a.png"))
        staging.publish(RunRecord(outputs=["a.png"]))
    assert contents(tmp_path) == {"a.png": "new"}


def test_an_earlier_result_needs_force_even_if_its_outputs_differ(tmp_path):
    run(tmp_path, ("a.png",), "old")
    with pytest.raises(OutputError, match="--force"):
        run(tmp_path, ("b.png",))
    assert contents(tmp_path) == {"a.png": "old"}


def test_force_removes_all_of_the_earlier_result_and_nothing_else(tmp_path):
    run(tmp_path, ("a.png", "b.png", "mask/", "gone/"), "older")
    for name in ("notes.txt", "mask/mask_notes.png"):
        (tmp_path / name).write_text("mine")
    run(tmp_path, ("a.png", "mask/"), force=True)
    assert contents(tmp_path) == {
        "a.png": "new",
        "notes.txt": "mine",
        "mask": True,
        "mask/mask_000003.png": "new",
        "mask/mask_notes.png": "mine",
    }


@pytest.mark.parametrize("junk", [[], [7]])
def test_an_edited_record_cannot_have_files_elsewhere_deleted(tmp_path, junk):
    out, other = tmp_path / "out", tmp_path / "other.png"
    other.write_text("mine")
    out.mkdir()
    RunRecord(outputs=["../other.png", str(other), "../", *junk]).write(out / "run.json")
    run(out, ("a.png",), force=True)
    assert other.read_text() == "mine"


@pytest.mark.parametrize("source", ["out/a.png", "out/mask", "out", "link.png"])
def test_not_even_force_touches_an_input(tmp_path, source):
    out = tmp_path / "out"
    run(out, ("a.png", "mask/"), "old")
    (tmp_path / "link.png").symlink_to(out / "a.png")
    before = contents(out)
    with pytest.raises(OutputError, match="is an input"):
        run(out, ("b.png",), inputs=(tmp_path / source,), force=True)
    assert contents(out) == before


def test_an_input_file_may_lie_beside_the_outputs(tmp_path):
    (tmp_path / "clip.mp4").write_text("mine")
    run(tmp_path, ("a.png",), inputs=(tmp_path / "clip.mp4",))
    assert contents(tmp_path) == {"clip.mp4": "mine", "a.png": "new"}


def test_a_folder_under_the_name_of_a_file_is_left_alone(tmp_path):
    (tmp_path / "a.png").mkdir()
    with pytest.raises(OutputError, match="in the way"):
        run(tmp_path, ("a.png",), force=True)


def test_a_full_disk_is_named_and_leaves_the_earlier_result(tmp_path):
    run(tmp_path, ("a.png",), "old")
    with pytest.raises(OutputError, match="No space left"):
        fail(tmp_path, OSError(errno.ENOSPC, "No space left on device"))
    assert contents(tmp_path) == {"a.png": "old"}


def test_an_interrupted_run_removes_the_folders_it_made(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fail(tmp_path / "new" / "out", KeyboardInterrupt())
    assert contents(tmp_path) == {}


def test_a_second_run_into_a_folder_that_is_in_use_is_refused(tmp_path):
    with OutputFolder(tmp_path, ("a.png",)).stage() as staging:
        fill(staging, "first")
        with pytest.raises(OutputError, match="another run"):
            run(tmp_path, ("a.png",), force=True)
        staging.publish(RunRecord(outputs=["a.png"]))
    assert contents(tmp_path) == {"a.png": "first"}


@pytest.mark.parametrize("moment", ["a.png", "b.png", "run.json"])
def test_after_a_kill_between_two_moves_the_next_run_completes(moment, tmp_path, monkeypatch):
    def move(file, path):
        if path == tmp_path / "out" / moment:
            shutil.copytree(tmp_path / "out", tmp_path / "killed")
        return replace(file, path)

    replace = Path.replace
    monkeypatch.setattr(Path, "replace", move)
    run(tmp_path / "out", ("a.png", "b.png"), "old")
    run(tmp_path / "killed", ("a.png", "b.png"))
    assert contents(tmp_path / "killed") == {"a.png": "new", "b.png": "new"}


WRITERS = {name: {"command": name} for name in ("video", "audio", "image", "fit", "train")}
WRITERS["demo"] = {"command": "video", "demo": True}


@pytest.mark.parametrize(("first", "second"), list(permutations(WRITERS, 2)))
def test_force_spares_the_result_of_another_command_however_often(first, second, tmp_path):
    run(tmp_path, ("a.png", "mask/"), "old", WRITERS[first])
    kept = contents(tmp_path)
    for name in ("b.png", "c.png"):
        run(tmp_path, (name,), "new", WRITERS[second], force=True)
        assert contents(tmp_path) == kept | {name: "new"}


@pytest.mark.usefixtures("workplace")
def test_a_fitted_background_may_be_applied_in_its_own_folder():
    assert main(["fit", "clip.tif", "-o", "out"]) == 0
    video = ["video", "clip.tif", "-o", "out", "--outputs=mask", "--background=out/background.npz"]
    assert main(video) == 1
    for _ in range(2):
        assert main([*video, "--force"]) == 0
        assert names("out") == ["background.npz", "mask.tif", "plate.png", "run.json"]


@pytest.mark.usefixtures("workplace")
def test_an_input_that_force_would_delete_is_refused_before_the_work(capsys):
    run(Path("out"), ("background.mp4",), "not even a video", WRITERS["video"])
    assert main(["video", "out/background.mp4", "-o", "out", "--outputs=mask", "--force"]) == 1
    assert "is an input" in capsys.readouterr().err


def test_work_is_done_in_a_folder_with_the_usual_permissions(tmp_path):
    """On Windows, only a folder made with mode 700 shuts others out of the files that leave it."""
    (tmp_path / "usual").mkdir()
    with OutputFolder(tmp_path, ()).stage() as staging:
        assert staging.root.stat().st_mode == (tmp_path / "usual").stat().st_mode
