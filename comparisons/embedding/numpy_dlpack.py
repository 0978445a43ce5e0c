"""Passes arrays from NumPy through the C API and back: numpy_dlpack.py LIBSKIFF."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_char_p, c_void_p, py_object, pythonapi
from typing import Any

import numpy as np

pythonapi.PyCapsule_GetPointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object
# A capsule's names before and after it is taken, by whether it holds the versioned structure.
FRESH = {False: b"dltensor", True: b"dltensor_versioned"}
TAKEN = {False: b"used_dltensor", True: b"used_dltensor_versioned"}


class Exported:
    """What `np.from_dlpack` takes."""

    def __init__(self, managed: c_void_p, versioned: bool) -> None:
        self.capsule = pythonapi.PyCapsule_New(managed, FRESH[versioned], None)

    def __dlpack__(self, **_: object) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def round_trip(
    skiff: ctypes.PyDLL, array: np.ndarray[Any, Any], versioned: bool
) -> np.ndarray[Any, Any]:
    suffix = "_versioned" if versioned else ""
    capsule = py_object(array.__dlpack__(max_version=(1, 0) if versioned else None))
    given = c_void_p(pythonapi.PyCapsule_GetPointer(capsule, FRESH[versioned]))
    tensor, managed = c_void_p(), c_void_p()
    if skiff[f"skiff_tensor_from_dlpack{suffix}"](given, byref(tensor)) != 0:
        raise ValueError(skiff.skiff_last_error().decode())
    pythonapi.PyCapsule_SetName(capsule, TAKEN[versioned])
    assert skiff[f"skiff_tensor_to_dlpack{suffix}"](tensor, byref(managed)) == 0
    skiff.skiff_tensor_destroy(tensor)
    source: Any = Exported(managed, versioned)
    return np.from_dlpack(source)


def check_sharing(skiff: ctypes.PyDLL, versioned: bool) -> None:
    for name in ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]:
        array = np.arange(24).astype(name).reshape(4, 1, 6)[1:]
        references = sys.getrefcount(array)
        back = round_trip(skiff, array, versioned)
        np.testing.assert_array_equal(back, array, strict=True)
        assert np.shares_memory(back, array)
        assert back.flags.writeable or not versioned
        assert sys.getrefcount(array) == references + 1
        del back
        assert sys.getrefcount(array) == references
    for array in [np.array(2.5), np.ones([2, 0, 3])]:
        np.testing.assert_array_equal(round_trip(skiff, array, versioned), array, strict=True)
    with np.testing.assert_raises_regex(ValueError, "contiguous"):
        round_trip(skiff, np.ones([2, 3]).T, versioned)


def check_read_only(skiff: ctypes.PyDLL) -> None:
    array = np.frombuffer(b"abc", np.uint8)
    back = round_trip(skiff, array, versioned=True)
    back[0] = 0
    assert (array.tobytes(), back.tobytes()) == (b"abc", b"\0bc")


def main() -> None:
    skiff = ctypes.PyDLL(sys.argv[1])
    skiff.skiff_last_error.restype = c_char_p
    check_sharing(skiff, versioned=False)
    check_sharing(skiff, versioned=True)
    check_read_only(skiff)
    print("NumPy agrees with skiff on DLPack.")


if __name__ == "__main__":
    main()
