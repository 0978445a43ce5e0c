"""Draws the readings of a seven-segment meter, with label files, for docs/fine-tuning.md.

python examples/meter_lines.py FOLDER    # needs Pillow
"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter

# Each segment runs between two corners of a grid that is 1 wide and 2 high.
SEGMENTS = {
    "a": (0, 0, 1, 0),
    "b": (1, 0, 1, 1),
    "c": (1, 1, 1, 2),
    "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2),
    "f": (0, 0, 0, 1),
    "g": (0, 1, 1, 1),
}
LIT = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def draw_reading(digits: str) -> Image.Image:
    """As on a real display, the segments that are off show faintly."""
    side, slant = random.uniform(14, 17), random.uniform(0, 0.15)
    ground, ink = random.randint(150, 210), random.randint(10, 60)
    faint = round(ground - (ground - ink) * random.uniform(0.25, 0.45))
    picture = Image.new("L", (round(1.7 * side * len(digits)) + 16, 48), ground)
    for place, digit in enumerate(digits):
        for name, (x0, y0, x1, y1) in SEGMENTS.items():
            ends = [(x0 + (x1 - x0) * t, y0 + (y1 - y0) * t) for t in (0.15, 0.85)]
            line = [
                (12 + side * (1.7 * place + x + slant * (1 - y)), 8 + side * y) for x, y in ends
            ]
            ImageDraw.Draw(picture).line(line, ink if name in LIT[int(digit)] else faint, 4)
    return picture.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1.2)))


def main() -> None:
    folder = Path(sys.argv[1])
    random.seed(0)
    for part, count in {"train": 400, "val": 100, "test": 200}.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        rows = []
        for number in range(count):
            digits = "".join(random.choices("0123456789", k=random.randint(4, 8)))
            draw_reading(digits).save(folder / part / f"{number}.png")
            rows.append(f"{part}/{number}.png\t{digits}\n")
        (folder / f"{part}.txt").write_text("".join(rows))


if __name__ == "__main__":
    main()
