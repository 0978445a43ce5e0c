"""Operators that reshape, join, cut, copy or make tensors, and matrix products."""

from __future__ import annotations

import numpy as np

import release
from case import Draw, Op, case

# Paddle 1 gives no gradient through just one of several outputs.
THROUGH_ONE_OUTPUT = ["X"] if release.MAJOR > 1 else []


@case(1, 2)
def reshapes(d: Draw) -> Op:
    x = d.floats(d.shape(2))
    order = [int(axis) for axis in d.random.permutation(x.ndim)]
    options: list[tuple[str, dict[str, object]]] = [
        ("reshape", {"shape": [0, -1]}),
        ("reshape2", {"shape": [-1, x.shape[0], 1]}),
        ("transpose", {"axis": order}),
        ("transpose2", {"axis": order}),
        ("unsqueeze2", {"axes": [d.axis(x.ndim + 1)]}),
        ("flatten2", {"axis": d.size(0, x.ndim - 1)}),
    ]
    kind, attrs = d.choice(*options)
    return Op(kind, {"X": x}, attrs, grads=["X"])


@case(1)
def older_reshapes(d: Draw) -> Op:
    x = d.floats([2, 1, *d.sizes(2)])
    options: list[tuple[str, dict[str, object]]] = [
        ("squeeze", {"axes": d.choice([], [1], [-3])}),
        ("unsqueeze", {"axes": [d.axis(5)]}),
        ("flatten", {"axis": d.size(0, 4)}),
    ]
    kind, attrs = d.choice(*options)
    return Op(kind, {"X": x}, attrs, grads=["X"])


@case(1, 2)
def joins(d: Draw) -> Op:
    shape, stacks = d.shape(), d.flag()
    parts = {"X": [d.floats(shape) for _ in range(d.size())]}
    if stacks:
        return Op("stack", parts, {"axis": d.axis(len(shape) + 1)}, ["Y"], grads=["X"])
    return Op("concat", parts, {"axis": d.axis(len(shape))}, grads=["X"])


@case(1, 2)
def split(d: Draw) -> Op:
    shape, sections, equal = d.shape(), d.sizes(d.size(1, 3)), d.flag()
    axis = d.size(0, len(shape) - 1)
    shape[axis] = sections[0] * len(sections) if equal else sum(sections)
    sections[0] = d.choice(sections[0], -1)
    attrs = {"num": len(sections)} if equal else {"sections": sections}
    outputs = ["Out"] * len(sections)
    return Op("split", {"X": d.floats(shape)}, {**attrs, "axis": axis}, outputs, THROUGH_ONE_OUTPUT)


@case(1, 2)
def unstacks(d: Draw) -> Op:
    x = d.floats(d.shape(2))
    axis = d.axis(x.ndim)
    count = x.shape[axis]
    if d.flag():
        return Op("unbind", {"X": x}, {"axis": axis}, ["Out"] * count)
    return Op("unstack", {"X": x}, {"axis": axis, "num": count}, ["Y"] * count, THROUGH_ONE_OUTPUT)


@case()
def tile(d: Draw) -> Op:
    x, counts = d.floats(d.shape(0, 3)), d.sizes(d.size(1, 4), 1, 3)
    if d.flag():
        inputs = {"X": x, "RepeatTimes": np.array(counts, "int32")}
        return Op("tile", inputs, {"repeat_times": [-1] * len(counts)})
    return Op("tile", {"X": x}, {"repeat_times": counts}, grads=["X"])


@case(1, 2)
def expand(d: Draw) -> Op:
    x = d.floats(d.shape())
    return Op("expand", {"X": x}, {"expand_times": d.sizes(x.ndim, 1, 3)}, grads=["X"])


@case(1)
def expand_as(d: Draw) -> Op:
    x = d.floats(d.shape())
    target = d.floats([n * d.size(1, 3) for n in x.shape])
    return Op("expand_as", {"X": x, "target_tensor": target})


@case()
def broadcasts(d: Draw) -> Op:
    shape = d.shape()
    x = d.floats([d.choice(1, n) for n in shape[d.size(0, len(shape)) :]])
    if d.flag():
        return Op("expand_as_v2", {"X": x}, {"target_shape": shape}, grads=["X"])
    if x.ndim > 0 and d.flag():
        shape[-1] = -1
    return Op("expand_v2", {"X": x}, {"shape": shape}, grads=["X"])


@case(1, 2)
def meshgrid(d: Draw) -> Op:
    vectors = [d.floats([n]) for n in d.sizes(d.size(2, 3))]
    return Op("meshgrid", {"X": vectors}, {}, ["Out"] * len(vectors), THROUGH_ONE_OUTPUT)


@case()
def flips(d: Draw) -> Op:
    x = d.floats(d.shape())
    axes = [d.choice(axis, axis - x.ndim) for axis in range(x.ndim) if d.flag()] or [0]
    return Op(d.choice("flip", "reverse"), {"X": x}, {"axis": axes}, grads=["X"])


