"""Measures skiff beside its peers, and prints a Markdown table. benchmarks/run sets it up.

Results are compared before anything is timed. The contenders then take turns in short blocks, and
each speed-up is the median of the ratios within a round, so that a machine's drift cancels.
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from peers import PEERS, Array, Job

WORK = [
    ("ppocr_v4_det", (1, 3, 640, 640)),
    ("ppocr_v4_rec", (1, 3, 48, 320)),
    ("ppocr_v4_rec", (6, 3, 48, 320)),
    ("ppocr_v2_cls", (1, 3, 48, 192)),
    ("mobilenet_v2", (1, 3, 224, 224)),
    ("resnet50", (1, 3, 224, 224)),
]
BLOCK_MS = 400
WARMUP_RUNS = 3
# Idle workers spin for a while before they sleep, and must not do so in the next one's turn.
PAUSE_SECONDS = 0.25


class Contender(Protocol):
    def result(self) -> Array: ...

    def median_ms(self, runs: int) -> float: ...


class Skiff:
    """Its command line, in a new process for each block."""

    def __init__(self, executable: Path, job: Job, x: Path) -> None:
        self.executable = executable
        self.arguments = [str(job.model), f"{job.input}={x}", f"--threads={job.threads}", "--json"]
        self.out = job.work / "out"

    def call(self, command: str, *flags: str) -> dict[str, Any]:
        line = [str(self.executable), command, *self.arguments, *flags]
        return dict(json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout))

    def result(self) -> Array:
        report = self.call("run", f"--out={self.out}")
        return np.asarray(np.load(self.out / report["outputs"][0]["file"]))

    def median_ms(self, runs: int) -> float:
        return float(self.call("bench", f"--warmup={WARMUP_RUNS}", f"--runs={runs}")["median_ms"])


def serve(name: str, job: Job, file: Path, connection: Connection) -> None:
    """A peer's process: sends its result, then answers each count of runs with their median."""
    run = PEERS[name](job)
    x = np.load(file)
    connection.send(np.array(run(x)))
    while True:
        times = []
        for _ in range(WARMUP_RUNS + connection.recv()):
            start = time.perf_counter()
            run(x)
            times.append((time.perf_counter() - start) * 1000)
        connection.send(statistics.median(times[WARMUP_RUNS:]))


class Peer:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.first: Array = connection.recv()

    def result(self) -> Array:
        return self.first

    def median_ms(self, runs: int) -> float:
        self.connection.send(runs)
        return float(self.connection.recv())


@contextmanager
def start_peer(name: str, job: Job, x: Path) -> Iterator[Peer]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(name, job, x, theirs))
    process.start()
    theirs.close()
    try:
        yield Peer(ours)
    finally:
        process.kill()
        process.join()


def make_input(shape: tuple[int, ...]) -> Array:
    """Lines of dark strokes on white. On plain noise a detector outputs zeros, proving little."""
    rng = np.random.default_rng(0)
    height, width = shape[2:]
    strokes = rng.random((height // 4, width // 2)).repeat(4, axis=0).repeat(2, axis=1) < 0.4
    in_line = (np.arange(height) % 48 // 16 == 1)[:, None]
    page = np.where(strokes & in_line, -1, 1)
    return np.asarray(page + rng.normal(0, 0.05, shape), np.float32)


def measure(skiff: Path, job: Job, rounds: int) -> dict[str, list[float]]:
    """Each contender's median milliseconds in each round."""
    x = job.work / "x.npy"
    np.save(x, make_input(job.shape))
    with ExitStack() as stack:
        contenders: dict[str, Contender] = {"skiff": Skiff(skiff, job, x)}
        ours = contenders["skiff"].result()
        for name in PEERS:
            contenders[name] = stack.enter_context(start_peer(name, job, x))
            np.testing.assert_allclose(
                ours, contenders[name].result(), rtol=1e-3, atol=2e-4, err_msg=f"against {name}"
            )

        runs = {
            name: max(5, round(BLOCK_MS / one.median_ms(3))) for name, one in contenders.items()
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(rounds):
            for name in list(contenders)[:: -1 if turn % 2 else 1]:
                time.sleep(PAUSE_SECONDS)
                times[name].append(contenders[name].median_ms(runs[name]))
        return times


def table_row(job: Job, times: dict[str, list[float]]) -> list[str]:
    cells = [f"{job.model.name} {'×'.join(map(str, job.shape))}", str(job.threads)]
    cells.append(f"{statistics.median(times['skiff']):.3g}")
    for name in PEERS:
        ratios = [theirs / ours for theirs, ours in zip(times[name], times["skiff"], strict=True)]
        cells.append(f"{statistics.median(times[name]):.3g} ({statistics.median(ratios):.2f}×)")
    return cells


def prepare(skiff: Path, source: Path, work: Path) -> tuple[Path, str]:
    """A copy of the model with seeded values for the weights it lacks, and its input's name."""
    folder = work / "models" / source.name
    shutil.rmtree(folder, ignore_errors=True)
    convert = ["convert", str(source), "--random_weights", f"--out={folder}/inference.pdmodel"]
    subprocess.run([skiff, *convert], check=True, stdout=subprocess.DEVNULL)
    report = json.loads(subprocess.check_output([skiff, "inspect", folder, "--json"]))
    return folder, report["inputs"][0]["name"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument(
        "models",
        type=Path,
        nargs="?",
        default=Path(__file__).resolve().parents[2] / "shared" / "models",
        help=f"the folder that holds {', '.join(dict(WORK))}",
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=list(dict(WORK)), default=list(dict(WORK)))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--skiff", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    jobs = []
    for name, shape in WORK:
        if name not in args.only:
            continue
        if not (args.models / name).is_dir():
            sys.exit(f"{args.models / name} is missing; docs/performance.md says where to get it")
        folder, feed = prepare(args.skiff, args.models / name, args.work)
        jobs += [Job(folder, feed, shape, threads, args.work) for threads in args.threads]

    header = ["model", "threads", "skiff ms", *(f"{name} ms (speed-up)" for name in PEERS)]
    for cells in (header, ["---"] * len(header)):
        print("|", " | ".join(cells), "|")
    for job in jobs:
        cells = table_row(job, measure(args.skiff, job, args.rounds))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
