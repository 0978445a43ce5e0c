"""Fine-tunes PP-OCR's models with default flags. benchmarks/run sets it up."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from command import call
from pages import LATIN_FONTS, WORDS
from timing import print_header, print_row

Random = np.random.Generator
Sample = tuple[Image.Image, str]
COUNTS = {"train": 400, "val": 100, "test": 200}


def some_words(rng: Random, most: int = 3) -> str:
    start = rng.integers(len(WORDS) - most)
    return " ".join(WORDS[start : start + rng.integers(1, most + 1)])


def draw_line(text: str, font_file: str, rng: Random) -> Image.Image:
    font = ImageFont.truetype(font_file, int(rng.integers(28, 34)))
    line = Image.new("L", (int(font.getlength(text)) + 16, 48), int(rng.integers(200, 256)))
    ImageDraw.Draw(line).text((8, 24), text, int(rng.integers(60)), font, anchor="lm")
    return line.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))


def ordinary_line(rng: Random) -> Sample:
    text = some_words(rng)
    return draw_line(text, str(rng.choice(LATIN_FONTS)), rng), text


def blackletter_line(rng: Random) -> Sample:
    text = some_words(rng)
    return draw_line(text, "Blankenburg_UNZ1A.ttf", rng), text


def line_of_a_typeface(rng: Random) -> Sample:
    font = str(rng.choice(LATIN_FONTS[:3]))
    return draw_line(some_words(rng) + " " + some_words(rng), font, rng), Path(font).stem


def faint_page(rng: Random) -> Sample:
    """Pale words on blotchy paper, with PaddleOCR's label for detection."""
    blotches = Image.fromarray(rng.integers(120, 220, (40, 52), np.uint8))
    page = np.asarray(blotches.resize((640, 480), Image.Resampling.BICUBIC), np.float32)
    ink, regions = Image.new("L", (640, 480)), []
    for y in range(20, 430, 55):
        text, font = some_words(rng), ImageFont.truetype(LATIN_FONTS[0], int(rng.integers(20, 30)))
        x = int(rng.uniform(10, max(630 - font.getlength(text), 11)))
        ImageDraw.Draw(ink).text((x, y), text, 255, font)
        right, bottom = x + font.getlength(text) + 3, y + 1.2 * font.size
        points = [[x - 3, y], [right, y], [right, bottom], [x - 3, bottom]]
        regions.append({"transcription": text, "points": points})
    page = page - np.asarray(ink) / 255 * rng.uniform(14, 24) + rng.normal(0, 3, page.shape)
    return Image.fromarray(page.clip(0, 255).astype(np.uint8)), json.dumps(regions)


def write_data(folder: Path, draw: Callable[[Random], Sample], divisor: int = 1) -> Path:
    rng = np.random.default_rng(0)
    for part, count in COUNTS.items():
        (folder / part).mkdir(parents=True)
        with (folder / f"{part}.txt").open("w") as rows:
            for number in range(count // divisor):
                picture, label = draw(rng)
                picture.save(folder / part / f"{number}.png")
                print(f"{part}/{number}.png", label, sep="\t", file=rows)
    return folder


def share_read(skiff: Path, model: Path, data: Path) -> str:
    labels = dict(row.split("\t") for row in (data / "test.txt").read_text().splitlines())
    pictures = call(skiff, "predict", model, data / "test")["pictures"]
    answers = [
        picture["text"] if "text" in picture else picture["classes"][0]["label"]
        for picture in pictures
    ]
    expected = [labels[f"test/{Path(picture['file']).name}"] for picture in pictures]
    return f"{np.mean([a == b for a, b in zip(answers, expected, strict=True)]):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run fine_tuning")
    parser.add_argument("models", type=Path, help="the folder that holds the models")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    skiff, work = args.bin / "skiff", Path(tempfile.mkdtemp(prefix="tuning-", dir=args.work))
    example = Path(__file__).parents[1] / "examples/meter_lines.py"
    subprocess.run([sys.executable, example, work / "meter"], check=True)
    ordinary = write_data(work / "ordinary", ordinary_line)
    cases = [
        ("ppocr_v4_rec", work / "meter"),
        ("ppocr_v4_rec", write_data(work / "blackletter", blackletter_line)),
        ("ppocr_v2_cls", write_data(work / "typefaces", line_of_a_typeface)),
        ("ppocr_v4_det", write_data(work / "faint pages", faint_page, divisor=5)),
    ]
    print_header(
        *("model", "data", "metric", "validation before", "best", "unseen", "ordinary text"),
        *("seconds", "loading, of a step"),
    )
    for name, data in cases:
        model, out, start = args.models / name, data / "out", time.perf_counter()
        flags = f"--data={data / 'train.txt'}", f"--val={data / 'val.txt'}", f"--out={out}"
        report = call(skiff, "train", model, *flags)
        seconds, validation = time.perf_counter() - start, report["validation"]
        unseen = share_read(skiff, out, data) if "det" not in name else ""
        kept = [share_read(skiff, one, ordinary) for one in (model, out) if "rec" in name]
        scores = [f"{validation[when]:.1%}" for when in ("before", "best")]
        loading = f"{report['load_seconds'] / report['step_seconds']:.1%}"
        cells = [validation["metric"], *scores, unseen, " to ".join(kept), f"{seconds:.0f}"]
        print_row([name, data.name, *cells, loading])


if __name__ == "__main__":
    main()
