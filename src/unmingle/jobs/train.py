"""Train a network into an output folder, going on from a checkpoint if one is there."""

import csv
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from unmingle.errors import InputError
from unmingle.jobs.curve import draw_learning_curve
from unmingle.jobs.folder import OutputFolder
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.text import printable
from unmingle.nn import save
from unmingle.training.catalogue import build
from unmingle.training.loop import Recipe, Trainer, evaluate
from unmingle.training.moving_mnist import SPLITS, MovingMNIST

WEIGHTS, TABLE, CHART = OUTPUTS = "weights.safetensors", "curve.csv", "curve.png"
CHECKPOINT = "checkpoint.safetensors"


def run_training(
    source: Path,
    out: Path,
    name: str,
    depth: int,
    recipe: Recipe,
    *,
    device: str = "cpu",
    force: bool = False,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Record:
    """Write the weights and the learning curve, and return the record of the run."""
    journal = Journal()
    network = build(name, depth, recipe.seed, device)
    training, validation, test = (MovingMNIST.read(source, split) for split in SPLITS)
    trainer, checkpoint = Trainer(network, training, validation, recipe), out / CHECKPOINT
    with OutputFolder(out, OUTPUTS, force=force).drafting() as draft:
        # A forced run that was killed is taken up too, so that the same command always resumes.
        try:
            if checkpoint.exists():
                trainer.resume(checkpoint)
        except InputError as error:
            if not force:
                raise InputError(f"{error}; use --force to start again") from error
        resumed_at = trainer.done
        with journal.timing("training"):
            trainer.run(checkpoint, lambda done: progress("Training", done, recipe.steps))
        with journal.timing("testing"):
            errors = evaluate(network, test, min(recipe.steps * recipe.batch, len(test)))

        save(network, draft.path(WEIGHTS))
        with draft.path(TABLE).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list(trainer.curve[0]))
            table.writeheader()
            table.writerows(trainer.curve)
        draw_learning_curve(draft.path(CHART), trainer.curve)
        record = journal.record(
            {
                "command": "train",
                "input": {"path": printable(source)},
                "settings": {"network": name, "depth": depth, "device": device, **asdict(recipe)},
                "resumed_at": resumed_at,
                "test": asdict(errors) | {"mean": errors.mean},
                "outputs": list(OUTPUTS),
            }
        )
        draft.publish(record)
        checkpoint.unlink()
    return record
