"""Counts what int16 changes in PP-OCRv4's text and boxes. benchmarks/run sets it up."""

import argparse
import itertools
import string
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from contenders import Skiff, start_peer
from peers import Job
from timing import print_header, print_row
from works import AS_INSTALLED, Array, Work, install

FONTS = ("DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf")
LINES, BATCH, PAGES = 1000, 50, 10
HEIGHT, WIDTH = 48, 320


def render_line(rng: np.random.Generator) -> Array:
    """Random words, blurred and with noise, in grey levels from 0 to 1."""
    letters = list(string.ascii_letters + string.digits)
    words = " ".join("".join(rng.choice(letters, rng.integers(3, 7))) for _ in range(3))
    picture = Image.new("L", (WIDTH, HEIGHT), 235)
    font = ImageFont.truetype(rng.choice(FONTS), int(rng.integers(20, 28)))
    ImageDraw.Draw(picture).text((8, HEIGHT // 2), words, 30, font, anchor="lm")
    blurred = np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.8, 2))))
    return np.asarray(np.clip(blurred / 255 + rng.normal(0, 0.08, blurred.shape), 0, 1), np.float32)


def results(skiff: Path, folder: Path, grey: Array) -> dict[str, Array]:
    x = np.repeat(grey[:, None] * 2 - 1, 3, axis=1)
    ours = Skiff(skiff, Job(Work(folder.name, {"x": x}), folder, threads=2))
    with start_peer(AS_INSTALLED, ours.job) as peer:
        theirs = peer.result()
    return {"float32": ours.result(), "skiff int16": ours.in_int16().result(), AS_INSTALLED: theirs}


def read_text(probabilities: Array) -> list[int]:
    """Greedy CTC decoding: repeats merge, and then the blank, which is 0, goes."""
    return [label for label, _ in itertools.groupby(probabilities.argmax(axis=1)) if label != 0]


def find_boxes(probabilities: Array) -> Array:
    """The edges of each region that passes PaddleOCR's thresholds."""
    labels, _ = ndimage.label(probabilities > 0.3)
    regions = [box for box in ndimage.find_objects(labels) if probabilities[box].mean() > 0.6]
    return np.array([(y.start, y.stop, x.start, x.stop) for y, x in regions], np.float32)


def largest_move(boxes: Array, expected: Array) -> float:
    """From any box to the nearest one of the other set, so that a lost box counts too."""
    distances = np.abs(boxes[:, None] - expected[None]).max(axis=2)
    return float(max(distances.min(axis=0).max(), distances.min(axis=1).max()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run accuracy")
    parser.add_argument("models", type=Path, nargs="+", help="the folders that hold the models")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    skiff = args.bin / "skiff"
    detector, recogniser = (args.work / "models" / f"ppocr_v4_{part}" for part in ("det", "rec"))
    if not all(install(skiff, args.models, folder) for folder in (detector, recogniser)):
        parser.error("it needs ppocr_v4_det and ppocr_v4_rec")

    rng = np.random.default_rng(0)
    lines = np.stack([render_line(rng) for _ in range(LINES)])
    names = ["skiff int16", AS_INSTALLED]
    changed = dict.fromkeys(names, 0)
    for batch in np.split(lines, LINES // BATCH):
        texts = {k: list(map(read_text, v)) for k, v in results(skiff, recogniser, batch).items()}
        for name in names:
            changed[name] += sum(a != b for a, b in zip(texts[name], texts["float32"], strict=True))

    # A page has two columns of twelve lines.
    pages = lines[: PAGES * 24].reshape(PAGES, 12, 2, HEIGHT, WIDTH).transpose(0, 1, 3, 2, 4)
    maps = results(skiff, detector, pages.reshape(PAGES, 12 * HEIGHT, 2 * WIDTH))
    boxes = {name: [find_boxes(page[0]) for page in found] for name, found in maps.items()}
    count = sum(map(len, boxes["float32"]))
    print_header("", f"lines that change, of {LINES}", f"largest move of {count} boxes, in pixels")
    for name in names:
        move = max(map(largest_move, boxes[name], boxes["float32"]))
        print_row([name, changed[name], f"{move:.0f}"])


if __name__ == "__main__":
    main()
