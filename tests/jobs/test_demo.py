import cv2

from unmingle.jobs.commands.demo import run_demo
from unmingle.jobs.commands.score import score_run
from unmingle.jobs.commands.video import VideoJob
from unmingle.jobs.job import run_job
from unmingle.synthetic import Street


def test_the_demo_separates_its_film_and_a_second_run_spares_its_result(tmp_path):
    record = run_demo(tmp_path, Street(frame_count=40, width=320))
    result = score_run(tmp_path, tmp_path / "truth.npz")
    assert result.scored_frames == 40
    assert result.score.f_measure > 0.75
    assert cv2.imread(str(tmp_path / "comparison.jpg")).shape[1] > 2 * 320

    before = set(tmp_path.iterdir())
    run_job(VideoJob(outputs=["mask"]), record.input.path, tmp_path, force=True)
    assert set(tmp_path.iterdir()) == before
    assert score_run(tmp_path, tmp_path / "truth.npz") == result
