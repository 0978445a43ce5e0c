"""Measures whole models beside the peers, and prints Markdown tables. benchmarks/run sets it up."""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

import chart
from contenders import Contender, Skiff, start_peer
from peers import PEERS, Job
from timing import Times, median_ratio, milliseconds, print_header, print_row, race, take_turns
from works import all_works, install

BLOCK_MS = 300
PAUSE_SECONDS = 0.2
# Each of these takes a new process for every peer.
FRESH_ROUNDS = 3
# The first is the one that every contender has seen.
WIDTHS = [
    320,
    *np.random.default_rng(0).permutation([*range(120, 320, 2), *range(322, 522, 2)]).tolist(),
]
TABLES = ["repeated", "widths", "busy", "start"]
COLUMNS = ["skiff ms", *PEERS]
OCR = ("ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls")


def require_agreement(skiff: Skiff, peer: Contender, name: str) -> None:
    np.testing.assert_allclose(peer.result(), skiff.result(), rtol=1e-3, atol=2e-4, err_msg=name)


def measure_repeated(skiff: Skiff, statistic: str, rounds: int) -> Times:
    contenders: dict[str, Contender] = {"skiff": skiff}
    with ExitStack() as stack:
        for name in ["Paddle Inference"] if skiff.job.work.paddle_only else PEERS:
            contenders[name] = stack.enter_context(start_peer(name, skiff.job))
            require_agreement(skiff, contenders[name], name)
        timers = {name: partial(one.repeat, statistic) for name, one in contenders.items()}
        return race(timers, rounds, BLOCK_MS, PAUSE_SECONDS * (skiff.job.threads > 1))


def measure_fresh(skiff: Skiff, measure: Callable[[Contender], float]) -> Times:
    def in_new_process(name: str) -> float:
        with start_peer(name, skiff.job) as peer:
            require_agreement(skiff, peer, name)
            return measure(peer)

    peers = {name: partial(in_new_process, name) for name in PEERS}
    return take_turns({"skiff": partial(measure, skiff), **peers}, FRESH_ROUNDS)


def speedups(times: Times) -> dict[str, float]:
    return {name: median_ratio(times[name], times["skiff"]) for name in PEERS if name in times}


def cells(times: Times) -> list[str]:
    shown = {name: f"{milliseconds(times[name])} ({x:.2f}×)" for name, x in speedups(times).items()}
    return [milliseconds(times["skiff"]), *(shown.get(name, "") for name in PEERS)]


def print_repeated(skiffs: list[Skiff], args: argparse.Namespace) -> None:
    peak = float(subprocess.check_output([args.bin / "fma_peak"]))
    print_header("model", "threads", *COLUMNS, f"of {peak:.0f} GFLOP/s a core")
    bars = {}
    for one in skiffs:
        for threads in args.threads:
            skiff = one.on(threads)
            times = measure_repeated(skiff, "median", args.rounds)
            flops = skiff.flops()
            seconds = statistics.median(times["skiff"]) / 1000
            share = f"{flops / seconds / (peak * 1e9 * threads):.0%}" if flops else ""
            print_row([skiff.job.work.title, threads, *cells(times), share])
            if threads == args.threads[0]:
                bars[skiff.job.work.title] = speedups(times)
    (args.work / "speed.svg").write_text(chart.draw(bars, list(PEERS)))


def print_widths(recogniser: Skiff, args: argparse.Namespace) -> None:
    print_header("200 new widths", "threads", *COLUMNS)
    for threads in args.threads:
        skiff = recogniser.on(threads, fixed_shape=False)
        times = measure_fresh(skiff, lambda contender: contender.widths(WIDTHS))
        print_row([skiff.job.work.model, threads, *cells(times)])


def print_busy(skiffs: list[Skiff], rounds: int) -> None:
    """By the mean, since a median would hide the runs that waited for a core."""
    print_header("beside a busy process", "threads", *COLUMNS)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            for skiff in skiffs:
                times = measure_repeated(skiff.on(2), "mean", rounds)
                print_row([skiff.job.work.model, 2, *cells(times)])
        finally:
            neighbour.kill()


def print_start(skiffs: list[Skiff]) -> None:
    print_header("load and first run", *COLUMNS, "skiff's peak MiB")
    for skiff in skiffs:
        times = measure_fresh(skiff, lambda contender: contender.start())
        print_row([skiff.job.work.model, *cells(times), f"{skiff.peak_mib():.0f}"])


def main() -> None:
    works = all_works()
    names = list(dict.fromkeys(work.model for work in works))
    parser = argparse.ArgumentParser(prog="benchmarks/run models")
    parser.add_argument("models", type=Path, help="the folder that holds the models")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    executable, folder = args.bin / "skiff", args.work / "models"
    for name in args.only:
        install(executable, args.models / name, folder / name)
    skiffs = [Skiff(executable, Job(w, folder / w.model)) for w in works if w.model in args.only]
    singles = {one.job.work.model: one for one in skiffs if one.job.work.shape[0] == 1}
    ocr = [singles[name] for name in OCR if name in singles]
    if "repeated" in args.tables:
        print_repeated(skiffs, args)
    if "widths" in args.tables and "ppocr_v4_rec" in singles:
        print_widths(singles["ppocr_v4_rec"], args)
    if "busy" in args.tables:
        print_busy(ocr, args.rounds)
    if "start" in args.tables:
        print_start(
            [singles[name] for name in (*OCR, "mobilenet_v2", "resnet50") if name in singles]
        )


if __name__ == "__main__":
    main()
