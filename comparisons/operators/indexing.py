"""Gathers, scatters, slices, and the operators that give or take indices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import release
from case import Draw, Op, case

if TYPE_CHECKING:
    from tensors import Array


def index_type(d: Draw) -> str:
    return d.choice("int32", "int64")


def singles(values: list[int]) -> list[Array]:
    return [np.array([value], "int32") for value in values]


def coordinates(d: Draw, shape: list[int]) -> Array:
    leading = d.shape(1, 2)
    columns = [d.ints(leading, 0, n - 1) for n in shape[: d.size(1, len(shape))]]
    return np.stack(columns, axis=-1)


@case()
def gather(d: Draw) -> Op:
    x = d.floats(d.shape())
    axis = d.size(0, x.ndim - 1)
    shape = d.choice([d.size()], [d.size(), 1] if axis == 0 else [1], [])
    inputs = {"X": x, "Index": d.ints(shape, 0, x.shape[axis] - 1, index_type(d))}
    if shape and d.flag():
        return Op("gather", {**inputs, "Axis": np.array([axis])})
    # Along any other axis, Paddle's gradient reads the wrong rows of the cotangent.
    return Op("gather", inputs, {"axis": axis}, grads=["X"] if shape and axis == 0 else [])


@case(1)
def gather_rows(d: Draw) -> Op:
    x = d.floats(d.shape())
    index = d.ints([d.size()], 0, len(x) - 1)
    return Op("gather", {"X": x, "Index": index}, {"overwrite": False}, grads=["X"])


@case(1, 2)
def index_select(d: Draw) -> Op:
    x = d.floats(d.shape())
    dim = d.axis(x.ndim)
    index = d.ints([d.size()], 0, x.shape[dim] - 1, index_type(d))
    return Op("index_select", {"X": x, "Index": index}, {"dim": dim}, grads=["X"])


@case(1, 2)
def index_sample(d: Draw) -> Op:
    x = d.floats(d.sizes(2))
    index = d.ints([len(x), d.size()], 0, x.shape[1] - 1, index_type(d))
    return Op("index_sample", {"X": x, "Index": index}, grads=["X"])


@case(1, 2)
def gather_nd(d: Draw) -> Op:
    shape = d.shape()
    return Op("gather_nd", {"X": d.floats(shape), "Index": coordinates(d, shape)}, grads=["X"])


@case(1, 2)
def scatter_nd_add(d: Draw) -> Op:
    shape = d.shape()
    index = coordinates(d, shape)
    updates = d.floats([*index.shape[:-1], *shape[index.shape[-1] :]])
    inputs = {"X": d.floats(shape), "Index": index, "Updates": updates}
    return Op("scatter_nd_add", inputs, grads=["X", "Updates"])


@case()
def scatter(d: Draw) -> Op:
    x = d.floats(d.shape())
    ids = d.ints([d.size()], 0, len(x) - 1, index_type(d))
    inputs = {"X": x, "Ids": ids, "Updates": d.floats([len(ids), *x.shape[1:]])}
    return Op("scatter", inputs, {"overwrite": d.flag()}, grads=["X", "Updates"])


def along_axis(d: Draw) -> tuple[dict[str, Array], int]:
    shape = d.shape()
    axis = d.size(0, len(shape) - 1)
    own = [d.size() if i == axis else n for i, n in enumerate(shape)]
    return {"Input": d.floats(shape), "Index": d.ints(own, 0, shape[axis] - 1)}, axis


@case()
def take_along_axis(d: Draw) -> Op:
    inputs, axis = along_axis(d)
    return Op("take_along_axis", inputs, {"Axis": axis}, ["Result"], grads=["Input"])


@case()
def put_along_axis(d: Draw) -> Op:
    inputs, axis = along_axis(d)
    inputs["Value"] = d.floats(inputs["Index"].shape)
    how = d.choice("assign", "add", "mul", "amax", "amin", "mean")
    attrs = {"Axis": axis, "Reduce": how, "Include_self": d.flag()}
    grads = ["Input", "Value"] if how == "add" else []
    return Op("put_along_axis", inputs, attrs, ["Result"], grads=grads)


@case(1)
def one_hot(d: Draw) -> Op:
    return Op("one_hot", {"X": d.ints([*d.shape(1, 2), 1], 0, 3)}, {"depth": d.size(4, 6)})


@case(1, 2)
def one_hot_v2(d: Draw) -> Op:
    inputs = {"X": d.ints(d.shape(), 0, 3, index_type(d))}
    if d.flag():
        inputs["depth_tensor"] = np.array([7], "int32")
    return Op("one_hot_v2", inputs, {"depth": d.size(4, 6)})


@case()
def arg_extreme(d: Draw) -> Op:
    x = d.ints(d.shape(0), 0, 3, d.choice("float32", "int64", "uint8"))
    attrs = {"keepdims": d.flag(), "flatten": d.flag(), "dtype": d.choice(2, 3)}
    return Op(d.choice("arg_max", "arg_min"), {"X": x}, {**attrs, "axis": d.axis(x.ndim or 1)})


def bounds(d: Draw, shape: list[int], stepped: bool) -> dict[str, list[int]]:
    axes = [axis for axis in range(len(shape)) if d.flag()] or [0]
    result: dict[str, list[int]] = {"axes": axes, "starts": [], "ends": [], "steps": []}
    for axis in axes:
        n = shape[axis]
        low = d.size(0, n - 1)
        high = d.size(low, n - 1)
        # Paddle 1 starts a backward walk in longer steps from the wrong end.
        step = d.choice(1, 2, -1, -1 if release.MAJOR == 1 else -2) if stepped else 1
        if step > 0:
            start, end = d.choice(low, low - n), high + 1 if high + 1 < n else d.choice(n, 1000)
        else:
            start, end = d.choice(high, high - n), low - 1
        for name, value in (("starts", start), ("ends", end), ("steps", step)):
            result[name].append(value)
    return result


def part_shape(shape: list[int], box: dict[str, list[int]]) -> list[int]:
    sizes = list(shape)
    for axis, start, end, step in zip(box["axes"], box["starts"], box["ends"], box["steps"]):
        sizes[axis] = len(range(shape[axis])[start : None if end < 0 else end : step])
    return sizes


@case(1, 2)
def slices(d: Draw) -> Op:
    shape, stepped = d.shape(2), d.flag()
    box = bounds(d, shape, stepped)
    sizes = part_shape(shape, box)
    steps = box.pop("steps")
    box["infer_flags"] = [1] * len(steps)
    box["decrease_axis"] = [a for a in box["axes"][1:] if sizes[a] == 1 and d.flag()]
    if stepped:
        box["strides"] = steps
    kind = "strided_slice" if stepped else "slice"
    # Paddle's gradient of strided_slice refuses a decrease_axis.
    grads = [] if stepped and box["decrease_axis"] else ["Input"]
    return Op(kind, {"Input": d.floats(shape)}, box, grads=grads)


@case()
def set_value(d: Draw) -> Op:
    shape = d.shape()
    box = bounds(d, shape, stepped=True)
    sizes = part_shape(shape, box)
    dropped = [a for a in box["axes"] if sizes[a] == 1 and d.flag()]
    seen = [d.choice(1, n, n) for a, n in enumerate(sizes) if a not in dropped] or [1]
    value = d.floats(seen[d.size(0, len(seen) - 1) :])
    attrs: dict[str, object] = {**box, "decrease_axes": dropped}
    inputs: dict[str, Array | list[Array]] = {"Input": d.floats(shape)}
    if d.flag():
        inputs["StartsTensorList"] = singles(box["starts"])
        inputs["EndsTensorList"] = singles(box["ends"])
    if d.flag():
        attrs.update(shape=list(value.shape), values=value.ravel().tolist())
        return Op("set_value", inputs, attrs)
    return Op("set_value", {**inputs, "ValueTensor": value}, attrs, grads=["Input", "ValueTensor"])


@case(1, 2)
def argsort(d: Draw) -> Op:
    x = d.floats(d.shape())
    attrs = {"axis": d.axis(x.ndim), "descending": d.flag()}
    return Op("argsort", {"X": x}, attrs, ["Out", "Indices"], grads=["X"])


@case(1, 2)
def top_k(d: Draw) -> Op:
    x = d.floats(d.shape())
    return Op("top_k", {"X": x}, {"k": d.size(1, x.shape[-1])}, ["Out", "Indices"], grads=["X"])


@case()
def top_k_v2(d: Draw) -> Op:
    x = d.floats(d.shape())
    axis = d.axis(x.ndim)
    attrs = {"k": d.size(1, x.shape[axis]), "axis": axis, "largest": d.flag()}
    return Op("top_k_v2", {"X": x}, attrs, ["Out", "Indices"], grads=["X"])


@case(1, 2)
def where_index(d: Draw) -> Op:
    return Op("where_index", {"Condition": d.ints(d.shape(), 0, 1, d.choice("bool", "float32"))})


@case()
def masked_select(d: Draw) -> Op:
    shape = d.shape()
    mask = d.ints(shape[d.size(0, len(shape) - 1) :], 0, 1, "bool")
    mask.flat[0] = True
    return Op("masked_select", {"X": d.floats(shape), "Mask": mask}, outputs=["Y"], grads=["X"])


@case()
def unique(d: Draw) -> Op:
    x = d.ints(d.shape(1, 2), 0, 2, d.choice("float32", "int64"))
    attrs: dict[str, object] = {f"return_{what}": True for what in ("index", "inverse", "counts")}
    attrs.update(is_sorted=True, dtype=d.choice(2, 3), axis=d.choice([], [d.size(0, x.ndim - 1)]))
    return Op("unique", {"X": x}, attrs, ["Out", "Index", "Indices", "Counts"])


@case(1, 2)
def unique_unsorted(d: Draw) -> Op:
    return Op("unique", {"X": d.ints([d.size(1, 9)], 0, 4)}, {"dtype": 2}, ["Out", "Index"])
