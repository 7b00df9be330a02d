"""What the temporal reference and the L step add to the network for footage.

`make ablations` trains the networks. Each is run on the same windows, with the same planning.
"""

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import Benchmark, Row

import unmingle
from unmingle.jobs.truth import open_truth
from unmingle.media.clip import spread
from unmingle.metrics import BACKGROUND, FOREGROUND, Score, score_masks
from unmingle.training.scenes import Library, Scene
from unmingle.video.background.background import to_image
from unmingle.video.methods import MethodOptions, open_method

WINDOWS, REACH = 10, 2  # Frames that are scored in each clip, and their neighbours on either side.
WEATHER, SCENES, LENGTH = ("rain", "snow", "fog"), 8, 60

Labelled = tuple[object, list[int], Callable[[int], np.ndarray]]
"""A source, the numbers of its labelled frames, and the labels of one."""


def real_clips(folder: Path) -> Iterator[Labelled]:
    for sequence in sorted(folder.iterdir()):
        truth = open_truth(sequence / "truth.npz")
        yield sequence / "input.mp4", sorted(truth.frames), truth.labels


def weather_clips() -> Iterator[Labelled]:
    for number, genre in enumerate(WEATHER * SCENES):
        scene = Scene(np.random.default_rng([2, 2, number]), (192, 256), LENGTH, Library(), genre)
        frames, labels = scene.film(range(LENGTH))
        yield frames, list(range(LENGTH)), np.uint8(labels == FOREGROUND).__getitem__


def measure(clip: Labelled, methods: list) -> np.ndarray:
    """For each method: F, and the mean size of `residual` on true background, in levels."""
    source, labelled, labels = clip
    separation = unmingle.separate_video(source, method="lowrank")
    scores, errors = [Score()] * len(methods), np.zeros(len(methods))
    chosen = [labelled[place] for place in spread(range(len(labelled)), WINDOWS)]
    with ThreadPoolExecutor() as pool:
        for index in chosen:
            around = separation.frames[max(index - REACH, 0) : index + REACH + 1]
            pictures, place = list(separation.read(around)), around.index(index)
            share = max(separation.shares(pictures, pool), key=lambda share: share.weights[place])
            split, truth, image = (
                separation.split(pictures, share),
                labels(index),
                pictures[place].image,
            )
            t, planned = place - split.offset, share.shot.model
            for n, method in enumerate(methods):
                found = method(split.window, planned)
                scores[n] += score_masks(separation.segmenter(split.window, found, t), truth)
                last = planned.render(
                    found.coefficients[t], split.window.transforms[t], found.local[t]
                )
                sizes = np.abs(to_image([last], [1], image.shape, np.dtype(float)) - image)
                sizes = sizes[truth == BACKGROUND] / planned.model.levels.step
                errors[n] += sizes.sum() / max(sizes.size, 1)
    return np.array([[score.f_measure for score in scores], errors / len(chosen)])


def parts(options: Namespace) -> list[Row]:
    """The mean over the seeds, and half of their range."""
    paths = sorted(options.runs.glob("*/weights.safetensors"))
    methods = [open_method("refrpca-net", MethodOptions(weights=path)) for path in paths]
    seeds = defaultdict(list)
    for n, path in enumerate(paths):
        seeds[path.parent.name.rpartition("-")[0]].append(n)
    sets = {name: real_clips(options.data / "video" / name) for name in ("labelled", "hard")}
    rows = {network: {"Network": network} for network in seeds}
    for name, clips in (sets | {"weather": weather_clips()}).items():
        with warnings.catch_warnings(action="ignore"):
            means = np.mean([measure(clip, methods) for clip in clips], axis=0)
        for network, places in seeds.items():
            for measured, x in zip(("F", "Residual"), means[:, places], strict=True):
                rows[network][f"{measured}, {name}"] = f"{x.mean():.3f} ± {np.ptp(x) / 2:.3f}"
    return list(rows.values())


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"parts": parts})
    option = benchmark.parser.add_argument
    option("--data", type=Path, required=True, help="holds video/labelled and video/hard")
    option("--runs", type=Path, default=Path("out/ablations"), help="holds NETWORK-SEED folders")
    benchmark.run()
