"""Trains one program in Paddle and in skiff, from the same weights, and compares every loss."""

from __future__ import annotations

import csv
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import paddle

import release
from case import Draw
from release import fluid
from skiff_cli import Skiff, feed_words
from tensors import Mismatch, Tensor, require_close

STEPS = 10
TOLERANCE = 1e-4


@dataclass
class Training:
    """What a function returns that has filled the default main and startup programs."""

    loss: Any
    feeds: dict[str, Tensor]
    metrics: Sequence[Any] = ()  # compared in the first step
    reader: Any = None  # through which Paddle takes the feeds


def train_in_paddle(main: object, training: Training) -> list[list[Tensor]]:
    """The loss and the metrics of each step."""
    feeds = training.feeds
    if training.reader is not None:
        batch = [tensor.array for tensor in feeds.values()]
        training.reader.set_batch_generator(lambda: [batch] * STEPS, release.CPU)
        training.reader.start()
        feeds = {}
    return [release.run(main, feeds, [training.loss, *training.metrics]) for _ in range(STEPS)]


def train_in_skiff(skiff: Skiff, words: Sequence[object], out: Path) -> list[float]:
    whole = ["--batch_size=1000", "--shuffle=false", f"--epochs={STEPS}"]
    skiff.call("train", *words, *whole, f"--out={out}", quiet=False)
    with (out / "loss.csv").open() as log:
        return [float(row["loss"]) for row in csv.DictReader(log)]


def compare(skiff: Skiff, build: Callable[[Draw], Training], d: Draw) -> float:
    release.use_static_graphs()
    main, startup = fluid.Program(), fluid.Program()
    startup.random_seed = d.size(1, 2**30)

    with tempfile.TemporaryDirectory() as name, fluid.scope_guard(fluid.Scope()):
        with fluid.program_guard(main, startup):
            training = build(d)
        folder = Path(name)
        for program, file in ((main, "main.pdmodel"), (startup, "startup.pdmodel")):
            program.desc._set_version()
            (folder / file).write_bytes(program.desc.serialize_to_string())
        executor = fluid.Executor(release.CPU)
        executor.run(startup)
        save = fluid.io if release.MAJOR == 1 else paddle.distributed.io
        save.save_persistables(executor, str(folder / "first"), main)
        steps = train_in_paddle(main, training)

        model, first = folder / "main.pdmodel", f"--params={folder}/first"
        words = [model, f"--loss={training.loss.name}", *feed_words(training.feeds, folder)]
        losses = train_in_skiff(skiff, [*words, first], folder / "followed")
        fresh = train_in_skiff(
            skiff, [*words, f"--startup={folder}/startup.pdmodel"], folder / "new"
        )
        names = [metric.name for metric in training.metrics]
        metrics = skiff.run(model, training.feeds, names, flags=[first]) if names else []

    expected = np.array([step[0].array.mean() for step in steps], "float64")
    if not (expected[-1] < expected[0] and fresh[-1] < fresh[0]):
        raise Mismatch(f"no training: Paddle has {expected}, and skiff from its startup {fresh}")
    for name, got, wanted in zip(names, metrics, steps[0][1:]):
        require_close(name, got, wanted, TOLERANCE)
    return require_close("the losses", Tensor(np.array(losses)), Tensor(expected), TOLERANCE)
