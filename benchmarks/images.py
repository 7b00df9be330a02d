"""Impulse noise: the autoencoder paper's Table 2, the default beside its peers, and speed.

The data folder holds ``images/classic`` (the paper's ten grey pictures) and ``images/colour``.
R-PSNR is PSNR after minus PSNR before, in dB.
"""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import image_forms
import numpy as np
import skimage.data
from harness import Benchmark, race, run_python
from skimage.restoration import inpaint_biharmonic

from unmingle import denoise_image
from unmingle.media import read_image, write_image

# PCA, the plain autoencoder and the robust one, at densities 0.1 and 0.2.
PAPER = {
    "baboon": ((2.04, 3.58, 4.01), (2.29, 3.80, 6.25)),
    "hill": ((2.60, 3.49, 11.55), (2.65, 3.51, 12.60)),
    "barbara": ((2.46, 3.38, 6.82), (2.52, 3.70, 6.89)),
    "boat": ((2.57, 4.47, 8.77), (2.61, 4.43, 10.65)),
    "cameraman": ((0.93, 1.81, 3.04), (1.04, 2.09, 3.80)),
    "couple": ((2.61, 5.79, 9.58), (2.62, 6.39, 7.85)),
    "house": ((0.95, 3.57, 10.94), (1.05, 3.19, 7.35)),
    "lena": ((2.64, 4.57, 6.59), (2.64, 4.98, 9.15)),
    "man": ((2.56, 3.03, 5.86), (2.61, 3.61, 6.83)),
    "peppers": ((0.92, 3.51, 9.53), (1.02, 3.25, 6.37)),
}
DENSITIES = 0.1, 0.2
VISIBLE = 40  # Counts from which an error on a page is seen.
SALT, RANDOM = "salt and pepper", "random values"


def pictures(options, folder: str) -> dict[str, np.ndarray]:
    paths = sorted((options.data / "images" / folder).glob("*.png"))
    return {path.stem: read_image(path) for path in paths}


def held_out() -> dict[str, np.ndarray]:
    """The pictures that come with scikit-image."""
    paths = sorted(Path(skimage.data.__file__).parent.glob("*.[pj][np]g"))
    return {path.stem: read_image(path) for path in paths}


def corrupt(image: np.ndarray, kind: str, density: float, *, whole: bool = False) -> np.ndarray:
    random = np.random.default_rng(1)
    shape = (*image.shape[:2], 1) if whole else image.shape
    struck = random.random(shape, np.float32) < density
    if kind == SALT:
        return np.where(struck, 255 * random.integers(2, size=shape, dtype=np.uint8), image)
    return np.where(struck, random.integers(256, size=image.shape, dtype=np.uint8), image)


def r_psnr(clean: np.ndarray, noisy: np.ndarray, truth: np.ndarray) -> float:
    before, after = (np.mean((image - truth.astype(float)) ** 2) for image in (noisy, clean))
    return float(10 * np.log10(before / after))


def mean_r_psnr(restore: Callable, truths, noise: Callable) -> float:
    return float(np.mean([r_psnr(restore(noisy := noise(t)), noisy, t) for t in truths.values()]))


def ours(options, method: str = "patches") -> Callable:
    return lambda noisy: denoise_image(noisy, method=method, threads=options.threads).clean


def median(noisy: np.ndarray) -> np.ndarray:
    return cv2.medianBlur(noisy, 3)


def biharmonic(noisy: np.ndarray) -> np.ndarray:
    holes = (noisy == 0) | (noisy == 255)
    return 255 * inpaint_biharmonic(noisy / 255, holes, split_into_regions=False)


def pca(noisy: np.ndarray) -> np.ndarray:
    """Columns as samples, an eighth of the components."""
    centre, rank = noisy.mean(axis=1, keepdims=True), len(noisy) // 8
    left, values, right = np.linalg.svd(noisy - centre, full_matrices=False)
    return (centre + left[:, :rank] * values[:rank] @ right[:rank]).clip(0, 255)


def on_columns(noisy: np.ndarray, model) -> np.ndarray:
    """The low-rank part that an autoencoder finds with the columns as samples."""
    columns = noisy.T.astype(np.float32)
    return model.fit(columns).decompose(columns).low_rank.T.clip(0, 255)


