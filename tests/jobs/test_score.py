import cv2
import numpy as np
import pytest

from unmingle import InputError
from unmingle.jobs.commands.score import RunScore, score_run
from unmingle.jobs.commands.video import VideoInput, VideoRecord
from unmingle.media import write_image
from unmingle.metrics import Score


@pytest.fixture
def out(tmp_path):
    """A run on frames 2 to 4 of 8. The mask of frame n is row n of an 8 x 6 picture."""
    (tmp_path / "mask").mkdir()
    for index in (2, 3, 4):
        write_image(tmp_path / f"mask/mask_00000{index}.png", row(index, 255))
    VideoRecord(
        command="video",
        input=VideoInput("clip.mp4", 6, 8, 1, "uint8", frame_count=8),
        first_frame=2,
        frame_count=3,
        cuts=[],
        activity=[],
        segments=1,
        resumed_frames=0,
        outputs=["mask/"],
    ).write(tmp_path / "run.json")
    return tmp_path


def row(index, values):
    picture = np.zeros((8, 6), np.uint8)
    picture[index] = values
    return picture


def test_an_archive_is_matched_by_frame_within_the_range_of_the_run(out):
    frames = [4, 0, 2]
    np.savez(out / "t.npz", frames=frames, masks=[row(n, [1, 1, 1, 0, 2, 2]) for n in frames])
    assert score_run(out, out / "t.npz") == RunScore(Score(6, 2, 0), 2, 3)


@pytest.mark.parametrize("given", ["", "groundtruth"])
def test_cdnet_counts_from_one_and_limits_the_scoring_in_time_and_space(out, given):
    sequence = out / "highway"
    (sequence / "groundtruth").mkdir(parents=True)
    for index in range(8):
        labels = row(index, [255, 0, 50, 85, 170, 255])
        labels[0, 0] = 255
        write_image(sequence / f"groundtruth/gt{index + 1:06}.png", labels)
    (sequence / "temporalROI.txt").write_text("4 5\r\n")
    cv2.imwrite(str(sequence / "ROI.bmp"), np.tile(np.uint8([255] * 5 + [0]), (8, 1)))
    assert score_run(out, sequence / given) == RunScore(Score(2, 4, 2), 2, 2)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"frames": [2], "masks": np.zeros((1, 4, 3), int)}, "are 3x4, but the run's are 6x8"),
        ({"frames": [7], "masks": [row(0, 1)]}, "none of the run's frames, 2 to 4"),
        ({"frames": [2, 8], "masks": [row(0, 1)] * 2}, "labels frame 8, .* ends at frame 7"),
        ({"frames": [2, 3], "masks": [row(0, 1)]}, "must have shapes"),
        ({"frames": [2, 2], "masks": [row(0, 1)] * 2}, "different whole numbers"),
        ({"frames": [2], "masks": [row(0, 255)]}, "only the integers 0, 1 and 2"),
        ({"frames": [2], "masks": np.array([row(0, 1)], object)}, "is not an .npz"),
        ({"masks": [row(0, 1)]}, "is not an .npz"),
    ],
)
def test_truth_that_does_not_fit_is_refused_with_the_cause(out, arrays, cause):
    np.savez(out / "t.npz", **arrays)
    with pytest.raises(InputError, match=f"t.npz: .*{cause}"):
        score_run(out, out / "t.npz")


def test_a_folder_without_a_result_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no result"):
        score_run(tmp_path, tmp_path)


def sequence_with_region(out, region):
    (out / "traffic/groundtruth").mkdir(parents=True)
    write_image(out / "traffic/groundtruth/gt000003.png", row(2, [255, 255, 255, 0, 0, 0]))
    cv2.imwrite(str(out / "traffic/ROI.bmp"), region)
    return out / "traffic"


@pytest.mark.parametrize("shape", [(8, 8), (8, 5), (9, 6), (7, 6)])
def test_a_region_that_is_too_wide_or_tall_or_short_starts_at_the_top_left(out, shape):
    region = np.full(shape, 255, np.uint8)
    region[2, 0] = 0
    assert score_run(out, sequence_with_region(out, region)).score == Score(2, 3, 0)


def test_the_region_of_another_sequence_is_refused(out):
    with pytest.raises(InputError, match=r"ROI\.bmp: is not the same size"):
        score_run(out, sequence_with_region(out, np.full((16, 12), 255, np.uint8)))
