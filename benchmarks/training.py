"""Measures a training step beside PyTorch's, and prints a table. benchmarks/train sets it up.

Both start from the same weights and take the same batches. Before anything is timed, their first
losses are compared with PyTorch's in float64. They then take turns in short blocks. In each round
PyTorch counts with its fastest setting, and the speed-up is the median of the rounds' ratios.
"""

import argparse
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from torch import nn

BATCH = 64
BATCHES = 20
MODELS = ("plain", "batch_norm")
WARMUP_STEPS = 5
BLOCK_STEPS = 25
LOSS_TOLERANCE = 1e-4
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    executable: Path
    work: Path
    model: str
    threads: int

    def run_skiff(self, steps: int) -> npt.NDArray[np.float64]:
        """A row of loss, milliseconds and resident kilobytes for each step."""
        line = [str(self.executable), str(self.work), self.model, str(self.threads), str(steps)]
        output = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
        return np.loadtxt(output.splitlines())

    def read(self, name: str, dtype: type = np.float32) -> torch.Tensor:
        return torch.from_numpy(np.fromfile(self.work / name, dtype))


def write_batches(work: Path) -> None:
    """Ten random patterns under noise."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 10, BATCHES * BATCH)
    images = 0.5 * rng.random((10, 28, 28))[labels] + 0.5 * rng.random((len(labels), 28, 28))
    images.astype(np.float32).tofile(work / "images")
    labels.astype(np.int64).tofile(work / "labels")


def make_network(job: Job) -> nn.Module:
    """The network of train_step.cc, with the weights that it wrote."""

    def load(layer: nn.Module, name: str) -> nn.Module:
        for parameter, suffix in zip(layer.parameters(), ("w_0", "b_0"), strict=False):
            values = job.read(f"{name}.{suffix}")
            if parameter.ndim == 2:
                values = values.view(parameter.T.shape).T
            parameter.data.copy_(values.reshape(parameter.shape))
        return layer

    normalized = job.model == "batch_norm"
    layers: list[nn.Module] = []
    for i, (inputs, outputs) in enumerate([(1, 32), (32, 64)]):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=not normalized)
        layers.append(load(convolution, f"conv2d_{i}"))
        if normalized:
            layers.append(nn.BatchNorm2d(outputs))
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    hidden, last = load(nn.Linear(64 * 7 * 7, 128), "fc_0"), load(nn.Linear(128, 10), "fc_1")
    return nn.Sequential(*layers, nn.Flatten(), hidden, nn.ReLU(inplace=True), last)


class Torch:
    def __init__(self, job: Job, channels_last: bool, compiled: bool, exact: bool = False) -> None:
        self.name = ("compiled" if compiled else "eager") + (", channels-last" * channels_last)
        layout = torch.channels_last if channels_last else torch.contiguous_format
        dtype = torch.float64 if exact else torch.float32
        network = make_network(job).to(dtype)
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.to(memory_format=layout)
        images = job.read("images").view(-1, 1, 28, 28).to(dtype, memory_format=layout)
        labels = job.read("labels", np.int64)
        self.batches = list(zip(images.split(BATCH), labels.split(BATCH), strict=True))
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
            loss = self.loss(*self.batches[step % BATCHES])
            torch.autograd.backward(loss)
            self.optimizer.step()
            rows.append((loss.item(), (time.perf_counter() - start) * 1000))
        return np.array(rows)


def measure(job: Job, rounds: int) -> list[str]:
    torch.set_num_threads(job.threads)
    torch.compiler.reset()
    losses = job.run_skiff(BATCHES)[:, 0]
    peers = [Torch(job, last, compiled) for last in (False, True) for compiled in (False, True)]
    exact = Torch(job, channels_last=False, compiled=False, exact=True).run(BATCHES)[:, 0]
    drift = np.abs(losses - exact).max()
    if drift > LOSS_TOLERANCE:
        raise SystemExit(f"{job.model}: the losses differ from PyTorch's by {drift:.1e}")
    their_drifts = [np.abs(peer.run(BATCHES)[:, 0] - exact).max() for peer in peers]

    runners = {"skiff": job.run_skiff} | {peer.name: peer.run for peer in peers}
    times: dict[str, list[float]] = {name: [] for name in runners}
    for turn in range(rounds):
        for name in list(runners)[:: -1 if turn % 2 else 1]:
            time.sleep(PAUSE_SECONDS)
            rows = runners[name](WARMUP_STEPS + BLOCK_STEPS)
            times[name].append(float(np.median(rows[WARMUP_STEPS:, 1])))

    ours = times.pop("skiff")
    theirs = np.min(list(times.values()), axis=0)
    best = min(times, key=lambda name: statistics.median(times[name]))
    return [
        job.model,
        str(job.threads),
        f"{statistics.median(ours):.3g}",
        f"{np.median(theirs):.3g} ({best})",
        f"{np.median(theirs / ours):.2f}×",
        f"{drift:.0e} ({min(their_drifts):.0e} to {max(their_drifts):.0e})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/train", description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory-steps", type=int, default=10_000)
    parser.add_argument("--train-step", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    write_batches(args.work)
    print("| network | threads | skiff ms | PyTorch ms (setting) | speed-up | drift (PyTorch's) |")
    print("| --- | --- | --- | --- | --- | --- |")
    for model in MODELS:
        for threads in args.threads:
            cells = measure(Job(args.train_step, args.work, model, threads), args.rounds)
            print("|", " | ".join(cells), "|", flush=True)

    job = Job(args.train_step, args.work, MODELS[-1], args.threads[0])
    resident = job.run_skiff(args.memory_steps)[:, 2] / 1024
    early = args.memory_steps // 100
    print(
        f"\nResident memory: {resident[early - 1]:.1f} MiB after step {early}, "
        f"{resident[-1]:.1f} MiB after step {args.memory_steps}, at most {resident.max():.1f} MiB."
    )


if __name__ == "__main__":
    main()
