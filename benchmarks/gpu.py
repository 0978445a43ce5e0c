"""Times the core operators and ResNet-50 beside PyTorch and torchvision, on a GPU.

    python3 benchmarks/gpu.py build/bin/timed_runs [--place=cpu]

Results are compared first, and a wrong one fails the run; a missed target does not. Contenders take
turns, and each is timed as a caller sees it: from the call until the device is idle, with tensors
already there. TF32 is off on both sides, except in the row that names it.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from gpu_cases import CORE, NETWORK, REARRANGING, ROI_ALIGN, Case, cases

ROUNDS = 7
ROUND_MS = 30
# Of the norm of the difference, relative to that of PyTorch's result.
TOLERANCES = {"float32": 1e-4, "tf32": 1e-2}
# The least that PyTorch's time over skiff's should be, and the least share of a copy's bandwidth.
SPEEDUPS = {CORE: 1, REARRANGING: 1, ROI_ALIGN: 2, NETWORK: 2}
BANDWIDTH = 0.8

Timer = Callable[[int], float]  # from a number of runs to their mean in milliseconds


class Failure(Exception):
    """skiff gave a wrong result, or none."""


def torch_timer(run: Callable[[], object], place: str) -> Timer:
    wait: Callable[[], None] = torch.cuda.synchronize if place == "cuda" else lambda: None

    def timer(runs: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(runs):
            run()
            wait()
        return (time.perf_counter() - start) * 1000 / runs

    return timer


@contextmanager
def skiff_timer(command: list[str]) -> Iterator[Timer]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def answer() -> str:
            line = process.stdout.readline() if process.stdout else ""
            if not line:
                raise Failure(f"timed_runs ended with {process.wait()}")
            return line

        def timer(runs: int) -> float:
            print(runs, file=process.stdin, flush=True)
            return float(answer())

        answer()
        yield timer


def race(timers: list[Timer]) -> list[float]:
    """The median of each, over rounds in which they take turns."""
    for timer in timers:
        timer(3)  # skiff records its graph in the second run.
    counts = [max(1, round(ROUND_MS / timer(1))) for timer in timers]
    rounds = [[t(n) for t, n in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def prepare(case: Case, backward: bool, folder: Path) -> Callable[[], Tensor]:
    """Writes what timed_runs reads, and returns PyTorch's side."""
    x = case.inputs["x"].detach().requires_grad_(backward)
    arrays = case.inputs | case.weights
    if backward:
        out = case.peer(x)
        arrays["cotangent"] = torch.randn_like(out)
    (folder / "program.pbtxt").write_text(case.program())
    for name, tensor in arrays.items():
        tensor.detach().contiguous().cpu().numpy().tofile(folder / name)
    if backward:
        return lambda: torch.autograd.grad(out, x, arrays["cotangent"], retain_graph=True)[0]
    return lambda: case.peer(x)


def measure(case: Case, variant: str, driver: Path, place: str) -> str:
    precision = "tf32" if variant == "tf32" else "float32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = variant == "tf32"
    with tempfile.TemporaryDirectory() as folder, torch.set_grad_enabled(variant == "backward"):
        peer = prepare(case, variant == "backward", Path(folder))
        with skiff_timer([str(driver), folder, place, precision]) as skiff:
            expected = peer().flatten()
            data = bytearray((Path(folder) / "result").read_bytes())
            got = torch.frombuffer(data, dtype=torch.float32).to(place)
            if len(got) != len(expected):
                raise Failure(f"{len(got)} elements, expected {len(expected)}")
            error = float((got - expected).norm() / expected.norm())
            if not error <= TOLERANCES[precision]:
                raise Failure(f"off by {error:.1e}")

            timers = [skiff, torch_timer(peer, place)]
            if case.kind == REARRANGING:
                # It reads and writes as many bytes as the operator does.
                moved = case.inputs["x"].numel() + case.peer(case.inputs["x"]).numel()
                source, target = torch.randn(2, moved // 2, device=place)
                timers.append(torch_timer(lambda: target.copy_(source), place))
            ours, theirs, *copy = race(timers)

    def verdict(met: bool) -> str:
        return ("met" if met else "MISSED") if place == "cuda" else "for a GPU"

    least = SPEEDUPS[case.kind]
    row = f"{ours:9.3f} {theirs:10.3f} {theirs / ours:7.2f}x"
    row += f"  {least}x: {verdict(theirs / ours >= least)}"
    if copy:
        share = copy[0] / ours
        row += f"; {share:.0%} of a copy, {BANDWIDTH:.0%}: {verdict(share >= BANDWIDTH)}"
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description="Times skiff beside PyTorch and torchvision.")
    parser.add_argument("driver", type=Path, help="the program timed_runs")
    parser.add_argument("--place", choices=["cuda", "cpu"], default="cuda", help="cpu is a trial")
    args = parser.parse_args()
    torch.manual_seed(0)
    hardware = torch.cuda.get_device_name() if args.place == "cuda" else "the CPU, at small sizes"
    print(f"On {hardware}, beside PyTorch {torch.__version__}")
    print(f"{'':34} {'skiff ms':>9} {'PyTorch ms':>10} {'speedup':>8}  targets", flush=True)

    failed = False
    for case in cases(args.place):
        for variant in ("forward", "tf32" if case.kind == NETWORK else "backward"):
            try:
                row = measure(case, variant, args.driver.resolve(), args.place)
            except Failure as failure:
                row, failed = f"FAILED: {failure}", True
            print(f"{case.name + ' ' + variant:34} {row}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
