"""Renders pages of known text, with tilt, blur and noise."""

import re
from dataclasses import dataclass
from pydoc_data.topics import topics

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

LATIN_FONTS = (
    "DejaVuSans.ttf",
    "DejaVuSerif.ttf",
    "DejaVuSansMono.ttf",
    "LiberationSans-Regular.ttf",
    "LiberationSerif-Regular.ttf",
)
CHINESE_FONT = "wqy-microhei.ttc"
# The prose of Python's own manual, and the 3,755 common characters of GB 2312.
WORDS = [
    word
    for name in sorted(topics)
    for word in topics[name].split()
    if re.fullmatch(r"[A-Za-z]{1,14}[.,]?", word)
]
HANZI = "".join(bytes([0xB0 + i // 94, 0xA1 + i % 94]).decode("gb2312") for i in range(3755))

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Page:
    pixels: Pixels  # RGB
    lines: list[str]


def next_words(rng: np.random.Generator, chinese: bool) -> list[str]:
    """More than fit on a line, with some numbers among them."""
    start = rng.integers(len(WORDS) - 100)
    words = list(rng.choice(list(HANZI), 100)) if chinese else WORDS[start : start + 100]
    return [str(rng.integers(10_000)) if rng.random() < 0.04 else str(word) for word in words]


def render(seed: int) -> Page:
    """One page in five is Chinese."""
    rng = np.random.default_rng(seed)
    chinese = seed % 5 == 4
    width, height = int(rng.integers(640, 1300)), int(rng.integers(400, 1000))
    size = int(rng.integers(16, 40))
    font = ImageFont.truetype(CHINESE_FONT if chinese else str(rng.choice(LATIN_FONTS)), size)
    paper, ink = int(rng.integers(200, 256)), int(rng.integers(0, 70))
    picture = Image.new("L", (width, height), paper)
    space = "" if chinese else " "
    lines = []
    for y in range(50, height - 50 - size, int(size * rng.uniform(1.15, 2.4))):
        words, room = next_words(rng, chinese), (width - 100) * rng.uniform(0.4, 1)
        count = next(n for n in range(1, 100) if font.getlength(space.join(words[: n + 1])) > room)
        lines.append(space.join(words[:count]))
        ImageDraw.Draw(picture).text((50, y), lines[-1], ink, font)

    picture = picture.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC, True, fillcolor=paper)
    grey = np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, size / 20))))
    noise = rng.normal(0, rng.uniform(0, 16), (*grey.shape, 3))
    return Page(np.clip(grey[..., None] + noise, 0, 255).astype(np.uint8), lines)
