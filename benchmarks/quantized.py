"""Measures models that Paddle has quantised, beside their float32 forms and OpenVINO's int8."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from command import call
from contenders import Contender, Skiff, start_peer
from peers import Job
from timing import median_ratio, milliseconds, print_header, print_row, race
from works import AS_INSTALLED, NNCF, Work, all_works, install, prepare

MODELS = ("ppocr_v2_cls", "mobilenet_v2", "resnet50")
PEERS = ("float32", AS_INSTALLED, NNCF)
BLOCK_MS = 300


def measure(executable: Path, work: Work, folder: Path, rounds: int) -> list[str]:
    prepare(folder, "quantize")
    # OpenVINO refuses the scales that Paddle saves as scalars, and converting makes them vectors.
    job = Job(work, folder / "converted")
    call(executable, "convert", folder / "int8", f"--out={job.program}")
    int8 = Skiff(executable, job)
    with ExitStack() as stack:
        everyone: dict[str, Contender] = {
            "int8": int8,
            "float32": Skiff(executable, Job(work, folder)),
            AS_INSTALLED: stack.enter_context(start_peer(AS_INSTALLED, job)),
            NNCF: stack.enter_context(start_peer(NNCF, Job(work, folder))),
        }
        timers = {name: partial(one.repeat, "median") for name, one in everyone.items()}
        times = race(timers, rounds, BLOCK_MS, 0)
    ratios = [median_ratio(times[name], times["int8"]) for name in PEERS]
    return [work.title, milliseconds(times["int8"]), *(f"{ratio:.2f}" for ratio in ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="folders of models")
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    executable = options.bin / "skiff"
    print_header("model", "int8 ms", *(f"over {name}" for name in PEERS))
    for work in all_works():
        folder = options.work / work.model
        if work.model in MODELS and install(executable, options.models, folder):
            print_row(measure(executable, work, folder, options.rounds))


if __name__ == "__main__":
    main()
