"""Every feature through the command and through Python, beside a peer or a limit."""

import tempfile
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pyrpca
import scipy
import soundfile
import tifffile
from harness import Benchmark, Row, race, run_python
from skimage import data as samples
from skimage.restoration import inpaint_biharmonic
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from video import decoded, peer

Inputs = Callable[[Path, Path], Iterator[Path]]
"""Given DATA and a scratch folder, makes a small input and then a large one."""


def clips(*names: str) -> Inputs:
    return lambda data, _: (data / "video" / name / "input.mp4" for name in names)


def streams(data: Path, scratch: Path) -> Iterator[Path]:
    """In a format that a pipe can carry."""
    for source in FIXED(data, scratch):
        path = scratch / f"{source.parent.name}.mkv"
        with av.open(source) as old, av.open(path, "w") as new:
            stream = new.add_stream_from_template(old.streams.video[0])
            for packet in old.demux(video=0):
                if packet.size:
                    packet.stream = stream
                    new.mux(packet)
        yield path


def stacks(data: Path, scratch: Path) -> Iterator[Path]:
    tifffile.imwrite(scratch / "calcium.tif", np.load(data / "science/calcium.npz")["frames"])
    yield scratch / "calcium.tif"
    yield data / "video/unscored/trackpy_bulk_water/input.mp4"


def songs(data: Path, scratch: Path) -> Iterator[Path]:
    stems = [soundfile.read(path) for path in (data / "audio/musdb/triviul_widow").glob("*.flac")]
    mix, rate = sum(sound for sound, _ in stems), stems[0][1]
    for seconds in 5, 180:
        path = scratch / f"song of {seconds} s.wav"
        soundfile.write(path, np.resize(mix, (seconds * rate, 2)), rate)
        yield path


def photographs(_: Path, scratch: Path) -> Iterator[Path]:
    rng = np.random.default_rng(0)
    for tiles in 1, 3:
        image = np.tile(samples.astronaut(), (tiles, tiles, 1))
        struck = rng.random(image.shape[:2]) < 0.1
        image[struck] = 255 * rng.integers(2, size=(struck.sum(), 1))
        cv2.imwrite(path := scratch / f"photograph of {len(image)} px.png", image)
        yield path


def tables(data: Path, scratch: Path) -> Iterator[Path]:
    yield data / "tables/penguins.csv"
    rng, path = np.random.default_rng(0), scratch / "100,000 rows.csv"
    values = rng.normal(size=(100_000, 4)) @ rng.normal(size=(4, 20))
    values += 0.1 * rng.standard_t(2, values.shape)
    pd.DataFrame(values).add_prefix("sensor ").to_csv(path, index=False, float_format="%.4f")
    yield path


def matrices(data: Path, scratch: Path) -> Iterator[Path]:
    faces = np.load(data / "matrix/yaleB01.npz")["faces"].reshape(64, -1).T
    for name, matrix in ("glass", np.load(data / "tables/glass.npz")["X"]), ("Yale B", faces):
        np.save(path := scratch / f"{name}.npy", matrix.astype(float))
        yield path


def mog2(path: Path) -> None:
    deque(peer("MOG2", path), 0)


def decoding(path: Path) -> None:
    deque(decoded(path), 0)


def stft(path: Path) -> None:
    sound, rate = soundfile.read(path, dtype="float32")
    scipy.signal.istft(scipy.signal.stft(sound.T, rate, nperseg=2048)[2], rate)


def biharmonic(path: Path) -> None:
    image = cv2.imread(path)
    struck = (image == 0).all(axis=2) | (image == 255).all(axis=2)
    inpaint_biharmonic(image, struck, channel_axis=2, split_into_regions=False)


def isolation_forest(path: Path) -> None:
    numbers = pd.read_csv(path).select_dtypes("number").dropna()
    IsolationForest().fit(numbers).score_samples(numbers)


def inexact_alm(path: Path) -> None:
    matrix = np.load(path)
    pyrpca.rpca_pcp_ialm(matrix, max(matrix.shape) ** -0.5, verbose=False)


def pca(path: Path) -> None:
    PCA(8, svd_solver="full").fit_transform(np.load(path))


@dataclass(frozen=True)
class Feature:
    inputs: Inputs
    command: str | None
    """The input's path follows it, unless it has "-" for a pipe."""
    python: str
    """Statements in which the input is `path`."""
    peer: Callable[[Path], None]


