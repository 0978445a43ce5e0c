"""Times a training step of ppocr_v4_rec beside Paddle's. benchmarks/run sets it up."""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from command import call, in_a_process
from timing import median_ratio, milliseconds, print_header, print_row, take_turns

BATCH, STEPS, LABEL = 8, 4, "12345678"


def time_paddle(model: Path, threads: int, onednn: bool) -> float:
    """The export's own program, with CTC and Adam appended, as skiff trains it.

    It is fastest with oneDNN for the convolutions alone. With oneDNN for everything, it fails.
    """
    import paddle

    paddle.enable_static()
    paddle.base.core.set_num_threads(threads)
    executor, startup = paddle.static.Executor(paddle.CPUPlace()), paddle.static.Program()
    main, (image,), _ = paddle.static.load_inference_model(str(model / "inference"), executor)
    block = main.global_block()
    for index in reversed(range(len(block.ops))):
        if block.ops[index].type in ("feed", "fetch"):
            block._remove_op(index)
    for var in block.vars.values():
        var.stop_gradient = var.name == image or var.name.endswith((".w_1", ".w_2"))
        var.regularizer, var.optimize_attr = None, {"learning_rate": 1.0}  # as a parameter has
    for op in block.ops:  # Its gradients refuse test mode, so the same is said in other words.
        if op.has_attr("is_test"):
            op._set_attr("is_test", False)
        if op.type in ("conv2d", "depthwise_conv2d"):
            op._set_attr("use_mkldnn", onednn)
        if op.type == "batch_norm":
            op._set_attr("use_global_stats", True)
        if op.type == "dropout":
            op._set_attr("dropout_prob", 0.0)
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard("added_"):
        logits = paddle.transpose(block.var(block.ops[-1].input("X")[0]), [1, 0, 2])
        label = paddle.static.data("label", [BATCH, len(LABEL)], "int32")
        frames, lengths = (paddle.full([BATCH], n, "int64") for n in (40, len(LABEL)))
        loss = paddle.nn.functional.ctc_loss(logits, label, frames, lengths)
        weights = [v for v in block.vars.values() if v.persistable and not v.stop_gradient]
        names = [v.name for v in weights if v.name not in ("feed", "fetch")]
        paddle.optimizer.Adam(1e-4).minimize(loss, parameters=names)
    executor.run(startup)
    rng = np.random.default_rng(0)
    feeds = {
        image: rng.uniform(-1, 1, (BATCH, 3, 48, 320)).astype(np.float32),
        "label": rng.integers(1, 99, (BATCH, len(LABEL)), np.int32),
    }
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        executor.run(main, feeds, [loss])
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def time_paddle_alone(model: Path, threads: int, onednn: bool) -> float:
    expression = f"time_paddle(Path({str(model.resolve())!r}), {threads}, {onednn})"
    return in_a_process("recogniser_step", expression, threads)


def time_skiff(skiff: Path, model: Path, threads: int) -> float:
    """The mean of all steps, of which the first also compiles and plans."""
    with tempfile.TemporaryDirectory() as name:
        folder, steps = Path(name), 3 * STEPS
        noise = np.random.default_rng(0).integers(0, 256, (48, 320, 3), np.uint8)
        Image.fromarray(noise).save(folder / "a.png")
        for file, rows in (("data", steps * BATCH), ("val", 1)):
            (folder / f"{file}.txt").write_text(f"a.png\t{LABEL}\n" * rows)
        flags = [f"--{file}={folder / file}.txt" for file in ("data", "val")]
        flags += [f"--batch_size={BATCH}", "--epochs=1", f"--threads={threads}"]
        report = call(skiff, "train", model, *flags, f"--out={folder / 'out'}")
    return float(1000 * report["step_seconds"] / steps)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run recogniser_step")
    parser.add_argument("models", type=Path, help="the folder that holds ppocr_v4_rec")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    model = args.models / "ppocr_v4_rec"
    print_header("threads", "skiff ms", "Paddle ms", "with oneDNN", "share of Paddle's best")
    for threads in (1, 2):
        blocks = {
            "skiff": partial(time_skiff, args.bin / "skiff", model, threads),
            "plain": partial(time_paddle_alone, model, threads, False),
            "oneDNN": partial(time_paddle_alone, model, threads, True),
        }
        times = take_turns(blocks, rounds=2)
        best = map(min, times["plain"], times["oneDNN"])
        share = f"{median_ratio(times['skiff'], best):.2f}"
        print_row([threads, *map(milliseconds, times.values()), share])


if __name__ == "__main__":
    main()
