"""Arrays whose rows group into sequences, and arrays that must be copied before a run."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from skiff.errors import InvalidTypeError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class LoDArray(np.ndarray[Any, Any]):
    """A NumPy array with a LoD ("levels of detail"), which groups its rows into sequences.

    Each level of `lod` is a list of offsets that starts at 0. The last level counts rows, and
    every other counts the sequences of the level after it. An array that is computed or sliced
    from this one has no LoD, but `copy` and `astype` keep it.
    """

    lod: list[list[int]]

    def __new__(cls, array: ArrayLike, lod: Iterable[Iterable[int]]) -> LoDArray:
        """Shares the elements of `array`."""
        self = np.asarray(array).view(cls)
        try:
            self.lod = [list(map(operator.index, level)) for level in lod]
        except TypeError:
            raise InvalidTypeError(f"the LoD is {lod!r}, expected lists of integers") from None
        return self

    @classmethod
    def from_lengths(cls, array: ArrayLike, *levels: Iterable[int]) -> LoDArray:
        """Takes the length of each sequence, as in `from_lengths(words, [3, 5])`."""
        return cls(array, [itertools.accumulate(level, initial=0) for level in levels])

    @property
    def lengths(self) -> list[list[int]]:
        """For each level, the length of each of its sequences."""
        return [[end - start for start, end in itertools.pairwise(level)] for level in self.lod]

    def __array_finalize__(self, source: object) -> None:
        self.lod = []

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return LoDArray, (np.asarray(self), self.lod)

    def copy(self, *args: Any, **kwargs: Any) -> LoDArray:  # noqa: ANN401
        return LoDArray(np.asarray(self).copy(*args, **kwargs), self.lod)

    def astype(self, *args: Any, **kwargs: Any) -> LoDArray:  # noqa: ANN401
        return LoDArray(np.asarray(self).astype(*args, **kwargs), self.lod)

    def __copy__(self) -> LoDArray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> LoDArray:
        return self.copy()


def make_dense(source: Any) -> NDArray[Any]:  # noqa: ANN401
    """Returns an aligned, row-major array in the machine's byte order."""
    is_foreign = hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray)
    array = np.from_dlpack(source) if is_foreign else np.asarray(source)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
