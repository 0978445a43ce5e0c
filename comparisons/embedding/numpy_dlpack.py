"""Passes arrays from NumPy through the C API and back: numpy_dlpack.py LIBSKIFF."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_char_p, c_void_p, py_object, pythonapi
from typing import Any

import numpy as np

pythonapi.PyCapsule_GetPointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object
FRESH, TAKEN = b"dltensor", b"used_dltensor"  # a capsule's names


class Exported:
    """What `np.from_dlpack` takes."""

    def __init__(self, managed: c_void_p) -> None:
        self.capsule = pythonapi.PyCapsule_New(managed, FRESH, None)

    def __dlpack__(self, stream: None = None) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def round_trip(skiff: ctypes.PyDLL, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    capsule = py_object(array.__dlpack__())
    given = c_void_p(pythonapi.PyCapsule_GetPointer(capsule, FRESH))
    tensor, managed = c_void_p(), c_void_p()
    if skiff.skiff_tensor_from_dlpack(given, byref(tensor)) != 0:
        raise ValueError(skiff.skiff_last_error().decode())
    pythonapi.PyCapsule_SetName(capsule, TAKEN)
    assert skiff.skiff_tensor_to_dlpack(tensor, byref(managed)) == 0
    skiff.skiff_tensor_destroy(tensor)
    source: Any = Exported(managed)
    return np.from_dlpack(source)


def main() -> None:
    skiff = ctypes.PyDLL(sys.argv[1])
    skiff.skiff_last_error.restype = c_char_p
    for name in ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]:
        array = np.arange(24).astype(name).reshape(4, 1, 6)[1:]
        references = sys.getrefcount(array)
        back = round_trip(skiff, array)
        np.testing.assert_array_equal(back, array, strict=True)
        assert np.shares_memory(back, array)
        assert sys.getrefcount(array) == references + 1
        del back
        assert sys.getrefcount(array) == references
    with np.testing.assert_raises_regex(ValueError, "contiguous"):
        round_trip(skiff, np.ones([2, 3]).T)
    print("NumPy agrees with skiff on DLPack.")


if __name__ == "__main__":
    main()
