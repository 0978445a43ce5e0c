"""Measures breadth: the share of Paddle's public functions on whose export skiff agrees with it.

Each call of api_calls.py becomes a model of its own, so that one missing operator does not hide
the others. A process takes many of them in turn, and is replaced only if Paddle crashes.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

import api_calls
import release
from calls import boxes, flatten
from case import Draw
from isolation import isolated
from model import PaddleModel, largest_error
from skiff_cli import Skiff
from tensors import Mismatch, Tensor

FORMATS = ("json", "pdmodel") if release.MAJOR > 2 else ("pdmodel",)
MODULES = {"P": paddle, "F": paddle.nn.functional, "V": paddle.vision.ops}
REQUIRED_SHARE = 0.95
# Two samples of 4,096 from one distribution are further apart than this once in a million times.
MAX_SAMPLE_DISTANCE = 0.06
NOT_EXPORTED = "Paddle cannot export these rightly"


def public_functions() -> list[str]:
    return [
        f"{prefix}.{name}"
        for prefix, module in MODULES.items()
        for name in sorted(set(module.__all__))
        if callable(getattr(module, name, None)) and not inspect.isclass(getattr(module, name))
    ]


def calls_in_scope() -> dict[str, str]:
    """By the function's name. Raises `Mismatch` if one has neither a call nor a reason."""
    calls = {call[: call.index("(")]: call for call in api_calls.CALLS + api_calls.RANDOM}
    for name, call in list(calls.items()):
        calls.setdefault(f"{name}_", call.replace("(", "_(", 1))
    excluded = " ".join(api_calls.OUT_OF_SCOPE.values()).split()
    names = [name for name in public_functions() if name not in excluded]
    if release.MAJOR < 3:  # It exports those of them that it has.
        names = [name for name in names if name in calls]
    missing = [name for name in names if name not in calls]
    if missing:
        raise Mismatch("api_calls.py does not mention " + " ".join(missing))
    return {name: calls[name] for name in names}


def is_random(call: str) -> bool:
    return call in api_calls.RANDOM or call.replace("_(", "(", 1) in api_calls.RANDOM


def draw_inputs(d: Draw) -> dict[str, Tensor]:
    image, matrix = [2, 4, 6, 5], [4, 4]
    arrays = {
        **{"x": d.floats(image), "y": d.floats(image), "p": d.floats(image, 0.5, 1.5)},
        **{"m": d.floats(matrix), "w": d.floats(matrix), "q": d.floats(matrix, 0.1, 0.9)},
        **{"a": d.ints(matrix, 1, 9), "b": d.ints(matrix, 1, 9), "i": d.ints([4], 0, 3)},
        **{"z": d.floats([2, 2, 4, 4, 6]), "v": d.floats([6]), "u": d.floats([64, 64], 0.1, 0.9)},
    }
    return {name: Tensor(array) for name, array in arrays.items()}


def anchors(values: Any) -> object:  # noqa: ANN401
    return boxes(values[:30, :4]), values[30:60, :4]


def int32(values: object) -> object:
    return paddle.cast(paddle.to_tensor(values) if isinstance(values, list) else values, "int32")


HELPERS = {
    "anchors": anchors,
    "boxes": boxes,
    "int32": int32,
    "np": np,
    "YOLO": ([9, 12], [0], 1, 0.7, 8),  # anchors, their mask, classes, the threshold and the stride
}


def export(call: str, feeds: Mapping[str, Tensor], file: Path, batch: int) -> list[Tensor]:
    """Saves the call, with `batch` as the N of its inputs, and returns Paddle's results."""
    program = paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = []
        names: dict[str, Any] = {**MODULES, **HELPERS}
        for name, tensor in feeds.items():
            array = tensor.array
            shape = [batch, *array.shape[1:]] if array.ndim > 2 else array.shape
            inputs.append(paddle.static.data(name, shape, array.dtype.name))
            names[name] = paddle.assign(inputs[-1])  # which the call may overwrite
        # Paddle saves only a model that has an input, and that uses all its inputs.
        outputs = [paddle.assign(result) for result in flatten([eval(call, names), inputs])]
        stem, executor = str(file.with_suffix("")), paddle.static.Executor(release.CPU)
        paddle.static.save_inference_model(stem, inputs, outputs, executor, program=program)
    return release.run(program, feeds, outputs)


def export_somehow(call: str, feeds: Mapping[str, Tensor], file: Path) -> list[Tensor]:
    """Leaves the batch size open if the function allows that."""
    with contextlib.suppress(Exception):
        return export(call, feeds, file, batch=-1)
    try:
        return export(call, feeds, file, batch=2)
    except Exception as error:  # Paddle raises many kinds
        raise Mismatch(f"{NOT_EXPORTED}: {' '.join(str(error).split())[-200:]}") from None


