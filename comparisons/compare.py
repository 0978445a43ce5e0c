"""Holds skiff to the Paddle that this Python has. comparisons/run calls it for each release."""

from __future__ import annotations

import argparse
import fnmatch
import importlib
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import exports
import loops
import release
import zoo
from case import CASES, Draw, Op, compare_op
from isolation import isolated
from skiff_cli import Skiff
from tensors import Mismatch
from training import harness

HERE = Path(__file__).resolve().parent


def draw_of(name: str, options: argparse.Namespace, number: int = 0) -> Draw:
    return Draw(zlib.crc32(f"{name} {options.seed} {number}".encode()))


def checks(options: argparse.Namespace) -> Iterator[tuple[str, Callable[[], float]]]:
    """Each check's name, and a function that returns its error or raises `Mismatch`."""
    skiff = Skiff(options.skiff)

    def check_op(name: str, draw_op: Callable[[Draw], Op]) -> float:
        draws = (draw_of(name, options, number) for number in range(options.draws))
        return max(compare_op(skiff, draw_op(d), d) for d in draws)

    for file in sorted(HERE.glob("operators/[a-z]*.py")):
        importlib.import_module(f"operators.{file.stem}")
    for name, (majors, draw_op) in CASES.items():
        if release.MAJOR in majors:
            module = draw_op.__module__.split(".")[-1]
            yield f"op/{module}/{name}", partial(check_op, name, draw_op)
    if release.MAJOR > 1:
        calls = importlib.import_module("calls")  # which Paddle 1.8 cannot import
        for name in calls.GROUPS:
            yield f"call/{name}", partial(calls.compare, skiff, name, draw_of(name, options))
        api = importlib.import_module("api")
        for name in api.FORMATS:
            yield f"api/{name}", partial(api.compare, skiff, name, draw_of(name, options))
        for name in exports.MODELS:
            yield f"export/{name}", partial(exports.compare, skiff, name, draw_of(name, options))
    else:
        for name in loops.MODELS:
            yield f"export/{name}", partial(loops.compare, skiff, name, draw_of(name, options))
    if release.MAJOR < 3:
        programs = importlib.import_module(f"training.paddle{release.MAJOR}").PROGRAMS
        for name, build in programs.items():
            yield f"train/{name}", partial(harness.compare, skiff, build, draw_of(name, options))
    for name, entry in zoo.MODELS.items():
        if (options.models / name).is_dir() and release.MAJOR in entry.majors:
            d = draw_of(name, options)
            yield f"model/{name}", partial(zoo.compare, skiff, options.models / name, d)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as '*/gather'")
    parser.add_argument("--skiff", type=Path, default=HERE.parent / "build/bin/skiff")
    parser.add_argument("--models", type=Path, default=Path("models"), help="a folder of them")
    parser.add_argument("--draws", type=int, default=12, help="of each operator")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    passed = failed = 0
    for name, check in checks(options):
        if not any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            continue
        try:
            print(f"ok    {name}: {isolated(check):.1e}", flush=True)
            passed += 1
        except Mismatch as mismatch:
            print(f"FAIL  {name}: {mismatch}", flush=True)
            failed += 1
    print(f"Paddle {release.VERSION}: {passed} agree, {failed} differ")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