@case()
def roll(d: Draw) -> Op:
    x = d.floats(d.shape())
    axes = [d.axis(x.ndim) for _ in range(d.size(0, 2))]
    attrs = {"axis": axes, "shifts": d.sizes(len(axes) or 1, -9, 9)}
    return Op("roll", {"X": x}, attrs, grads=["X"])


@case(1, 2)
def tril_triu(d: Draw) -> Op:
    attrs = {"diagonal": d.size(-3, 3), "lower": d.flag()}
    return Op("tril_triu", {"X": d.floats(d.shape(2))}, attrs, grads=["X"])


@case(1, 2)
def range_(d: Draw) -> Op:
    sign, dtype = d.choice(1, -1), d.choice("int32", "int64", "float32")
    start = d.real(-5, 5)
    values = {"Start": start, "End": start + sign * d.real(2, 9), "Step": sign * d.real(1, 3)}
    return Op("range", {slot: np.array([value]).astype(dtype) for slot, value in values.items()})


@case()
def linspace(d: Draw) -> Op:
    ends = {slot: d.floats([1], -9, 9) for slot in ("Start", "Stop")}
    return Op("linspace", {**ends, "Num": d.ints([1], 1, 9, "int32")}, {"dtype": d.choice(3, 5, 6)})


@case(1, 2)
def constants(d: Draw) -> Op:
    shape = d.shape()
    values = d.floats(shape).ravel().tolist()
    options: list[tuple[str, dict[str, object]]] = [
        ("eye", {"num_rows": d.size(), "num_columns": d.choice(-1, d.size())}),
        ("fill_constant", {"shape": shape, "value": d.real(-1, 1)}),
        ("assign_value", {"shape": shape, "fp32_values": values}),
    ]
    kind, attrs = d.choice(*options)
    return Op(kind, {}, {**attrs, "dtype": 5})


@case(1, 2)
def of_shapes(d: Draw) -> Op:
    x = d.floats(d.shape())
    kind = d.choice("fill_zeros_like", "is_empty", "size", "shape")
    return Op(kind, {"Input" if kind in ("size", "shape") else "X": x})


@case(1, 2)
def fill_constant_batch_size_like(d: Draw) -> Op:
    x, shape = d.floats(d.shape()), d.shape()
    axes = {"input_dim_idx": d.size(0, x.ndim - 1), "output_dim_idx": d.size(0, len(shape) - 1)}
    return Op("fill_constant_batch_size_like", {"Input": x}, {**axes, "shape": shape, "value": 2.0})


@case()
def matmul_v2(d: Draw) -> Op:
    batch, (rows, depth, columns) = d.sizes(d.size(0, 2)), d.sizes(3)
    attrs = {"trans_x": d.flag(), "trans_y": d.flag()}
    x = d.floats(batch + ([depth, rows] if attrs["trans_x"] else [rows, depth]))
    # Paddle's gradient fails for some batches that are broadcast in part.
    y = d.floats(d.choice(batch, []) + ([columns, depth] if attrs["trans_y"] else [depth, columns]))
    return Op("matmul_v2", {"X": x, "Y": y}, attrs, grads=["X", "Y"])


@case(1, 2)
def matmul_with_heads(d: Draw) -> Op:
    heads, (batch, rows, depth, columns) = d.size(2, 3), d.sizes(4)
    x = d.floats([batch, rows, heads * depth])
    y = d.floats([batch, *d.choice([heads * depth, columns], [depth, heads * columns])])
    return Op("matmul", {"X": x, "Y": y}, {"head_number": heads, "alpha": d.real(0.5, 2)})


@case(1, 2)
def products(d: Draw) -> Op:
    batch, rows, depth, columns = d.sizes(4)
    kind = d.choice("bmm", "matmul", "mul")
    y = d.floats([rows * depth, columns] if kind == "mul" else [batch, depth, columns])
    return Op(kind, {"X": d.floats([batch, rows, depth]), "Y": y}, grads=["X", "Y"])


@case(1, 2)
def dot(d: Draw) -> Op:
    shape = d.shape(1, 2)
    return Op("dot", {"X": d.floats(shape), "Y": d.floats(shape)}, grads=["X", "Y"])


@case()
def inverse(d: Draw) -> Op:
    n = d.size()
    x = d.floats([*d.shape(0, 2), n, n], dtype="float64") + 3 * d.random.permutation(np.eye(n))
    return Op("inverse", {"Input": x}, outputs=["Output"], grads=["Input"])


@case()
def einsum(d: Draw) -> Op:
    equation = d.choice("bhid,bhjd->bhij", "ij,jk->ki", "i,j->ij", "ijk->ki", "ii->i", "ij,ij->")
    extents = dict(zip("bhijkd", d.sizes(6)))
    terms = equation.split("->")[0].split(",")
    operands = [d.floats([extents[label] for label in term]) for term in terms]
    # Paddle needs a variable in XShape and InnerCache for each operand, and the harness makes one.
    grads = ["Operands"] if len(operands) == 1 else []
    return Op("einsum", {"Operands": operands}, {"equation": equation}, grads=grads)
