"""Measures whole models beside the peers, and prints Markdown tables. benchmarks/run sets it up."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import chart
from agreement import MAX_FLOAT32_ERROR, error
from contenders import Contender, Skiff, start_peer
from peers import IN_FLOAT32, PEERS, Job, openvino_choices
from timing import Times, median_ratio, milliseconds, print_header, print_row, race, take_turns
from works import AS_INSTALLED, OPENVINO, all_works, install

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
OCR = ("ppocr_v4_det", "ppocr_v4_rec", "ppocr_v2_cls")
FLOAT32, INT16 = "skiff", "skiff int16"


@dataclass(frozen=True)
class Race:
    title: str
    threads: int
    times: Times
    errors: dict[str, float]

    def speedup(self, ours: str, theirs: str) -> float | None:
        if theirs not in self.times:
            return None
        return median_ratio(self.times[theirs], self.times[ours])


def measure_error(skiff: Skiff, name: str, contender: Contender) -> float:
    found = error(skiff.job.work, contender.result(), skiff.result())
    if name not in (INT16, AS_INSTALLED) and not found <= MAX_FLOAT32_ERROR:
        sys.exit(f"{name} and skiff differ by {found:.1e} on {skiff.job.work.title}")
    return found


def measure_repeated(skiff: Skiff, peers: list[str], statistic: str, rounds: int) -> Race:
    job = skiff.job
    others: dict[str, Contender] = {INT16: skiff.in_int16()}
    with ExitStack() as stack:
        for name in peers:
            if name not in job.work.unread_by:
                others[name] = stack.enter_context(start_peer(name, job))
        errors = {name: measure_error(skiff, name, one) for name, one in others.items()}
        everyone: dict[str, Contender] = {FLOAT32: skiff, **others}
        timers = {name: partial(one.repeat, statistic) for name, one in everyone.items()}
        times = race(timers, rounds, BLOCK_MS, PAUSE_SECONDS * (job.threads > 1))
    return Race(job.work.title, job.threads, times, errors)


def measure_fresh(skiff: Skiff, peers: list[str], measure: Callable[[Contender], float]) -> Race:
    def in_new_process(name: str) -> float:
        with start_peer(name, skiff.job) as peer:
            measure_error(skiff, name, peer)
            return measure(peer)

    ours = {FLOAT32: partial(measure, skiff), INT16: partial(measure, skiff.in_int16())}
    times = take_turns(ours | {name: partial(in_new_process, name) for name in peers}, FRESH_ROUNDS)
    return Race(skiff.job.work.model, skiff.job.threads, times, {})


def cell(value: float | None, style: str = ".2f") -> str:
    return "" if value is None else format(value, style)


def print_times(title: str, races: list[Race], peers: list[str]) -> None:
    names = [FLOAT32, INT16, *peers]
    print_header(f"{title}, ms", "threads", *names)
    for one in races:
        shown = [milliseconds(one.times[name]) if name in one.times else "" for name in names]
        print_row([one.title, one.threads, *shown])


def print_speedups(races: list[Race], peers: list[str]) -> None:
    pairs = [(FLOAT32, peer) for peer in peers]
    pairs += [(INT16, peer) for peer in (OPENVINO, AS_INSTALLED) if peer in peers]
    titles = [f"{'int16' if ours == INT16 else 'float32'} over {theirs}" for ours, theirs in pairs]
    print_header(f"threads: {races[0].threads}", *titles)
    for one in races:
        print_row([one.title, *(cell(one.speedup(*pair)) for pair in pairs)])
    columns = [[x for one in races if (x := one.speedup(*pair))] for pair in pairs]
    for title, summary in (("geometric mean", statistics.geometric_mean), ("lowest", min)):
        print_row([f"**{title}**", *(cell(summary(xs) if xs else None) for xs in columns)])


def print_errors(races: list[Race], peers: list[str]) -> None:
    print_header("error", INT16, *peers)
    for one in races:
        print_row([one.title, *(cell(one.errors.get(name), ".0e") for name in (INT16, *peers))])


def print_repeated(skiffs: list[Skiff], args: argparse.Namespace) -> None:
    for threads in args.threads:
        races = [measure_repeated(s.on(threads), args.peers, "median", args.rounds) for s in skiffs]
        print_speedups(races, args.peers)
        print_times("a run", races, args.peers)
        if threads == args.threads[0]:
            print_errors(races, args.peers)
            bars = {
                one.title: {name: x for name in args.peers if (x := one.speedup(INT16, name))}
                for one in races
            }
            (args.work / "speed.svg").write_text(chart.draw(bars, args.peers))


def print_widths(recogniser: Skiff, args: argparse.Namespace) -> None:
    skiffs = [recogniser.on(threads, fixed_shape=False) for threads in args.threads]
    races = [measure_fresh(one, args.peers, lambda racer: racer.widths(WIDTHS)) for one in skiffs]
    print_times("200 new widths", races, args.peers)


def print_busy(skiffs: list[Skiff], args: argparse.Namespace) -> None:
    """By the mean, since a median would hide the runs that waited for a core."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            races = [measure_repeated(one.on(2), args.peers, "mean", args.rounds) for one in skiffs]
        finally:
            neighbour.kill()
    print_times("beside a busy process", races, args.peers)


