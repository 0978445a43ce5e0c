"""Checks that Paddle runs what `skiff train` exports.

It fine-tunes PaddleOCR's text direction classifier to swapped labels, then gives unseen lines to
skiff and to both of Paddle's loaders. It needs numpy and paddlepaddle 2.6:

    python benchmarks/paddle_export.py build/bin/skiff path/to/ppocr_v2_cls
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle.inference
from numpy.typing import NDArray

from command import call, run_skiff

Array = NDArray[np.float32]

# The relative tolerance for a probability. It has no absolute part, under which any two networks
# that are sure of the same class would agree.
TOLERANCE = 1e-3


def draw_lines(count: int, seed: int) -> Array:
    """Dark letters like L and h on light paper. Every other line is upside down."""
    random = np.random.default_rng(seed)
    lines = np.empty((count, 3, 48, 192), np.float32)
    for line in lines:
        line[:] = random.uniform(0.6, 1)
        for left in range(random.integers(2, 8), 174, random.integers(19, 24)):
            line[:, random.integers(6, 10) : 40, left : left + 4] = -0.8
            if random.random() < 0.5:
                line[:, 36:40, left : left + 15] = -0.8
            else:
                line[:, 20:24, left : left + 15] = -0.8
                line[:, 20:40, left + 11 : left + 15] = -0.8
    lines[1::2] = lines[1::2, :, ::-1, ::-1].copy()
    return lines


def run_executor(prefix: Path, x: Array) -> Array:
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, feeds, fetches = paddle.static.load_inference_model(str(prefix), executor)
    return np.asarray(executor.run(program, {feeds[0]: x}, fetches)[0], np.float32)


def run_predictor(prefix: Path, x: Array) -> Array:
    config = paddle.inference.Config(f"{prefix}.pdmodel", f"{prefix}.pdiparams")
    config.disable_glog_info()
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    predictor.run()
    output = predictor.get_output_handle(predictor.get_output_names()[0])
    return np.asarray(output.copy_to_cpu(), np.float32)


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks that Paddle runs what skiff exports.")
    parser.add_argument("skiff", type=Path, help="the executable")
    parser.add_argument("model", type=Path, help="the folder of ppocr_v2_cls")
    args = parser.parse_args()
    swapped = 1 - np.arange(64) % 2
    unseen = draw_lines(len(swapped), seed=2)

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        np.save(work / "x.npy", draw_lines(len(swapped), seed=1))
        np.save(work / "label.npy", swapped)
        data = [f"x={work / 'x.npy'}", f"label={work / 'label.npy'}"]
        flags = ["--loss=cross_entropy", "--batch_size=8", "--epochs=3", "--lr=0.001"]
        flags.append(f"--out={work / 'tuned'}")
        report = call(args.skiff, "train", args.model, *data, *flags)
        before = run_skiff(args.skiff, args.model, unseen, work)
        after = run_skiff(args.skiff, work / "tuned", unseen, work)
        prefix = work / "tuned" / "inference"
        peers = {
            "executor": run_executor(prefix, unseen),
            "predictor": run_predictor(prefix, unseen),
        }

    shares = [float(np.mean(scores.argmax(axis=1) == swapped)) for scores in (before, after)]
    print(f"loss: {report['first_loss']:.3g} to {report['final_loss']:.3g}")
    print(f"unseen lines with the swapped label: {shares[0]:.0%} before, {shares[1]:.0%} after")
    print(f"least probability: {after.min():.1e}")
    passed = shares[0] < 0.5 and shares[1] >= 0.95
    for name, scores in peers.items():
        gap = float(np.abs(after / scores - 1).max())
        print(f"Paddle {paddle.__version__}'s {name} and skiff differ by {gap:.1e}, relatively")
        passed &= gap <= TOLERANCE
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
