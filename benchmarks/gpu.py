"""Times ResNet-50 and single operators beside PyTorch and torchvision, on a GPU.

    python3 benchmarks/gpu.py build/bin/timed_runs [--place=cpu] [--only=PATTERN]

Results are compared first, and a wrong one fails the run; a missed target does not. Contenders take
turns, and each is timed as a caller sees it: from the call until the device is idle, with tensors
already there. PyTorch runs eagerly, and again as a CUDA graph with its batch norms folded.
Its cuDNN picks algorithms by timing them. TF32 is off on both sides, except in rows that name it.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import cases
import gpu_cases
import gpu_resnet
from cases import REARRANGING, ROI_ALIGN, Case, Failure
from timing import median_ratio, milliseconds, print_header, print_row, race

ROUNDS = 7
ROUND_MS = 15
TOLERANCES = {"float32": 1e-4, "tf32": 1e-2, "float16": 1e-2}
STEP_TOLERANCE = 0.1
BANDWIDTH = 0.8  # the least share of a copy's that a rearranging operator should have


@dataclass
class Peer:
    expected: Tensor
    eager: Callable[[], Tensor]
    to_capture: Callable[[], Tensor]


@dataclass
class Contest:
    case: Case
    variant: str
    precision: str
    target: float | None  # the least that eager PyTorch's time over skiff's should be
    prepare: Callable[[Path], Peer]  # also writes what timed_runs reads


def operator_peer(case: Case, backward: bool, folder: Path) -> Peer:
    run = cases.prepare(case, backward, folder)
    return Peer(run(), run, run)


def network_peer(case: Case, precision: str, folder: Path) -> Peer:
    cases.write(case, case.inputs | case.weights, folder)
    exact = gpu_resnet.peer(case, "float32", folded=False)
    expected = exact()
    if "labels" in case.inputs:
        (folder / "train").write_text(f"{gpu_resnet.RATE}\n")
        expected = torch.stack([expected, exact()])
    eager, folded = (gpu_resnet.peer(case, precision, folded) for folded in (False, True))
    return Peer(expected, eager, folded)


def contests(place: str) -> Iterator[Contest]:
    on_gpu = place == "cuda"
    for batch, training in (
        ((1, False), (64, False), (32, True)) if on_gpu else ((1, False), (2, True))
    ):
        case = gpu_resnet.resnet50(batch, training, place)
        for precision in list(TOLERANCES)[: (2 if training else 3) if on_gpu else 1]:
            target = (3 if batch == 1 else 1) if precision == "float16" else None
            yield Contest(
                case, precision, precision, target, partial(network_peer, case, precision)
            )
    for case in gpu_cases.cases(place):
        target = {ROI_ALIGN: 2, gpu_cases.LINES: None}.get(case.kind, 1)
        for variant in ("forward",) if case.kind == gpu_cases.LINES else ("forward", "backward"):
            prepare = partial(operator_peer, case, variant == "backward")
            yield Contest(case, variant, "float32", target, prepare)


def captured(run: Callable[[], Tensor]) -> Callable[[], None]:
    for _ in range(3):
        run()
    graph = torch.cuda.CUDAGraph()
    # A backward pass runs on the stream of its forward pass.
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        run()
    return partial(graph.replay)


def allow_tf32(allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allowed


def measure(contest: Contest, driver: Path, place: str) -> list[str]:
    precision = contest.precision
    with tempfile.TemporaryDirectory() as folder:
        allow_tf32(False)
        peer = contest.prepare(Path(folder))
        allow_tf32(precision == "tf32")
        with cases.process_timer([str(driver), folder, place, precision]) as skiff:
            got = cases.read_result(Path(folder), peer.expected.dtype).to(place)
            cases.require_close(got, peer.expected, TOLERANCES[precision])
            if "labels" in contest.case.inputs and contest.case.kind == "network":
                # One step changes the loss so little that zero gradients would pass the above.
                cases.require_close(got.diff(), peer.expected.diff(), STEP_TOLERANCE)
            timers = {"skiff": skiff, "eager": cases.torch_timer(peer.eager, place)}
            graph = captured(peer.to_capture) if place == "cuda" else peer.to_capture
            timers["graph"] = cases.torch_timer(graph, place)
            if contest.case.kind == REARRANGING:
                timers["copy"] = cases.copy_timer(contest.case, place)
            times = race(timers, ROUNDS, ROUND_MS)

    ratios = {name: median_ratio(each, times["skiff"]) for name, each in times.items()}
    targets = []
    if contest.target is not None:
        targets.append(
            f"{contest.target}: {'met' if ratios['eager'] >= contest.target else 'MISSED'}"
        )
    if "copy" in ratios:
        verdict = "met" if ratios["copy"] >= BANDWIDTH else "MISSED"
        targets.append(f"{ratios['copy']:.0%} of a copy, {BANDWIDTH:.0%}: {verdict}")
    speedups = [f"{ratios[name]:.2f}" for name in ("eager", "graph")]
    return [milliseconds(times["skiff"]), *speedups, "; ".join(targets)]


def main() -> int:
    parser = argparse.ArgumentParser(description="Times skiff beside PyTorch and torchvision.")
    parser.add_argument("driver", type=Path, help="the program timed_runs")
    parser.add_argument("--place", choices=["cuda", "cpu"], default="cuda", help="cpu is a trial")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    if args.place == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    hardware = torch.cuda.get_device_name() if args.place == "cuda" else "the CPU, at small sizes"
    print(f"On {hardware}, beside PyTorch {torch.__version__}")
    print_header("work", "skiff ms", "speedup over eager", "over a CUDA graph", "targets")

    failed = False
    for contest in contests(args.place):
        name = f"{contest.case.name}, {contest.variant}"
        if not re.search(args.only, name):
            continue
        try:
            row = measure(contest, args.driver.resolve(), args.place)
        except (Failure, RuntimeError) as failure:  # PyTorch raises the second.
            row, failed = [f"FAILED: {failure}"], True
        print_row([name, *row])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