def print_start(skiffs: list[Skiff], peers: list[str]) -> None:
    races = [measure_fresh(one, peers, lambda contender: contender.start()) for one in skiffs]
    print_times("load and first run", races, peers)
    print_header("skiff", "load ms", "in int16", "peak MiB", "in int16")
    for one in skiffs:
        both = {FLOAT32: one, INT16: one.in_int16()}
        loads = take_turns({name: skiff.load for name, skiff in both.items()}, 3 * FRESH_ROUNDS)
        peaks = [f"{skiff.peak_mib():.0f}" for skiff in both.values()]
        print_row([one.job.work.model, *map(milliseconds, loads.values()), *peaks])


def print_machine(bin_folder: Path, peers: list[str]) -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    peak = float(subprocess.check_output([bin_folder / "fma_peak"]))
    print(f"{cpu.get('model name')} (family {cpu.get('cpu family')}), {peak:.0f} GFLOP/s a core.")
    for name, settings in ((OPENVINO, IN_FLOAT32), (AS_INSTALLED, {})):
        if name in peers:
            precision, kernel = openvino_choices(settings)
            print(f"{name} uses {precision}, with kernels such as {kernel}.")


def main() -> None:
    works = all_works()
    names = list(dict.fromkeys(work.model for work in works))
    parser = argparse.ArgumentParser(prog="benchmarks/run models")
    parser.add_argument("models", type=Path, nargs="+", help="the folders that hold the models")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--avx2", action="store_true", help="hold skiff and OpenVINO to AVX2")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.avx2:
        # OpenVINO has a limit for oneDNN and one for its own kernels, and crashes if they differ.
        os.environ |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2"}
        os.environ["SKIFF_MAX_ISA"] = "avx2"
        args.peers = [OPENVINO]

    executable, folder = args.bin / "skiff", args.work / "models"
    found = [name for name in args.only if install(executable, args.models, folder / name)]
    if missing := [name for name in args.only if name not in found]:
        print(f"Not found: {', '.join(missing)}. docs/performance.md says where to get them.")
    print_machine(args.bin, args.peers)
    skiffs = [Skiff(executable, Job(w, folder / w.model)) for w in works if w.model in found]
    singles = {one.job.work.model: one for one in skiffs if one.job.work.shape[0] == 1}
    ocr = [singles[name] for name in OCR if name in singles]
    if "repeated" in args.tables:
        print_repeated(skiffs, args)
    if "widths" in args.tables and "ppocr_v4_rec" in singles:
        print_widths(singles["ppocr_v4_rec"], args)
    if "busy" in args.tables:
        print_busy(ocr, args)
    if "start" in args.tables:
        starting = (*OCR, "mobilenet_v2", "resnet50", "encoder")
        print_start([singles[name] for name in starting if name in singles], args.peers)


if __name__ == "__main__":
    main()
