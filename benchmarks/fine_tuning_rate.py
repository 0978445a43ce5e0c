"""Measures what fine-tuning at each learning rate gains, and what it destroys.

It adapts PaddleOCR's recogniser and direction classifier to blurred, noisy lines of digits. Then it
scores unseen lines of that new kind, and clean lines of words, which the models handled before. It
needs numpy and Pillow 10.1 or later:

    python benchmarks/fine_tuning_rate.py build/bin/skiff MODELS
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from command import call, run_skiff

Array = NDArray[Any]

RATES = ["0.001", "0.0003", "0.0001", "0.00003", "0.00001"]
SENTENCE = (
    "Please send the blue form back with your name and date before May so that we can pay each "
    "bill from our Leeds office next week"
)
TRAINING_LINES = 256
TEST_LINES = 200


@dataclass
class Samples:
    x: Array
    label: Array


def draw(texts: list[str], random: np.random.Generator | None = None) -> Array:
    """Lines as [N, 3, 48, 192] from -1 to 1. With `random`, they are blurred and noisy."""
    lines = np.empty((len(texts), 3, 48, 192), np.float32)
    font = ImageFont.load_default(32)
    for line, text in zip(lines, texts, strict=True):
        picture = Image.new("L", (192, 48), 255)
        ImageDraw.Draw(picture).text((4, 4), text, font=font, fill=0)
        if random is None:
            line[:] = np.asarray(picture) / 127.5 - 1
        else:
            blurred = np.asarray(picture.filter(ImageFilter.GaussianBlur(3))) / 127.5 - 1
            line[:] = np.clip(blurred + random.normal(0, 0.25, blurred.shape), -1, 1)
    return lines


def predict(skiff: Path, model: Path, x: Array, work: Path) -> Array:
    return np.asarray(run_skiff(skiff, model, x, work).argmax(axis=-1))


def reading(classes: Array) -> list[int]:
    """A recogniser's classes without repeats and blanks."""
    return [int(c) for c, before in zip(classes, [0, *classes], strict=False) if c and c != before]


def accuracy(predicted: Array, label: Array) -> float:
    if label.ndim == 1:
        return float(np.mean(predicted == label))
    return float(np.mean([reading(a) == reading(b) for a, b in zip(predicted, label, strict=True)]))


def turn_every_other(lines: Array, _clean: Array) -> Samples:
    turned = lines.copy()
    turned[1::2] = lines[1::2, :, ::-1, ::-1]
    return Samples(turned, np.arange(len(lines)) % 2)


def measure(skiff: Path, model: Path, label: Callable[[Array, Array], Samples], work: Path) -> None:
    random = np.random.default_rng(0)

    def digits(count: int) -> Samples:
        texts = [str(random.integers(10**7, 10**8)) for _ in range(count)]
        return label(draw(texts, random), draw(texts))

    training, new = digits(TRAINING_LINES), digits(TEST_LINES)
    words = draw([" ".join(random.choice(SENTENCE.split(), 2)) for _ in range(TEST_LINES)])
    old = label(words, words)
    np.save(work / "x.npy", training.x)
    np.save(work / "label.npy", training.label)
    data = [f"x={work / 'x.npy'}", f"label={work / 'label.npy'}"]

    for rate in ["untrained", *RATES]:
        tuned = model
        if rate in RATES:
            tuned = work / f"{model.name}-{rate}"
            flags = ["--loss=cross_entropy", "--epochs=3", "--memory_limit_mb=4000"]
            call(skiff, "train", model, *data, *flags, f"--lr={rate}", f"--out={tuned}")
        scores = [accuracy(predict(skiff, tuned, s.x, work), s.label) for s in (new, old)]
        print(f"| {model.name} | {rate} | {scores[0]:.1%} | {scores[1]:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares learning rates for fine-tuning.")
    parser.add_argument("skiff", type=Path, help="the executable")
    parser.add_argument("models", type=Path, help="holds ppocr_v4_rec and ppocr_v2_cls")
    args = parser.parse_args()
    recogniser = args.models / "ppocr_v4_rec"

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)

        def as_read_when_clean(lines: Array, clean: Array) -> Samples:
            return Samples(lines, predict(args.skiff, recogniser, clean, work))

        print("| model | rate | noisy digits | clean words |\n| --- | --- | --- | --- |")
        measure(args.skiff, args.models / "ppocr_v2_cls", turn_every_other, work)
        measure(args.skiff, recogniser, as_read_when_clean, work)


if __name__ == "__main__":
    main()
