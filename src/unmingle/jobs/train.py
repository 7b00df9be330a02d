"""Train a network into an output folder, going on from a checkpoint if one is there."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.jobs.curve import draw_learning_curve
from unmingle.jobs.folder import Draft, OutputFolder
from unmingle.jobs.record import Journal, Record
from unmingle.jobs.text import printable
from unmingle.jobs.truth import open_truth
from unmingle.media import open_clip
from unmingle.nn import save
from unmingle.progress import Progress, silent
from unmingle.training.catalogue import build, build_for_footage
from unmingle.training.dataset import Recording, prepare
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.moving_mnist import SPLITS, MovingMNIST
from unmingle.training.objectives import DecompositionObjective, MaskObjective, evaluate

WEIGHTS, TABLE, CHART = OUTPUTS = "weights.safetensors", "curve.csv", "curve.png"
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Training:
    """What every kind of training is asked."""

    out: Path
    network: str
    recipe: Recipe
    device: str = "cpu"
    force: bool = False
    progress: Progress = silent

    def on_digits(self, source: Path, depth: int) -> Record:
        """Write the weights and the learning curve, and return the record of the run."""
        journal, recipe = Journal(), self.recipe
        network = build(self.network, depth, recipe.seed, self.device)
        training, validation, test = (MovingMNIST.read(source, split) for split in SPLITS)
        trainer = Trainer(network, DecompositionObjective(), training, validation, recipe)
        with OutputFolder(self.out, OUTPUTS, force=self.force).drafting() as draft:
            facts = self._train(trainer, draft, journal, {"depth": depth})
            with journal.timing("testing"):
                errors = evaluate(network, test, min(recipe.steps * recipe.batch, len(test)))
            facts["input"] = {"path": printable(source)}
            facts["test"] = asdict(errors) | {"mean": errors.mean}
            return self._publish(draft, journal.record(facts))

    def on_footage(
        self, sources: list[Path], labels: list[Path], start: Path | None, scenes: int
    ) -> Record:
        """`labels` are of the first sources. With no weights to `start` from, start at random."""
        journal, seed = Journal(), self.recipe.seed
        network = build_for_footage(self.network, start, seed, self.device)
        inputs = (*sources, *labels, *filter(None, [start]))
        with OutputFolder(self.out, OUTPUTS, inputs, self.force).drafting() as draft:
            with (
                journal.catching_warnings(),
                journal.timing("preparing"),
                ThreadPoolExecutor(default_threads()) as pool,
            ):
                recordings = [Recording(open_clip(source)) for source in sources]
                for number, truth in enumerate(map(open_truth, labels)):
                    recordings[number] = Recording(
                        recordings[number].clip, truth.frames, truth.labels
                    )
                teacher = network if start else None
                training, validation = prepare(
                    recordings, scenes, teacher, seed, pool, self.progress
                )
            trainer = Trainer(network, MaskObjective(), training, validation, self.recipe)
            settings = {"start": start and printable(start), "scenes": scenes}
            facts = self._train(trainer, draft, journal, settings)
            facts["input"] = {"paths": list(map(printable, sources))}
            facts["input"]["labels"] = list(map(printable, labels))
            facts["validation"] = trainer.curve[-1]["validation"]
            return self._publish(draft, journal.record(facts))

    def _train(self, trainer: Trainer, draft: Draft, journal: Journal, settings: Record) -> Record:
        checkpoint, steps = self.out / CHECKPOINT, self.recipe.steps
        # A forced run that was killed is taken up too, so that the same command always resumes.
        try:
            if checkpoint.exists():
                trainer.resume(checkpoint)
        except InputError as error:
            if not self.force:
                raise InputError(f"{error}; use --force to start again") from error
        resumed_at = trainer.done
        with journal.timing("training"):
            trainer.run(checkpoint, lambda done: self.progress("Training", done, steps))

        save(trainer.network, draft.path(WEIGHTS))
        with draft.path(TABLE).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list(trainer.curve[0]))
            table.writeheader()
            table.writerows(trainer.curve)
        draw_learning_curve(draft.path(CHART), trainer.curve)
        common = {"network": self.network, "device": self.device, **asdict(self.recipe)}
        return {
            "command": "train",
            "settings": common | settings,
            "resumed_at": resumed_at,
            "outputs": list(OUTPUTS),
        }

    def _publish(self, draft: Draft, record: Record) -> Record:
        draft.publish(record)
        (self.out / CHECKPOINT).unlink()
        return record
