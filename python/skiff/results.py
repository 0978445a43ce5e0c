"""What a model found in a picture. Coordinates are pixels of the upright picture, as (x, y)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Quad = tuple[Point, Point, Point, Point]  # clockwise


@dataclass(frozen=True)
class Class:
    id: int
    label: str  # the id in digits, if the model has no label for it
    score: float


@dataclass(frozen=True)
class Box:
    id: int
    label: str
    score: float
    corners: Quad  # of an upright rectangle, unless the model finds rotated ones

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom."""
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True, eq=False)
class Mask:
    ids: NDArray[np.int32]  # [height, width]: the class of each pixel
    classes: list[Class]  # those that occur, largest first, with their shares as scores


@dataclass(frozen=True)
class Text:
    text: str
    score: float


@dataclass(frozen=True)
class Line:
    text: str
    score: float
    box: Quad  # from the top left corner of the text as it is read
    row: int  # Lines that stand side by side share a row.


Result = list[Class] | list[Box] | Mask | Text | list[Line]