FIXED = clips("unscored/i2r_Escalator", "unscored/intel_cars")
MASKS = "for frame in unmingle.separate_video(path{}): frame.mask"
FEATURES = {
    "video": Feature(FIXED, "video", MASKS.format(""), mog2),
    "lowrank": Feature(FIXED, "video --method lowrank", MASKS.format(", method='lowrank'"), mog2),
    "tracks": Feature(
        FIXED,
        "video --outputs tracks,events",
        "unmingle.track(unmingle.separate_video(path))",
        mog2,
    ),
    "moving": Feature(
        clips("moving/ucsd_cyclists", "moving/davis_goat"), "video", MASKS.format(""), mog2
    ),
    "microscopy": Feature(
        stacks,
        "video --outputs residual",
        "for frame in unmingle.separate_video(path): frame.residual",
        decoding,
    ),
    "fit": Feature(FIXED, "fit", "unmingle.fit_background(path).plate", decoding),
    "live": Feature(
        streams,
        "video -",
        "import cv2\n"
        "camera, separator = cv2.VideoCapture(path), unmingle.LiveSeparator()\n"
        "while (image := camera.read()[1]) is not None: separator(image)\n"
        "separator.close()",
        mog2,
    ),
    "audio": Feature(
        songs, "audio", "import soundfile; unmingle.separate_audio(*soundfile.read(path))", stft
    ),
    "image": Feature(
        photographs, "image", "import cv2; unmingle.denoise_image(cv2.imread(path))", biharmonic
    ),
    "table": Feature(
        tables,
        "table",
        "import pandas; unmingle.decompose(pandas.read_csv(path)).outliers",
        isolation_forest,
    ),
    "pcp": Feature(matrices, None, "import numpy; unmingle.pcp(numpy.load(path))", inexact_alm),
    "tensor": Feature(
        matrices,
        None,
        "import numpy, torch; unmingle.pcp(torch.tensor(numpy.load(path)))",
        inexact_alm,
    ),
    "autoencoder": Feature(
        matrices,
        None,
        "import numpy, unmingle.nn; X = numpy.load(path)\n"
        "unmingle.nn.RobustAutoencoder().fit(X).decompose(X)",
        pca,
    ),
}


def command_seconds(feature: Feature, path: Path, out: Path, **environment: str) -> float:
    words = feature.command.split()
    with path.open("rb") as stdin:
        arguments = *words, *([] if "-" in words else [path]), "-o", out, "--force"
        return run_python("-m", "unmingle", *arguments, stdin=stdin, **environment)[0]


def measure(feature: Feature, path: Path, scratch: Path, repeats: int, cold: bool) -> Row:
    script = f"import unmingle\npath = {str(path)!r}\n{feature.python}"
    entrants = {"Call": partial(exec, script, {}), "Peer": partial(feature.peer, path)}
    row: dict[str, object] = {"First command": ""}
    if cold:
        race(entrants, 1)  # Loads the libraries, and fills the usual cache of kernels.
    if feature.command:
        run = partial(command_seconds, feature, path, scratch / "out")
        cache = {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
        row["First command"] = run(**cache) if cold else ""
        row["Command"] = min(run(**cache) for _ in range(repeats))
    row["Script"] = min(run_python("-c", script)[0] for _ in range(repeats))
    seconds = race(entrants, repeats)
    return row | seconds | {"Call over peer": seconds["Call"] / seconds["Peer"]}


def doors(options: Namespace) -> list[Row]:
    """Seconds, from start to exit, but for a call and its peer in a process that is warm."""
    rows = []
    for name in options.features:
        feature = FEATURES[name]
        with tempfile.TemporaryDirectory() as folder:
            for place, path in enumerate(feature.inputs(options.data, scratch := Path(folder))):
                label = path.parent.name if path.stem == "input" else path.stem
                times = measure(feature, path, scratch, options.repeats, cold=not place)
                rows.append(
                    {"Feature": name, "Input": label, **times, "Which is": feature.peer.__name__}
                )
    return rows


if __name__ == "__main__":
    benchmark = Benchmark(__doc__, {"doors": doors})
    benchmark.parser.add_argument("--data", type=Path, required=True)
    benchmark.parser.add_argument("--features", nargs="+", default=list(FEATURES), choices=FEATURES)
    benchmark.run()
