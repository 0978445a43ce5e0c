"""Measures models that Paddle has quantised, beside their float32 forms and OpenVINO's int8."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from agreement import error
from contenders import Contender, Skiff, start_peer
from peers import Job
from timing import median_ratio, milliseconds, print_header, print_row, race
from works import AS_INSTALLED, Work, all_works, install, prepare

MODELS = ("ppocr_v2_cls", "mobilenet_v2", "resnet50")
BLOCK_MS = 300


def measure(executable: Path, work: Work, folder: Path, rounds: int) -> list[str]:
    prepare(folder, "quantize")
    job = Job(work, folder / "int8")
    int8 = Skiff(executable, job)
    with ExitStack() as stack:
        everyone: dict[str, Contender] = {
            "int8": int8,
            "float32": Skiff(executable, Job(work, folder)),
            "OpenVINO": stack.enter_context(start_peer(AS_INSTALLED, job)),
        }
        difference = error(work, everyone["OpenVINO"].result(), int8.result())
        timers = {name: partial(one.repeat, "median") for name, one in everyone.items()}
        times = race(timers, rounds, BLOCK_MS, 0)
    ratios = [median_ratio(times[name], times["int8"]) for name in ("float32", "OpenVINO")]
    return [
        work.title,
        milliseconds(times["int8"]),
        *(f"{ratio:.2f}" for ratio in ratios),
        f"{difference:.1e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="folders of models")
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    executable = options.bin / "skiff"
    print_header("model", "int8 ms", "over float32", "over OpenVINO int8", "difference from it")
    for work in all_works():
        folder = options.work / work.model
        if work.model in MODELS and install(executable, options.models, folder):
            print_row(measure(executable, work, folder, options.rounds))


if __name__ == "__main__":
    main()
