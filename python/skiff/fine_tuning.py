"""Fine-tunes an exported model on labelled pictures, as `skiff train --data` does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skiff import _core, hub
from skiff.tasks import FilePath, Preprocessing


@dataclass(frozen=True)
class Validation:
    epoch: int  # 0 is before training
    score: float  # from 0 to 1, and higher is better
    character_error: float | None  # of a recogniser


@dataclass(frozen=True)
class FineTuning:
    metric: str  # "accuracy", "line accuracy", "mean IoU" or "hmean"
    validations: list[Validation]  # by epoch
    best: Validation  # whose weights were exported

    @property
    def before(self) -> Validation:
        return self.validations[0]

    @property
    def improved(self) -> bool:
        best, before = self.best, self.before
        fewer_errors = (best.character_error or 0) < (before.character_error or 0)
        return best.score > before.score or (best.score == before.score and fewer_errors)


def fine_tune(
    model: FilePath,
    data: FilePath,
    out: FilePath,
    *,
    val: FilePath | None = None,
    labels: FilePath | None = None,
    config: FilePath | None = None,
    preprocessing: Preprocessing | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    freeze: Sequence[str] = (),
    unfreeze: Sequence[str] = (),
    augment: bool = True,
    seed: int = 0,
    resume: bool = False,
    threads: int = 0,
    place: str = "cpu",
    log: Callable[[str], object] = print,
) -> FineTuning:
    """Trains a classifier, a segmenter, a text detector or a recogniser, and exports the best.

    Args:
        data, val: a label file, or a folder with a subfolder for each class. Without `val`, a
            tenth of `data` is held out.
        out: a folder for the export, the checkpoint and the curves.
        labels: a text file with the names of the classes, or with another alphabet.
        config, preprocessing: as for `Predictor`.
        epochs, batch_size, rate: each has a default for the kind of model.
        freeze, unfreeze: shell patterns of the names of weights.
        resume: continues from the checkpoint in `out`. Give the same arguments again.
        log: gets what was chosen, and the result of each validation.
    """
    tuner = _core.FineTuner(
        *(hub.resolve(model), data, val, labels, config, preprocessing, epochs, batch_size, rate),
        *(freeze, unfreeze, augment, seed, threads, place),
    )
    for remark in tuner.remarks:
        log(remark)

    def report(epoch: int, score: float, _: float | None) -> None:
        log(f"{f'epoch {epoch}' if epoch else 'before training'}: {tuner.metric} {score:.1%}")

    rows, best = tuner.run(out, resume, report)
    validations = [Validation(*row) for row in rows]
    if best == 0:
        log("No epoch beat that, so the export has the weights that it started from.")
    return FineTuning(tuner.metric, validations, validations[best])
