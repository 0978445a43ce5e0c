"""Contenders take turns in short blocks, so that a machine's drift cancels."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

Timer = Callable[[int], float]  # from a number of runs to the milliseconds of one
Times = dict[str, list[float]]  # each contender's milliseconds in each round


def take_turns(blocks: Mapping[str, Callable[[], float]], rounds: int, pause: float = 0) -> Times:
    """Idle workers spin before they sleep. The `pause` keeps that out of the next one's turn."""
    times: Times = {name: [] for name in blocks}
    for turn in range(rounds):
        for name in list(blocks)[:: -1 if turn % 2 else 1]:
            time.sleep(pause)
            times[name].append(blocks[name]())
    return times


def race(timers: Mapping[str, Timer], rounds: int, block_ms: float, pause: float = 0) -> Times:
    for timer in timers.values():
        timer(2)  # Plans are made in the first run, and a GPU's graph in the second.
    blocks = {name: partial(t, max(2, round(block_ms / t(1)))) for name, t in timers.items()}
    return take_turns(blocks, rounds, pause)


def median_ratio(theirs: Iterable[float], ours: Iterable[float]) -> float:
    """Of the times within each round."""
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def fastest(times: Times) -> tuple[str, list[float]]:
    """The name of the fastest overall, and the best time of anyone in each round."""
    name = min(times, key=lambda name: statistics.median(times[name]))
    return name, [min(one_round) for one_round in zip(*times.values(), strict=True)]


def milliseconds(times: Iterable[float]) -> str:
    return f"{float(f'{statistics.median(times):.3g}'):g}"


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row(["---"] * len(titles))
