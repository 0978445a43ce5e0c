"""Measures a training step beside PyTorch's, and prints a table. benchmarks/run sets it up.

Both start from the same weights and take the same batches. Before anything is timed, their first
losses are compared with PyTorch's in float64. They then take turns in short blocks. In each round
PyTorch counts with its fastest setting, and the speed-up is the median of the rounds' ratios.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
import torchvision
from torch import nn

from timing import fastest, median_ratio, milliseconds, print_header, print_row, take_turns

LOSS_TOLERANCE = 1e-4
NOT_TIMED = "not timed"
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Network:
    name: str
    batch: tuple[int, int, int, int]
    checked_steps: int  # each on a batch of its own
    warmup_steps: int
    block_steps: int


NETWORKS = [
    Network("plain", (64, 1, 28, 28), 20, 5, 25),
    Network("batch_norm", (64, 1, 28, 28), 20, 5, 25),
    Network("resnet18", (16, 3, 224, 224), 2, 1, 1),
]


@dataclass(frozen=True)
class Job:
    executable: Path
    work: Path
    network: Network
    threads: int

    def run_skiff(self, steps: int) -> npt.NDArray[np.float64]:
        """A row of loss, milliseconds, resident kilobytes and more for each step."""
        line = [str(self.executable), str(self.work), self.network.name, str(self.threads)]
        output = subprocess.check_output([*line, str(steps)], text=True)
        return np.loadtxt(output.splitlines())

    def read(self, name: str, dtype: type = np.float32) -> torch.Tensor:
        return torch.from_numpy(np.fromfile(self.work / name, dtype))


def write_batches(work: Path, network: Network) -> None:
    """Ten random patterns under noise."""
    rng = np.random.default_rng(0)
    count, *shape = network.batch
    labels = rng.integers(0, 10, network.checked_steps * count)
    images = 0.5 * rng.random((10, *shape))[labels] + 0.5 * rng.random((len(labels), *shape))
    images.astype(np.float32).tofile(work / "images")
    labels.astype(np.int64).tofile(work / "labels")


def small_cnn(normalized: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(1, 32), (32, 64)]:
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=not normalized))
        if normalized:
            layers.append(nn.BatchNorm2d(outputs))
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    hidden, last = nn.Linear(64 * 7 * 7, 128), nn.Linear(128, 10)
    return nn.Sequential(*layers, nn.Flatten(), hidden, nn.ReLU(inplace=True), last)


def make_network(job: Job) -> nn.Module:
    """The network of train_step.cc, with the weights that it wrote."""
    name = job.network.name
    network: nn.Module = (
        torchvision.models.resnet18() if name == "resnet18" else small_cnn(name == "batch_norm")
    )
    for kind, prefix in ((nn.Conv2d, "conv2d"), (nn.Linear, "fc")):
        for i, layer in enumerate(each for each in network.modules() if isinstance(each, kind)):
            for parameter, suffix in zip(layer.parameters(), ("w_0", "b_0"), strict=False):
                values = job.read(f"{prefix}_{i}.{suffix}")
                if parameter.ndim == 2:
                    values = values.view(parameter.T.shape).T
                parameter.data.copy_(values.reshape(parameter.shape))
    return network


class Torch:
    def __init__(self, job: Job, channels_last: bool, compiled: bool, exact: bool = False) -> None:
        self.name = ("compiled" if compiled else "eager") + (", channels-last" * channels_last)
        layout = torch.channels_last if channels_last else torch.contiguous_format
        dtype = torch.float64 if exact else torch.float32
        network = make_network(job).to(dtype)
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.to(memory_format=layout)
        count, *shape = job.network.batch
        images = job.read("images").view(-1, *shape).to(dtype, memory_format=layout)
        labels = job.read("labels", np.int64)
        self.batches = list(zip(images.split(count), labels.split(count), strict=True))
        self.optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, fused=True)

        def loss(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
            return nn.functional.cross_entropy(network(x), y)

        self.loss = torch.compile(loss) if compiled else loss

    def run(self, steps: int) -> npt.NDArray[np.float64]:
        """A row of loss and milliseconds for each step."""
        rows = []
        for step in range(steps):
            start = time.perf_counter()
            self.optimizer.zero_grad()
            loss = self.loss(*self.batches[step % len(self.batches)])
            torch.autograd.backward(loss)
            self.optimizer.step()
            rows.append((loss.item(), (time.perf_counter() - start) * 1000))
        return np.array(rows)


def measure(job: Job, rounds: int) -> list[object]:
    torch.set_num_threads(job.threads)
    torch.compiler.reset()
    network, steps = job.network, job.network.checked_steps
    losses = job.run_skiff(steps)[:, 0]
    peers = [Torch(job, last, compiled) for last in (False, True) for compiled in (False, True)]
    exact = Torch(job, channels_last=False, compiled=False, exact=True).run(steps)[:, 0]
    drift = np.abs(losses - exact).max()
    their_drifts = [np.abs(peer.run(steps)[:, 0] - exact).max() for peer in peers]
    drifts = f"{drift:.0e} ({min(their_drifts):.0e} to {max(their_drifts):.0e})"
    if not drift <= LOSS_TOLERANCE:
        return [network.name, job.threads, NOT_TIMED, "", "", drifts]

    def block(run: Callable[[int], npt.NDArray[np.float64]], warmup: int) -> float:
        return float(np.median(run(warmup + network.block_steps)[warmup:, 1]))

    # skiff starts anew for each block, and PyTorch is warm from the steps above.
    blocks = {"skiff": partial(block, job.run_skiff, network.warmup_steps + 1)}
    blocks |= {peer.name: partial(block, peer.run, network.warmup_steps - 1) for peer in peers}
    times = take_turns(blocks, rounds, PAUSE_SECONDS)
    ours = times.pop("skiff")
    best, theirs = fastest(times)
    return [
        network.name,
        job.threads,
        milliseconds(ours),
        f"{milliseconds(theirs)} ({best})",
        f"{median_ratio(theirs, ours):.2f}×",
        drifts,
    ]


def print_memory(job: Job, steps: int) -> None:
    resident = job.run_skiff(steps)[:, 2] / 1024
    early = steps // 100
    print(
        f"\nResident memory of {job.network.name}: "
        f"{resident[early - 1]:.1f} MiB after step {early}, "
        f"{resident[-1]:.1f} MiB after step {steps}, at most {resident.max():.1f} MiB."
    )


def main() -> None:
    names = [network.name for network in NETWORKS]
    parser = argparse.ArgumentParser(prog="benchmarks/run training")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory-steps", type=int, help="also follow the memory for so many")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    print_header("network", "threads", "skiff ms", "PyTorch ms", "speed-up", "drift (PyTorch's)")
    failed = False
    for network in NETWORKS:
        if network.name not in args.only:
            continue
        with tempfile.TemporaryDirectory() as work:
            write_batches(Path(work), network)
            jobs = [Job(args.bin / "train_step", Path(work), network, n) for n in args.threads]
            for job in jobs:
                row = measure(job, args.rounds)
                print_row(row)
                failed |= NOT_TIMED in row
            if args.memory_steps:
                print_memory(jobs[0], args.memory_steps)
    if failed:
        raise SystemExit(f"Where the drift is above {LOSS_TOLERANCE:.0e}, nothing was timed.")


if __name__ == "__main__":
    main()