def require_same_distribution(got: Tensor, expected: Tensor) -> None:
    """By the Kolmogorov-Smirnov distance between the two samples."""
    if str(got) != str(expected):
        raise Mismatch(f"skiff has {got}, Paddle has {expected}")
    samples = [np.sort(tensor.array, axis=None) for tensor in (got, expected)]
    ours, theirs = (np.searchsorted(s, np.concatenate(samples), "right") / s.size for s in samples)
    distance = np.abs(ours - theirs).max()
    if distance > MAX_SAMPLE_DISTANCE:
        raise Mismatch(f"the distributions are {distance:.2f} apart")


def feeds_of(call: str, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those that the call mentions, and v, so that there is one."""
    used = compile(call, "call", "eval").co_names
    return {name: tensor for name, tensor in inputs.items() if name in used or name == "v"}


def require_agreement(call: str, got: list[Tensor], expected: list[Tensor]) -> None:
    if is_random(call):
        require_same_distribution(got[0], expected[0])
    else:
        largest_error(got, expected, check_lod=False)


def is_saved_wrongly(
    call: str, file: Path, feeds: Mapping[str, Tensor], expected: list[Tensor]
) -> bool:
    """Whether Paddle itself gets other results from the file, as when it drops an assignment."""
    try:
        results = PaddleModel(file).run(feeds)
    except Mismatch:
        return False
    try:
        require_agreement(call, results, expected)
    except Mismatch:
        return True
    return False


def verdict_on(skiff: Skiff, call: str, suffix: str, inputs: Mapping[str, Tensor]) -> str:
    """Empty if skiff agrees."""
    feeds = feeds_of(call, inputs)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / f"model.{suffix}"
        try:
            expected = export_somehow(call, feeds, file)
        except Mismatch as mismatch:
            return str(mismatch)
        try:
            require_agreement(call, skiff.run(file, feeds), expected)
        except Mismatch as mismatch:
            return NOT_EXPORTED if is_saved_wrongly(call, file, feeds, expected) else str(mismatch)
    return ""


def judge(skiff: Skiff, calls: Sequence[str], suffix: str, d: Draw, log: Path) -> float:
    """Appends a line to `log` for each call, so that a crash loses nothing."""
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Paddle remarks on every model without weights.
    paddle.disable_signal_handler()  # which would print a stack for each crash
    inputs = draw_inputs(d)
    paddle.enable_static()
    with contextlib.ExitStack() as stack:
        if suffix == "pdmodel" and release.MAJOR > 2:
            stack.enter_context(importlib.import_module("paddle.pir_utils").OldIrGuard())
        for call in calls:
            append(log, verdict_on(skiff, call, suffix, inputs))
    return 0


def append(log: Path, verdict: str) -> None:
    with log.open("a") as file:
        print(json.dumps(verdict), file=file)


def verdicts_on(skiff: Skiff, calls: Sequence[str], suffix: str, d: Draw) -> list[str]:
    verdicts: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "verdicts"
        while len(verdicts) < len(calls):
            try:
                isolated(partial(judge, skiff, calls[len(verdicts) :], suffix, d, log))
            except Mismatch as failure:
                crashed = str(failure).startswith("Paddle crashed")
                append(log, f"{NOT_EXPORTED}: {failure}" if crashed else str(failure))
            verdicts = [json.loads(line) for line in log.read_text().splitlines()]
    return verdicts


def compare(skiff: Skiff, suffix: str, d: Draw) -> float:
    """Prints what is left, and returns its share."""
    calls = calls_in_scope()
    verdicts = dict(zip(calls, verdicts_on(skiff, list(calls.values()), suffix, d)))
    not_exported = [name for name, verdict in verdicts.items() if verdict.startswith(NOT_EXPORTED)]
    left = [name for name, verdict in verdicts.items() if verdict and name not in not_exported]
    for name in left:
        print(f"      {calls[name]}: {verdicts[name]}")
    print(f"      {NOT_EXPORTED} as .{suffix}: {' '.join(not_exported)}")
    total = len(calls) - len(not_exported)
    share = 1 - len(left) / total
    print(f"      {total - len(left)} of {total} functions agree, which is {share:.1%}", flush=True)
    if share < REQUIRED_SHARE:
        raise Mismatch(f"{share:.1%} agree, expected {REQUIRED_SHARE:.0%}")
    return 1 - share
