"""Draws skiff's speed-ups as bars, in SVG."""

import math
from html import escape

WIDTH, LEFT, TOP, BAR, GAP = 760, 250, 74, 13, 14
# A longer bar is cut off, and its figure tells the rest.
LONGEST = 5
COLOURS = ["#2b6cb0", "#dd6b20", "#9c4221", "#718096"]


def x_of(speedup: float) -> float:
    return LEFT + min(speedup, LONGEST) / LONGEST * (WIDTH - LEFT - 60)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def draw(rows: dict[str, dict[str, float]], peers: list[str]) -> str:
    colours = dict(zip(peers, COLOURS, strict=False))
    parts = [text(LEFT - 10, 24, "How many times as fast skiff in int16 is as", "end")]
    for i, (peer, colour) in enumerate(colours.items()):
        left, top = LEFT + 200 * (i // 2), 14 + 18 * (i % 2)
        parts += [box(left, top, 12, 12, colour), text(left + 17, top + 10, peer)]
    y = TOP
    for title, speedups in rows.items():
        parts.append(text(LEFT - 10, y + math.ceil(len(speedups) * BAR / 2) + 3, title, "end"))
        for peer, speedup in speedups.items():
            parts.append(box(LEFT, y, x_of(speedup) - LEFT, BAR - 1, colours[peer]))
            parts.append(text(x_of(speedup) + 5, y + BAR - 3, f"{speedup:.2f}×"))
            y += BAR
        y += GAP
    parts += [
        box(x_of(1), TOP - 6, 1, y - TOP, "black"),
        text(x_of(1), TOP - 10, "level", "middle"),
    ]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, box(0, 0, WIDTH, y, "white"), *parts, "</svg>\n"])
