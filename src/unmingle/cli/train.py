"""``unmingle train``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from unmingle.cli import options
from unmingle.cli.terminal import progress_bars
from unmingle.errors import require_extra

# Learning rates. Weights that are already good are only nudged.
FROM_SCRATCH, FROM_WEIGHTS = 1e-2, 1e-3


def train(
    sources: Annotated[
        list[Path],
        Argument(metavar="IN...", help="Recordings; or a folder with MNIST's image files."),
    ],
    out: options.Out,
    architecture: Annotated[
        Literal["footage", "mnist"] | None,
        Option(
            metavar="NAME",
            help="footage, as video uses, or the paper's mnist. By default, the one that suits IN.",
        ),
    ] = None,
    network: Annotated[
        str, Option(metavar="NAME", help="refrpca-net or corona; the manual lists their variants.")
    ] = "refrpca-net",
    labels: Annotated[
        list[Path] | None,
        Option(metavar="TRUTH", help="Masks of the first recording; repeat it for the next."),
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="Start from these, not from the shipped ones.")
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start at random.")] = False,
    scenes: Annotated[
        int | None, Option(min=0, max=10_000, metavar="N", help="Generated scenes to add; 12.")
    ] = None,
    cutouts: Annotated[
        Path | None, Option(metavar="FOLDER", help="PNG cut-outs to paste, beside drawn figures.")
    ] = None,
    crop: Annotated[
        int | None, Option(min=64, max=192, metavar="N", help="Height of the crops trained on; 96.")
    ] = None,
    channel: options.Channel = None,
    series: options.Series = None,
    depth: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="Layers, for MNIST; 4.")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="Steps of Adam; 1000, or 1500 for MNIST.")
    ] = None,
    batch: Annotated[
        int | None, Option(min=1, metavar="N", help="Clips in each step; 8, or 4 for MNIST.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        Option(parser=options.parse_positive, metavar="RATE", help="At the start; it decays to 0."),
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=2**32, metavar="N", help="Sets the start and the clips' order.")
    ] = 0,
    device: Annotated[str, Option(metavar="NAME", help="Such as cpu, cuda or cuda:1.")] = "cpu",
    force: options.Force = False,
) -> None:
    """Train a network on your footage, with no labels needed. After a kill, it carries on.

    \b
    Examples:
      unmingle train pond.mp4 -o pond
      unmingle video pond.mp4 -o out --weights pond/weights.safetensors
      unmingle train pond.mp4 -o pond --labels truth.npz --device cuda
      unmingle train mnist/ -o run --architecture mnist --network corona --depth 8
    """
    require_extra("nn", "torch", "matplotlib")

    from unmingle.cli.running import summarise
    from unmingle.jobs.commands.train import Examples, Training
    from unmingle.training.catalogue import starting_weights
    from unmingle.training.loop import Recipe
    from unmingle.training.moving_mnist import holds_digits

    if architecture is None:
        architecture = "mnist" if len(sources) == 1 and holds_digits(sources[0]) else "footage"
    mnist = architecture == "mnist"
    if mnist and len(sources) > 1:
        raise BadParameter("--architecture mnist takes one folder, with MNIST's image files")
    if mnist and (channel, series) != (None, None):
        raise BadParameter("--channel and --series are for footage, not for MNIST")
    if mnist and (labels or weights or cutouts or crop or scenes is not None):
        raise BadParameter(
            "--labels, --weights, --scenes, --cutouts and --crop are for footage, not for MNIST"
        )
    if not mnist and depth:
        raise BadParameter("--depth is for MNIST; the networks for footage have one size")
    if len(labels or ()) > len(sources):
        raise BadParameter("there are more --labels than recordings")
    if weights and from_scratch:
        raise BadParameter("give --weights or --from-scratch, not both")

    usual_rate = FROM_SCRATCH if mnist or from_scratch else FROM_WEIGHTS
    recipe = Recipe(
        steps or (1500 if mnist else 1000),
        batch or (4 if mnist else 8),
        learning_rate or usual_rate,
        seed=seed,
    )
    with progress_bars() as progress:
        training = Training(out, network, recipe, device, force, progress)
        if mnist:
            record = training.on_mnist(sources[0], depth or 4)
        else:
            start = None if from_scratch else weights or starting_weights(network)
            scenes = Examples.scenes if scenes is None else scenes
            examples = Examples(
                sources, labels or [], scenes, cutouts, crop or Examples.crop, channel, series
            )
            record = training.on_footage(examples, start)
    summarise(record, out)
