"""Train a network into an output folder, going on from a checkpoint if one is there."""

import csv
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from matplotlib.figure import Figure

from unmingle.cpu import default_threads
from unmingle.errors import InputError
from unmingle.jobs.folder import OutputFolder, StagingFolder
from unmingle.jobs.record import Input, RunLog, RunRecord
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

LINES = {
    "training": "Training",
    "validation": "Validation",
    "low_rank": "Validation, L",
    "sparse": "Validation, S",
}


@dataclass(frozen=True, kw_only=True)
class TrainingRecord(RunRecord):
    resumed_at: int

    def describe(self) -> list[str]:
        return [f"Carried on from step {self.resumed_at}."] if self.resumed_at else []


@dataclass(frozen=True, kw_only=True)
class MnistRecord(TrainingRecord):
    test: dict[str, float]

    def describe(self) -> list[str]:
        errors = f"L {self.test['low_rank']:.2e}, S {self.test['sparse']:.2e}"
        return [*super().describe(), f"Mean squared error on test clips: {errors}."]


@dataclass(frozen=True)
class FootageInput:
    paths: list[str]
    labels: list[str]


@dataclass(frozen=True, kw_only=True)
class FootageRecord(TrainingRecord):
    validation: float


@dataclass(frozen=True)
class Training:
    """One run of training. It writes the weights and the learning curve."""

    out: Path
    network: str
    recipe: Recipe
    device: str = "cpu"
    force: bool = False
    progress: Progress = silent
    log: RunLog = field(default_factory=RunLog)

    def on_mnist(self, source: Path, depth: int) -> RunRecord:
        """Train the paper's unfolded architecture on Moving MNIST."""
        recipe = self.recipe
        network = build(self.network, depth, recipe.seed, self.device)
        training, validation, test = (MovingMNIST.read(source, split) for split in SPLITS)
        trainer = Trainer(network, DecompositionObjective(), training, validation, recipe)
        with OutputFolder(self.out, OUTPUTS, force=self.force).stage() as staging:
            resumed_at = self._train(trainer, staging)
            with self.log.timing("testing"):
                errors = evaluate(network, test, min(recipe.steps * recipe.batch, len(test)))
            record = MnistRecord(
                input=Input(printable(source)),
                settings={"depth": depth},
                resumed_at=resumed_at,
                test=asdict(errors) | {"mean": errors.mean},
            )
            return self._publish(record, staging)

    def on_footage(
        self,
        sources: list[Path],
        labels: list[Path],
        start: Path | None,
        scenes: int,
        channel: int | str | None = None,
        series: int | str | None = None,
    ) -> RunRecord:
        """`labels` are of the first sources. With no weights to `start` from, start at random."""
        log, seed = self.log, self.recipe.seed
        network = build_for_footage(self.network, start, seed, self.device)
        inputs = (*sources, *labels, *filter(None, [start]))
        with OutputFolder(self.out, OUTPUTS, inputs, self.force).stage() as staging:
            with (
                log.catching_warnings(),
                log.timing("preparing"),
                ThreadPoolExecutor(default_threads()) as pool,
            ):
                clips = [open_clip(source, channel=channel, series=series) for source in sources]
                recordings = list(map(Recording, clips))
                for number, truth in enumerate(map(open_truth, labels)):
                    recordings[number] = Recording(clips[number], truth.frames, truth.labels)
                teacher = network if start else None
                training, validation = prepare(
                    recordings, scenes, teacher, seed, pool, self.progress
                )
            trainer = Trainer(network, MaskObjective(), training, validation, self.recipe)
            resumed_at = self._train(trainer, staging)
            choices = {"channel": channel, "series": series}
            chosen = {name: choice for name, choice in choices.items() if choice is not None}
            record = FootageRecord(
                input=FootageInput(list(map(printable, sources)), list(map(printable, labels))),
                settings={"start": start and printable(start), "scenes": scenes, **chosen},
                resumed_at=resumed_at,
                validation=trainer.curve[-1]["validation"],
            )
            return self._publish(record, staging)

    def _train(self, trainer: Trainer, staging: StagingFolder) -> int:
        """Write the outputs, and return the step from which training carried on."""
        checkpoint, steps = self.out / CHECKPOINT, self.recipe.steps
        # A forced run that was killed is taken up too, so that the same command always resumes.
        try:
            if checkpoint.exists():
                trainer.resume(checkpoint)
        except InputError as error:
            if not self.force:
                raise InputError(f"{error}; use --force to start again") from error
        resumed_at = trainer.done
        with self.log.timing("training"):
            trainer.run(checkpoint, lambda done: self.progress("Training", done, steps))

        save(trainer.network, staging.path(WEIGHTS))
        with staging.path(TABLE).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list(trainer.curve[0]))
            table.writeheader()
            table.writerows(trainer.curve)
        _draw_learning_curve(staging.path(CHART), trainer.curve)
        return resumed_at

    def _publish(self, record: RunRecord, staging: StagingFolder) -> RunRecord:
        common = {"network": self.network, "device": self.device, **asdict(self.recipe)}
        record = replace(record, command="train", settings=common | record.settings)
        record = self.log.stamp(replace(record, outputs=list(OUTPUTS)))
        staging.publish(record)
        (self.out / CHECKPOINT).unlink()
        return record


def _draw_learning_curve(path: Path, curve: Sequence[Mapping[str, float]]) -> None:
    figure = Figure((7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    steps = [point["step"] for point in curve]
    for key in filter(curve[0].__contains__, LINES):
        axes.semilogy(steps, [point[key] for point in curve], ".-", label=LINES[key])
    axes.set(xlabel="Step", ylabel="Loss")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    figure.savefig(path)
