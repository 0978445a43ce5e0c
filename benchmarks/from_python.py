"""Measures the Python package beside ONNX Runtime. benchmarks/run sets it up."""

import argparse
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import rapidocr_onnxruntime
import skiff
import skiff.paddle_compat

from timing import Times, median_ratio, milliseconds, print_header, print_row, race, take_turns

PEER = "ONNX Runtime"
ROUNDS = 9


def time_calls(calls: dict[str, Callable[[], object]], block_ms: float) -> Times:
    def timer(call: Callable[[], object], runs: int) -> float:
        return timeit.timeit(call, number=runs) / runs * 1000

    return race({name: partial(timer, call) for name, call in calls.items()}, ROUNDS, block_ms)


def print_times(title: str, times: Times, scale: float = 1) -> None:
    print_header(title, "time", f"speed over {PEER}")
    for name, rounds in times.items():
        shown = milliseconds(scale * one for one in rounds)
        print_row([name, shown, f"{median_ratio(times[PEER], rounds):.2f}"])


def print_pages(pictures: list[Path]) -> None:
    """RapidOCR's two packages have the same models, and the same code around them."""
    cv2.setNumThreads(1)
    engines = {PEER: rapidocr_onnxruntime.RapidOCR(intra_op_num_threads=1, inter_op_num_threads=1)}
    for precision in ("float32", "int16"):
        skiff.paddle_compat.install(precision)
        import rapidocr_paddle

        engines[f"skiff {precision}"] = rapidocr_paddle.RapidOCR()  # on one thread by default
    for picture in pictures:
        page = cv2.imread(str(picture))
        if len({tuple(line[1] for line in engine(page)[0]) for engine in engines.values()}) > 1:
            print(f"\nThe engines read different texts from {picture.name}.")
        times = time_calls({name: partial(engine, page) for name, engine in engines.items()}, 1000)
        print_times(f"RapidOCR on {picture.name}, ms", times)


def print_tiny_call() -> None:
    net = skiff.Builder()
    model = skiff.Model(net.main, fetches=[skiff.ops.relu(net.data("x", [1, 4]))], threads=1)
    twin = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 14]>'
        "tiny (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }"
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(twin.SerializeToString(), options)
    feeds = {"x": np.ones((1, 4), np.float32)}
    calls = {PEER: lambda: session.run(["y"], feeds), "skiff": lambda: model.run(feeds)}
    print_times("a call of one ReLU, µs", time_calls(calls, 100), scale=1000)


def print_import() -> None:
    source = "import numpy, time; t = time.time(); import skiff; print((time.time() - t) * 1000)"
    command = [sys.executable, "-c", source]
    times = take_turns({"import": lambda: float(subprocess.check_output(command))}, ROUNDS)
    print(f"\nImporting skiff after NumPy takes {statistics.median(times['import']):.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run python")
    default = Path(__file__).parents[1] / "examples/page.png"
    parser.add_argument("pictures", type=Path, nargs="*", default=[default])
    print_pages(parser.parse_args().pictures)
    print_tiny_call()
    print_import()


if __name__ == "__main__":
    main()
