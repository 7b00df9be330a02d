"""Train a network into an output folder, going on from a checkpoint if one is there."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from unmingle.cpu import Inline, usable_cores
from unmingle.errors import InputError
from unmingle.jobs.executors.processes import Processes
from unmingle.jobs.folder import OutputFolder, StagingFolder
from unmingle.jobs.record import Input, RunLog, RunRecord
from unmingle.jobs.text import printable
from unmingle.jobs.truth import open_truth
from unmingle.media import open_clip
from unmingle.nn import save
from unmingle.progress import Progress, silent
from unmingle.training.catalogue import build, build_for_footage
from unmingle.training.dataset import divide, gather_library, prepare
from unmingle.training.excerpts import Excerpts
from unmingle.training.loop import Recipe, Trainer
from unmingle.training.moving_mnist import SPLITS, MovingMNIST
from unmingle.training.objectives import DecompositionObjective, MaskObjective, evaluate
from unmingle.training.recorded import Recording
from unmingle.video.methods import Method

WEIGHTS, TABLE, CHART = OUTPUTS = "weights.safetensors", "curve.csv", "curve.png"
CHECKPOINT = "checkpoint.safetensors"
SCENES_FOR_PROCESS = 16  # Fewer take less time to generate than a process takes to start.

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
class Examples:
    """What a network for footage learns from. The `labels` are of the first `sources`."""

    sources: Sequence[Path]
    labels: Sequence[Path] = ()
    scenes: int = 12
    cutouts: Path | None = None
    crop: int = 96
    channel: int | str | None = None
    series: int | str | None = None

    def prepare(self, path: Path, teacher: Method, seed: int, progress: Progress) -> Excerpts:
        clips = [open_clip(x, channel=self.channel, series=self.series) for x in self.sources]
        recordings = list(map(Recording, clips))
        for number, truth in enumerate(map(open_truth, self.labels)):
            recordings[number] = Recording(clips[number], truth.frames, truth.labels)
        library = gather_library(recordings, self.cutouts)
        count = min(usable_cores(), self.scenes // SCENES_FOR_PROCESS)
        workers = Processes(count, "unmingle.training.dataset") if count > 1 else Inline()
        try:
            return prepare(path, recordings, library, self.scenes, teacher, seed, workers, progress)
        finally:
            workers.shutdown(cancel_futures=True)

    def settings(self) -> dict[str, object]:
        cutouts = self.cutouts and printable(self.cutouts)
        choices = {"cutouts": cutouts, "channel": self.channel, "series": self.series}
        chosen = {name: choice for name, choice in choices.items() if choice is not None}
        return {"scenes": self.scenes, "crop": self.crop, **chosen}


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
        # Past one epoch, drawing every clip once is quicker than drawing each when it is needed.
        is_long = recipe.steps * recipe.batch > len(training)
        clips = training.kept_on(self.device) if is_long else training
        trainer = Trainer(network, DecompositionObjective(), clips, validation, recipe)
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

    def on_footage(self, examples: Examples, start: Path | None) -> RunRecord:
        """With no weights to `start` from, start at random."""
        log, seed = self.log, self.recipe.seed
        network, teacher = build_for_footage(self.network, start, seed, self.device)
        inputs = (*examples.sources, *examples.labels, *filter(None, [start, examples.cutouts]))
        with (
            OutputFolder(self.out, OUTPUTS, inputs, self.force).stage() as staging,
            # Windows cannot delete a file while it is mapped.
            TemporaryDirectory(prefix="unmingle-", ignore_cleanup_errors=True) as scratch,
        ):
            with log.catching_warnings(), log.timing("preparing"):
                excerpts = examples.prepare(Path(scratch, "excerpts"), teacher, seed, self.progress)
                training, validation = divide(excerpts, examples.crop, seed, self.device)
            trainer = Trainer(network, MaskObjective(), training, validation, self.recipe)
            resumed_at = self._train(trainer, staging)
            record = FootageRecord(
                input=FootageInput(
                    list(map(printable, examples.sources)), list(map(printable, examples.labels))
                ),
                settings={"start": start and printable(start), **examples.settings()},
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