def table2(options):
    """The paper's Table 2: R-PSNR under salt and pepper, with the published figure in brackets."""
    from unmingle.nn import RobustAutoencoder

    def closed_form(noisy: np.ndarray, sparsity: float) -> np.ndarray:
        """n → n/8 → n. With λ beyond the range, S is zero: a plain autoencoder."""
        changes = {"sparse": "closed", "sparsity": sparsity, "steps": 600}
        return on_columns(noisy, RobustAutoencoder.paper(len(noisy) // 8, **changes))

    entrants = {
        "PCA": pca,
        "Plain autoencoder": partial(closed_form, sparsity=1e3),
        "`paper()`": lambda noisy: on_columns(noisy, RobustAutoencoder.paper()),
        "Robust, on columns": partial(closed_form, sparsity=0.05 * 255),
        "`rae`": ours(options, "rae"),
    }
    truths, rows = pictures(options, "classic"), []
    for place, density in enumerate(DENSITIES):
        scores = {}
        for name in PAPER:
            noisy = corrupt(truths[name], SALT, density)
            found = [r_psnr(restore(noisy), noisy, truths[name]) for restore in entrants.values()]
            *baselines, robust = PAPER[name][place]
            scores[name] = found, [*baselines, robust, robust, robust]
        scores["**Mean**"] = np.mean(list(scores.values()), axis=0)
        for name, (found, published) in scores.items():
            cells = (f"{a:.2f} ({b:.2f})" for a, b in zip(found, published, strict=True))
            rows.append(
                {
                    "Picture": name,
                    "Density": f"{density}",
                    **dict(zip(entrants, cells, strict=True)),
                }
            )
    return rows


def _grey_row(name: str, restore: Callable, truths, kinds=(SALT, RANDOM)):
    return {"Method": name} | {
        f"{kind} {density}": mean_r_psnr(
            restore, truths, partial(corrupt, kind=kind, density=density)
        )
        for kind in kinds
        for density in DENSITIES
    }


def grey(options):
    """Mean R-PSNR over the ten grey pictures."""
    truths = pictures(options, "classic")
    return [
        _grey_row("Default", ours(options), truths),
        _grey_row("3 × 3 median", median, truths),
        _grey_row("Biharmonic inpainting of 0 and 255", biharmonic, truths, [SALT]),
    ]


def pcp(options):
    """Mean R-PSNR over the middle 128 × 128 of the ten grey pictures."""
    truths = {
        name: image[len(image) // 2 - 64 :, len(image) // 2 - 64 :][:128, :128]
        for name, image in pictures(options, "classic").items()
    }
    entrants = {"Default": ours(options), "`pcp`": ours(options, "pcp"), "3 × 3 median": median}
    return [_grey_row(name, restore, truths) for name, restore in entrants.items()]


def _beside_the_median(options, truths, noises: dict[str, Callable]):
    return [
        {
            "Noise": name,
            "Default": mean_r_psnr(ours(options), truths, noise),
            "3 × 3 median": mean_r_psnr(median, truths, noise),
        }
        for name, noise in noises.items()
    ]


def colour(options):
    """Mean R-PSNR over the four colour pictures, at a density of 0.2."""
    noises = {
        f"{kind}, on {target}": partial(corrupt, kind=kind, density=0.2, whole=whole)
        for kind in (SALT, RANDOM)
        for target, whole in (("single channels", False), ("whole pixels", True))
    }
    return _beside_the_median(options, pictures(options, "colour"), noises)


def unseen(options):
    """Mean R-PSNR over eight of scikit-image's photographs, on which nothing was tuned."""
    names = "astronaut", "brick", "camera", "chelsea", "coffee", "coins", "gravel", "moon"
    truths = {name: image for name, image in held_out().items() if name in names}
    settings = [(SALT, 0.1), (SALT, 0.5), (RANDOM, 0.01), (RANDOM, 0.1), (RANDOM, 0.4)]
    noises = {f"{k} {d}": partial(corrupt, kind=k, density=d) for k, d in settings}
    return _beside_the_median(options, truths, noises)


def textured(options):
    """R-PSNR under salt and pepper of 0.2 on textured photographs, on which nothing was tuned."""
    names = "grass", "gravel", "brick", "coins", "camera", "chelsea", "ihc", "motorcycle_left"
    everything, rows = held_out(), []
    for name in names:
        truth = everything[name]
        truth = truth if truth.ndim == 2 else cv2.cvtColor(truth, cv2.COLOR_RGB2GRAY)
        noisy = corrupt(truth, SALT, 0.2)
        default, peer = (r_psnr(f(noisy), noisy, truth) for f in (ours(options), biharmonic))
        rows.append(
            {"Picture": name, "Default": default, "Biharmonic": peer, "Lead": default - peer}
        )
    means = {key: float(np.mean([row[key] for row in rows])) for key in list(rows[0])[1:]}
    return [*rows, {"Picture": "**Mean**"} | means]


def _forms(options) -> tuple[np.random.Generator, dict[str, np.ndarray]]:
    names = "astronaut", "camera", "coffee", "rocket"
    return np.random.default_rng(options.seed), {name: held_out()[name] for name in names}


def detail(options):
    """Pixels changed in generated pictures whose own detail looks like impulses."""
    random, photographs = _forms(options)
    kinds = {
        "Stars and fluorescence": image_forms.star_fields(random),
        "Dithers, halftones and palettes": image_forms.dithers(photographs),
        "Text, tables and line art": image_forms.pages(random),
        "Clipped highlights, glitter and night lights": image_forms.glints(random, photographs),
    }
    return [_harm(options, kind, [truth for _, truth, _ in forms]) for kind, forms in kinds.items()]


def among(options):
    """Impulses among such detail. One is repaired if its error is halved at least."""
    random, _ = _forms(options)
    kinds = {
        "Hot and dead pixels, among stars or by a lamp": (image_forms.defects(random), 0),
        "Specks on text and line art": (image_forms.speckled_pages(random), VISIBLE),
    }
    rows = []
    for kind, (forms, least) in kinds.items():
        counts = np.zeros(4, int)
        for _, truth, noisy in forms:
            before, after = (abs(x - truth.astype(float)) for x in (noisy, ours(options)(noisy)))
            struck = before > least
            harmed = (after > least) & (before == 0)
            counts += 1, struck.sum(), (struck & (after < before / 2)).sum(), harmed.sum()
        columns = "Pictures", "Impulses", "Repaired", "Other samples changed"
        rows.append({"Set": kind} | dict(zip(columns, counts.tolist(), strict=True)))
    return rows


def hot(options):
    """100 hot samples in each of the 14 pictures, dimmed to a quarter, with grain of 3 counts."""
    random, counts = np.random.default_rng(1), np.zeros(3, int)
    for image in (pictures(options, "classic") | pictures(options, "colour")).values():
        night = random.normal(image / 4, 3).clip(0, 255).round().astype(np.uint8)
        struck = np.zeros(night.shape, bool)
        struck.flat[random.choice(night.size, 100, replace=False)] = True
        noisy = np.where(struck, random.integers(100, 256, night.shape, np.uint8), night)
        changed = ours(options)(noisy) != noisy
        counts += struck.sum(), (changed & struck).sum(), (changed & ~struck).sum()
    return [dict(zip(("Hot samples", "Repaired", "Others changed"), counts.tolist(), strict=True))]


def _harm(options, name: str, truths):
    shares = [np.atleast_3d(ours(options)(t) != t).any(axis=2).mean() for t in truths]
    worst = f"{max(shares):.4%}"
    return {"Set": name, "Pictures": len(shares), "Untouched": shares.count(0), "Worst": worst}


def clean(options):
    """Pixels changed in pictures that have no impulse noise."""
    test_pictures = pictures(options, "classic") | pictures(options, "colour")
    sets = {"Test pictures": test_pictures, "scikit-image's": held_out()}
    return [_harm(options, name, truths.values()) for name, truths in sets.items()]


def _timed(options, label: str, truth: np.ndarray, repeats: int):
    restore, rows = ours(options), []
    restore(corrupt(truth[:64, :64], RANDOM, 0.2))  # Compiles the kernels.
    for kind in (SALT, RANDOM):
        noisy, began = corrupt(truth, kind, 0.2), time.process_time()
        seconds = race({kind: partial(restore, noisy)}, repeats)[kind]
        processor = (time.process_time() - began) / repeats
        rows.append({"Picture": label, "Noise": kind, "Seconds": seconds, "CPU seconds": processor})
    return rows


def speed(options):
    """`denoise_image` at a density of 0.2."""
    truths = {
        "512 × 512 grey": pictures(options, "classic")["baboon"],
        "512 × 512 colour": np.tile(pictures(options, "colour")["kodim05"], (2, 2, 1))[:512, :512],
    }
    return [
        row for label, t in truths.items() for row in _timed(options, label, t, options.repeats)
    ]


def large(options):
    """The whole command on a mosaic of the colour pictures, 4000 × 3000."""
    mosaic = np.tile(np.hstack(list(pictures(options, "colour").values())), (6, 2, 1))
    threads = ("--threads", options.threads) if options.threads else ()
    night = np.random.default_rng(1).normal(mosaic / 4, 3).clip(0, 255).astype(np.uint8)
    hot_pixels = night.copy()
    hot_pixels.flat[np.random.default_rng(2).choice(night.size, 300)] = 255
    cases = {f"{kind} 0.2": (mosaic, corrupt(mosaic, kind, 0.2)) for kind in (SALT, RANDOM)}
    rows = []
    for kind, (truth, noisy) in (cases | {"300 hot samples": (night, hot_pixels)}).items():
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "noisy.png"), Path(folder, "out")
            write_image(source, noisy)
            seconds, megabytes = run_python("-m", "unmingle", "image", source, "-o", out, *threads)
            score = r_psnr(read_image(out / "clean.png"), noisy, truth)
            restoring = json.loads((out / "run.json").read_bytes())["timings"]["restoring"]
        times = {"Seconds": seconds, "Of which restoring": restoring}
        rows.append({"Noise": kind, **times, "Peak MB": megabytes, "R-PSNR": score})
    return rows


if __name__ == "__main__":
    parts = grey, colour, unseen, textured, hot, clean, detail, among, pcp, table2, speed, large
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts})
    benchmark.parser.add_argument("--data", type=Path, required=True)
    benchmark.parser.add_argument("--threads", type=int, help="by default one a core")
    benchmark.parser.add_argument("--seed", type=int, default=1, help="of the generated pictures")
    benchmark.run()
