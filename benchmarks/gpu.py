"""Times the core operators and ResNet-50 beside PyTorch and torchvision, on a GPU.

    python3 benchmarks/gpu.py build/bin/timed_runs [--place=cpu]

Results are compared first, and a wrong one fails the run; a missed target does not. Contenders take
turns, and each is timed as a caller sees it: from the call until the device is idle, with tensors
already there. TF32 is off on both sides, except in the row that names it.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import torch

import cases
import gpu_cases
from cases import CORE, NETWORK, REARRANGING, ROI_ALIGN, Case, Failure
from timing import race

ROUNDS = 7
ROUND_MS = 30
TOLERANCES = {"float32": 1e-4, "tf32": 1e-2}
# The least that PyTorch's time over skiff's should be, and the least share of a copy's bandwidth.
SPEEDUPS = {CORE: 1, REARRANGING: 1, ROI_ALIGN: 2, NETWORK: 2}
BANDWIDTH = 0.8


def measure(case: Case, variant: str, driver: Path, place: str) -> str:
    precision = "tf32" if variant == "tf32" else "float32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = variant == "tf32"
    with tempfile.TemporaryDirectory() as folder, torch.set_grad_enabled(variant == "backward"):
        peer = cases.prepare(case, variant == "backward", Path(folder))
        with cases.process_timer([str(driver), folder, place, precision]) as skiff:
            got = cases.read_result(Path(folder)).to(place)
            cases.require_close(got, peer(), TOLERANCES[precision])
            timers = {"skiff": skiff, "torch": cases.torch_timer(peer, place)}
            if case.kind == REARRANGING:
                timers["copy"] = cases.copy_timer(case, place)
            ours, theirs, *copy = map(statistics.median, race(timers, ROUNDS, ROUND_MS).values())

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
    for case in gpu_cases.cases(args.place):
        for variant in ("forward", "tf32" if case.kind == NETWORK else "backward"):
            try:
                row = measure(case, variant, args.driver.resolve(), args.place)
            except Failure as failure:
                row, failed = f"FAILED: {failure}", True
            print(f"{case.name + ' ' + variant:34} {row}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
