"""``unmingle train``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unmingle.cli.arguments import Force, Out, parse_positive
from unmingle.cli.terminal import progress_bars, say
from unmingle.errors import require_extra


def train(
    source: Annotated[
        Path, Argument(metavar="MNIST", help="A folder with MNIST's train and t10k image files.")
    ],
    out: Out,
    network: Annotated[
        str,
        Option(
            metavar="NAME",
            help="refrpca-net, corona, corona-garrote, refrpca-net-paper or corona-paper.",
        ),
    ] = "refrpca-net",
    depth: Annotated[int, Option(min=1, max=1000, metavar="N", help="Layers.")] = 4,
    steps: Annotated[int, Option(min=1, metavar="N", help="Steps of Adam.")] = 1500,
    batch: Annotated[int, Option(min=1, metavar="N", help="Clips in each step.")] = 4,
    learning_rate: Annotated[
        float, Option(parser=parse_positive, metavar="RATE", help="At the start; it decays to 0.")
    ] = 0.01,
    seed: Annotated[
        int, Option(min=0, max=2**32, metavar="N", help="Sets the start and the clips' order.")
    ] = 0,
    device: Annotated[str, Option(metavar="NAME", help="Such as cpu, cuda or cuda:1.")] = "cpu",
    force: Force = False,
) -> None:
    """Train a network on Moving MNIST. After a kill, the same command carries on.

    \b
    Examples:
      unmingle train mnist/ -o run
      unmingle train mnist/ -o run --network corona --depth 8 --device cuda
    """
    require_extra("nn", "torch", "safetensors", "matplotlib")

    from unmingle.jobs.train import run_training
    from unmingle.training.loop import Recipe

    recipe = Recipe(steps, batch, learning_rate, seed=seed)
    with progress_bars() as progress:
        record = run_training(
            source, out, network, depth, recipe, device=device, force=force, progress=progress
        )
    if record["resumed_at"]:
        say(f"Carried on from step {record['resumed_at']}.")
    test = record["test"]
    say(f"Mean squared error on test clips: L {test['low_rank']:.2e}, S {test['sparse']:.2e}.")
    say(f"Wrote to {out}: {', '.join(record['outputs'])}, run.json")
