"""A case is a small program, for timed_runs.cc to run, and the same function in PyTorch."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from timing import Timer

BINS = 7
CORE, REARRANGING, ROI_ALIGN = "core", "rearranging", "roi_align"
TYPE_NAMES = {torch.float32: "FP32", torch.int32: "INT32", torch.int64: "INT64"}


class Failure(Exception):
    """skiff gave a wrong result, or none."""


@dataclass
class Case:
    name: str
    kind: str
    ops: list[str]  # from the input `x` to `out`
    inputs: dict[str, Tensor]
    peer: Callable[[Tensor], Tensor]  # of x
    weights: dict[str, Tensor] = field(default_factory=dict)
    also: tuple[str, ...] = ()  # inputs whose gradients are computed beside that of x

    def program(self) -> str:
        variables = [
            f'vars {{ name: "{name}" persistable: {str(name in self.weights).lower()} '
            "type { type: LOD_TENSOR lod_tensor { tensor { "
            f"data_type: {TYPE_NAMES[tensor.dtype]} "
            f"dims: {list(tensor.shape)} }} }} }} }}"
            for name, tensor in (self.inputs | self.weights).items()
        ]
        return "\n".join(["blocks { idx: 0 parent_idx: -1", *variables, *self.ops, "}"])


def op(kind: str, inputs: dict[str, str], outputs: dict[str, str], **attrs: object) -> str:
    """An operator in protobuf's text format."""
    fields = {bool: "BOOLEAN b", int: "INT i", float: "FLOAT f", str: "STRING s", list: "INTS ints"}
    parts = [f'type: "{kind}"']
    for side, slots in (("inputs", inputs), ("outputs", outputs)):
        parts += [f'{side} {{ parameter: "{k}" arguments: "{v}" }}' for k, v in slots.items()]
    parts += [f'attrs {{ name: "{k}" type: {fields[type(v)]}: {v!r} }}' for k, v in attrs.items()]
    return f"ops {{ {' '.join(parts)} }}"


def precise_pool(x: Tensor, boxes: Tensor) -> Tensor:
    """PyTorch has no prroi_pool, so this integrates each pixel's tent over each bin."""

    def weights(low: Tensor, high: Tensor, size: int) -> Tensor:
        width = ((high - low) / BINS)[:, None, None]
        edges = low[:, None, None] + width * torch.arange(BINS + 1, device=x.device)[:, None]
        distance = (edges - torch.arange(size, device=x.device)).clamp(-1, 1)
        integral = distance - distance * distance.abs() / 2
        return (integral.diff(dim=1) / width).view(len(x), -1, BINS, size)

    rows = weights(boxes[:, 1], boxes[:, 3], x.shape[2])
    columns = weights(boxes[:, 0], boxes[:, 2], x.shape[3])
    return torch.einsum("nrph,nchw,nrqw->nrcpq", rows, x, columns).flatten(0, 1)


def reorg(x: Tensor) -> Tensor:
    """Darknet's, with a stride of 2."""
    n, c, h, w = x.shape
    moved = x.view(n, 2, 2, c // 4, h, w).permute(0, 3, 4, 1, 5, 2)
    return moved.reshape(n, c * 4, h // 2, w // 2)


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
def process_timer(command: list[str]) -> Iterator[Timer]:
    """Of a program that talks as timed_runs does."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def answer() -> str:
            line = process.stdout.readline() if process.stdout else ""
            if not line:
                raise Failure(f"{command[0]} ended with {process.wait()}")
            return line

        def timer(runs: int) -> float:
            print(runs, file=process.stdin, flush=True)
            return float(answer())

        answer()
        yield timer


def write(case: Case, arrays: dict[str, Tensor], folder: Path) -> None:
    (folder / "program.pbtxt").write_text(case.program())
    for name, tensor in arrays.items():
        tensor.detach().contiguous().cpu().numpy().tofile(folder / name)


def prepare(case: Case, backward: bool, folder: Path) -> Callable[[], Tensor]:
    """Writes what timed_runs reads, and returns PyTorch's side."""
    x = case.inputs["x"].detach().requires_grad_(backward)
    arrays = case.inputs | case.weights
    wanted = [x, *(arrays[name].requires_grad_(backward) for name in case.also)]
    if backward:
        out = case.peer(x)
        arrays["cotangent"] = torch.randn_like(out)
        (folder / "wanted").write_text(" ".join(["x", *case.also]))
    write(case, arrays, folder)
    if backward:
        return lambda: torch.autograd.grad(out, wanted, arrays["cotangent"], retain_graph=True)[0]
    return lambda: case.peer(x)


def read_result(folder: Path, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.frombuffer(bytearray((folder / "result").read_bytes()), dtype=dtype)


def require_close(got: Tensor, expected: Tensor, tolerance: float = 1e-4) -> None:
    """The tolerance is for the norm of the difference, relative to that of what is expected."""
    if got.numel() != expected.numel():
        raise Failure(f"{got.numel()} elements, expected {expected.numel()}")
    got, expected = got.flatten().double(), expected.detach().flatten().double()
    error = float((got - expected).norm() / expected.norm())
    if not error <= tolerance:
        raise Failure(f"off by {error:.1e}")


def copy_timer(case: Case, place: str) -> Timer:
    """Of a copy that reads and writes as many bytes as the operator does."""
    moved = case.inputs["x"].numel() + case.peer(case.inputs["x"]).numel()
    source, target = torch.randn(2, moved // 2, device=place)
    if place == "cpu":  # NumPy's is memcpy.
        return torch_timer(partial(np.copyto, target.numpy(), source.numpy()), place)
    return torch_timer(lambda: target.copy_(source), place)
