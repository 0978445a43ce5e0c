"""Times training on two single-threaded ranks beside one process. benchmarks/run sets it up."""

import argparse
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from timing import median_ratio, milliseconds, print_header, print_row, take_turns
from training import NETWORKS, Network, write_batches

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "-n", "2"]
OVER_TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
WAYS = {
    "one process": ([], []),
    "two ranks, half a batch each": (MPIRUN, ["split"]),
    "the same over TCP": (MPIRUN + OVER_TCP, ["split"]),
    "two ranks, a batch each": (MPIRUN, ["each"]),
}
# What the projection assumes: gigabits a second, and the seconds that a message takes to arrive.
LINKS = {"10 Gb/s Ethernet": (10, 30e-6), "100 Gb/s InfiniBand": (100, 2e-6)}
MACHINES = 64
# As skiff packs them.
BUCKET_BYTES = 4 << 20


def project(compute_ms: float, gradient_bytes: int, gigabits: float, latency: float) -> float:
    """The milliseconds of a step, with a ring's traffic and a tree's latency in each collective."""
    collectives = 3 + gradient_bytes // BUCKET_BYTES
    sent = 2 * gradient_bytes * (MACHINES - 1) / MACHINES
    waits = collectives * 2 * np.log2(MACHINES) * latency
    return compute_ms + 1000 * float(sent * 8 / (gigabits * 1e9) + waits)


def measure(train_step: Path, work: Path, network: Network, rounds: int) -> list[object]:
    """Prints a row for each way, and returns the row of the projection."""
    warmup = network.warmup_steps + 1
    losses, waits = {}, {name: list[float]() for name in WAYS}

    def block(name: str) -> float:
        launcher, sharing = WAYS[name]
        steps = str(warmup + 2 * network.block_steps)
        command = [*launcher, str(train_step), str(work), network.name, "1", steps, *sharing]
        rows = np.loadtxt(subprocess.check_output(command, text=True).splitlines())
        losses[name] = rows[:5, 0]
        waits[name].append(float(np.median(rows[warmup:, 3])))
        return float(np.median(rows[warmup:, 1]))

    times = take_turns({name: partial(block, name) for name in WAYS}, rounds)
    for name, (_, sharing) in WAYS.items():
        if network.name == "plain" and sharing == ["split"]:
            np.testing.assert_allclose(losses[name], losses["one process"], atol=1e-5)
        batches = 2 if sharing == ["each"] else 1
        speedup = batches * median_ratio(times["one process"], times[name])
        compute = [step - wait for step, wait in zip(times[name], waits[name], strict=True)]
        figures = [milliseconds(compute), milliseconds(waits[name]), f"{speedup:.2f}×"]
        print_row([network.name, name, *figures])

    gradient_bytes = sum(file.stat().st_size for file in work.glob("*.[wb]_0"))
    alone = statistics.median(times["one process"])
    # With its packing and waiting. Only noise can make that faster than one process.
    shared = max(alone, statistics.median(times["two ranks, a batch each"]))
    steps = [project(shared, gradient_bytes, *link) for link in LINKS.values()]
    cells = [f"{milliseconds([step])} ms, {MACHINES * alone / step:.0f}×" for step in steps]
    return [network.name, f"{gradient_bytes / 1e6:.1f}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run scaling")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    print_header("network", "way", "compute ms", "communication ms", "samples a second")
    projections = []
    for network, rounds in ((NETWORKS[0], 7), (NETWORKS[-1], 3)):
        with tempfile.TemporaryDirectory() as work:
            write_batches(Path(work), network)
            projections.append(measure(args.bin / "train_step", Path(work), network, rounds))
    print_header(f"projected to {MACHINES} machines", "gradients, MB", *LINKS)
    for row in projections:
        print_row(row)


if __name__ == "__main__":
    main()
