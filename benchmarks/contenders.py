"""skiff and its peers, each in a process of its own, behind one interface. Times are in ms."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from command import call
from peers import INT8_PEERS, PEERS, Job
from works import Array, Feeds, page

WARMUP_RUNS = 2


class Contender(Protocol):
    def result(self) -> Array: ...

    def start(self) -> float:
        """Loading the model and its first run, in a new process."""

    def repeat(self, statistic: str, runs: int) -> float:
        """The "median" or the "mean" of so many runs."""

    def widths(self, widths: list[int]) -> float:
        """The mean of one run at each."""


class Skiff:
    """Its command line, in a new process for each measurement."""

    def __init__(self, executable: Path, job: Job, precision: str = "float32") -> None:
        self.executable, self.job, self.precision = executable, job, precision
        self.inputs = []
        for name, array in job.work.feeds.items():
            np.save(file := job.folder / f"{name}_{len(array)}.npy", array)
            self.inputs.append(f"{name}={file}")
        if job.work.lengths:
            self.inputs.append(f"{job.work.input}:lod={','.join(map(str, job.work.lengths))}")

    def on(self, threads: int, fixed_shape: bool = True) -> "Skiff":
        return Skiff(self.executable, replace(self.job, threads=threads, fixed_shape=fixed_shape))

    def in_int16(self) -> "Skiff":
        return Skiff(self.executable, self.job, "int16")

    def call(self, command: str, *words: str) -> dict[str, Any]:
        flags = [f"--threads={self.job.threads}", f"--precision={self.precision}"]
        return call(self.executable, command, self.job.folder, *words, *flags)

    def bench(self, inputs: list[str], warmup: int, runs: int) -> dict[str, Any]:
        return self.call("bench", *inputs, f"--warmup={warmup}", f"--runs={runs}")

    def result(self) -> Array:
        out = self.job.folder / "out"
        report = self.call("run", *self.inputs, f"--out={out}")
        return np.asarray(np.load(out / report["outputs"][0]["file"]))

    def start(self) -> float:
        report = self.bench(self.inputs, 0, 1)
        return float(report["load_ms"] + report["first_run_ms"])

    def repeat(self, statistic: str, runs: int) -> float:
        return float(self.bench(self.inputs, WARMUP_RUNS - 1, runs)[f"{statistic}_ms"])

    def widths(self, widths: list[int]) -> float:
        work = self.job.work
        shapes = ",".join("x".join(map(str, (*work.shape[:-1], width))) for width in widths)
        return float(self.bench([f"{work.input}:shape={shapes}"], 0, len(widths))["mean_ms"])

    def load(self) -> float:
        return float(self.bench(self.inputs, 0, 1)["load_ms"])

    def peak_mib(self) -> float:
        return float(self.bench(self.inputs, 0, 3)["peak_rss_mb"])


def time_of(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1000


class LoadedPeer:
    def __init__(self, name: str, job: Job) -> None:
        self.work = job.work
        load = (PEERS | INT8_PEERS)[name](job)
        began = time.perf_counter()
        self.run = load()
        self.first = np.array(self.run(self.work.feeds))
        self.start_ms = (time.perf_counter() - began) * 1000

    def result(self) -> Array:
        return self.first

    def start(self) -> float:
        return self.start_ms

    def repeat(self, statistic: str, runs: int) -> float:
        times = [time_of(partial(self.run, self.work.feeds)) for _ in range(WARMUP_RUNS + runs)]
        return float(getattr(statistics, statistic)(times[WARMUP_RUNS:]))

    def widths(self, widths: list[int]) -> float:
        lines: list[Feeds] = [
            {self.work.input: page(*self.work.shape[:-1], width)} for width in widths
        ]
        return statistics.mean(time_of(partial(self.run, line)) for line in lines)


def serve(name: str, job: Job, connection: Connection) -> None:
    peer = LoadedPeer(name, job)
    while True:
        method, arguments = connection.recv()
        connection.send(getattr(peer, method)(*arguments))


class Remote:
    """Passes each call on to a `LoadedPeer`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def forward(*arguments: object) -> object:
            self.connection.send((method, arguments))
            return self.connection.recv()

        return forward


@contextmanager
def start_peer(name: str, job: Job) -> Iterator[Contender]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(name, job, theirs))
    process.start()
    theirs.close()
    try:
        yield Remote(ours)
    finally:
        process.kill()
        process.join()
