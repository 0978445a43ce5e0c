"""Times a step of Paddle's own training programs for recurrent layers, in Paddle and in skiff."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from command import call, in_a_process
from timing import median_ratio, milliseconds, print_header, print_row, take_turns

BATCH, LENGTH, SIZE, STEPS = 32, 40, 256, 12
LAYERS = ("LSTM", "GRU", "cell in a loop")


def time_paddle(layer: str, folder: Path, threads: int) -> float:
    """Also saves the programs and the batch in `folder`."""
    import paddle

    paddle.enable_static()
    paddle.base.core.set_num_threads(threads)
    x = paddle.static.data("x", [-1, LENGTH, SIZE])
    if layer in ("LSTM", "GRU"):
        network = getattr(paddle.nn, layer)(SIZE, SIZE, num_layers=2, direction="bidirect")
    else:
        network = paddle.nn.RNN(paddle.nn.LSTMCell(SIZE, SIZE))
    loss = network(x)[0].square().mean()
    paddle.optimizer.SGD(0.01).minimize(loss)
    main, startup = paddle.static.default_main_program(), paddle.static.default_startup_program()
    for program, name in ((main, "main"), (startup, "startup")):
        program.desc._set_version()
        (folder / f"{name}.pdmodel").write_bytes(program.desc.serialize_to_string())
    (folder / "loss.txt").write_text(loss.name)
    batch = np.random.default_rng(0).uniform(-1, 1, (BATCH, LENGTH, SIZE)).astype(np.float32)
    np.save(folder / "x.npy", batch)

    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(startup)
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        executor.run(main, {"x": batch}, [loss])
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def time_paddle_alone(layer: str, folder: Path, threads: int) -> float:
    expression = f"time_paddle({layer!r}, Path({str(folder)!r}), {threads})"
    return in_a_process("recurrent_step", expression, threads)


def time_skiff(skiff: Path, folder: Path, threads: int) -> float:
    """The mean of all steps, of which the first also compiles and plans."""
    flags = [f"--startup={folder}/startup.pdmodel", f"--loss={(folder / 'loss.txt').read_text()}"]
    flags += [f"x={folder}/x.npy", f"--epochs={STEPS}", f"--threads={threads}"]
    with tempfile.TemporaryDirectory() as out:
        report = call(skiff, "train", folder / "main.pdmodel", *flags, f"--out={out}")
    return float(1000 * report["step_seconds"] / STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run recurrent_step")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    print_header("layer", "threads", "Paddle ms", "skiff ms", "share of Paddle's time")
    for layer in LAYERS:
        for threads in (1, 2):
            with tempfile.TemporaryDirectory() as name:
                time_paddle_alone(layer, Path(name), threads)  # for the files
                blocks = {
                    "Paddle": partial(time_paddle_alone, layer, Path(name), threads),
                    "skiff": partial(time_skiff, args.bin / "skiff", Path(name), threads),
                }
                times = take_turns(blocks, rounds=2)
            share = f"{median_ratio(times['skiff'], times['Paddle']):.2f}"
            print_row([layer, threads, *map(milliseconds, times.values()), share])


if __name__ == "__main__":
    main()
