"""Functions of one or two elements, comparisons, and reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from case import Draw, Op, case

if TYPE_CHECKING:
    from tensors import Array

BOTH, NEW = (1, 2), (2,)


def unary(
    kind: str, majors: tuple[int, ...], low: float = -3, high: float = 3, attrs: str = ""
) -> None:
    """`attrs` names the attributes, each of which is drawn from a positive range."""

    @case(*majors, name=kind)
    def draw(d: Draw) -> Op:
        x = d.floats(d.shape(), low, high, d.choice("float32", "float64"))
        return Op(kind, {"X": x}, {name: d.real(0.2, 2) for name in attrs.split()}, grads=["X"])


for kind in ["abs", "ceil", "cos", "exp", "floor", "round", "sin", "square", "tanh", "atan", "erf"]:
    unary(kind, BOTH)
for kind in ["relu", "relu6", "brelu", "sigmoid", "hard_sigmoid", "swish", "hard_swish"]:
    unary(kind, BOTH)
for kind in ["softsign", "logsigmoid", "tanh_shrink"]:
    unary(kind, BOTH)
for kind in ["expm1", "sinh", "cosh", "asinh", "trunc", "sign", "silu", "mish"]:
    unary(kind, NEW)
for kind in ["sqrt", "rsqrt", "reciprocal", "log", "log1p"]:
    unary(kind, BOTH, 0.2, 5)
for kind in ["log2", "log10", "acosh"]:
    unary(kind, NEW, 1.2, 5)
for kind in ["asin", "acos", "tan", "atanh"]:
    unary(kind, NEW, -0.9, 0.9)
unary("pow", BOTH, 0.2, 3, "factor")
unary("leaky_relu", NEW, attrs="alpha")
unary("elu", BOTH, attrs="alpha")
unary("celu", NEW, attrs="alpha")
unary("selu", BOTH)
unary("softplus", NEW, attrs="beta threshold")
unary("soft_relu", BOTH, attrs="threshold")
unary("hard_shrink", BOTH, attrs="threshold")
unary("softshrink", BOTH, attrs="lambda")
unary("thresholded_relu", BOTH, attrs="threshold")
# Further out, Paddle's 1 - tanh² is mostly rounding error.
unary("stanh", BOTH, -1, 1, "scale_a scale_b")


@case(1)
def older_leaky_relu(d: Draw) -> Op:
    # Paddle 1 takes max(x, alpha * x), which is another function for an alpha above 1.
    return Op("leaky_relu", {"X": d.floats(d.shape())}, {"alpha": d.real(0, 1)})


@case(1, 2)
def gelu(d: Draw) -> Op:
    return Op("gelu", {"X": d.floats(d.shape(), -5, 5)}, {"approximate": d.flag()}, grads=["X"])


@case()
def of_integers(d: Draw) -> Op:
    x = d.ints(d.shape(0), -5, 5, d.choice("int32", "int64"))
    kind, attrs = d.choice(
        ("abs", {}), ("sign", {}), ("square", {}), ("pow", {"factor": 3.0}), ("exp", {})
    )
    return Op(kind, {"X": x}, attrs)


@case()
def pow_by_tensor(d: Draw) -> Op:
    inputs = {"X": d.floats(d.shape(), 0.2, 3), "FactorTensor": d.floats([1], -2, 2)}
    return Op("pow", inputs, grads=["X"])


@case()
def clip(d: Draw) -> Op:
    inputs = {"X": d.floats(d.shape(), -4, 4, d.choice("float32", "int64"))}
    if d.flag():
        inputs[d.choice("Min", "Max")] = np.array([1], d.choice("float32", "int32"))
    grads = ["X"] if inputs["X"].dtype.kind == "f" else []
    return Op("clip", inputs, {"min": -1.5, "max": 2.5}, grads=grads)


@case(1, 2)
def scale(d: Draw) -> Op:
    attrs = {"scale": d.real(-3, 3), "bias": d.real(-3, 3), "bias_after_scale": d.flag()}
    return Op("scale", {"X": d.floats(d.shape(), -9, 9, d.choice("float32", "int64"))}, attrs)


@case(1, 2)
def cast(d: Draw) -> Op:
    attrs = {"in_dtype": 5, "out_dtype": d.choice(0, 2, 3, 5, 6)}
    return Op("cast", {"X": d.floats(d.shape(), -9, 9)}, attrs)


def broadcast_shapes(d: Draw) -> tuple[list[int], list[int]]:
    shape = d.shape()
    return shape, [d.choice(1, n, n) for n in shape[d.size(0, len(shape) - 1) :]]


@case(1, 2)
def arithmetic(d: Draw) -> Op:
    shape = d.shape()
    axis = d.size(0, len(shape) - 1)
    x, y = d.floats(shape, 0.5, 2), d.floats(shape[axis : d.size(axis + 1, len(shape))], 0.5, 2)
    kind = "elementwise_" + d.choice("add", "sub", "mul", "div", "max", "min", "pow")
    # Paddle's gradient of a power pays no heed to the axis.
    grads = [] if kind == "elementwise_pow" and axis + y.ndim < x.ndim else ["X", "Y"]
    return Op(kind, {"X": x, "Y": y}, {"axis": axis}, grads=grads)


@case(1, 2)
def integer_division(d: Draw) -> Op:
    first, second = broadcast_shapes(d)
    y = d.ints(second, 1, 4) * d.choice(1, -1)
    kind = "elementwise_" + d.choice("mod", "floordiv", "div")
    return Op(kind, {"X": d.ints(first, -9, 9), "Y": y})


@case()
def integer_power(d: Draw) -> Op:
    first, second = broadcast_shapes(d)
    return Op("elementwise_pow", {"X": d.ints(first, -5, 5), "Y": d.ints(second, 0, 4)})


@case(1, 2)
def remainder(d: Draw) -> Op:
    first, second = broadcast_shapes(d)
    y = d.floats(second, 0.5, 2) * d.choice(1, -1)
    return Op("elementwise_mod", {"X": d.floats(first, -9, 9), "Y": y})


@case()
def extremes_of_numbers(d: Draw) -> Op:
    first, second = broadcast_shapes(d)
    inputs = {"X": d.ints(first, 0, 3, "float32"), "Y": d.ints(second, 0, 3, "float32")}
    return Op(d.choice("elementwise_fmax", "elementwise_fmin"), inputs, grads=["X", "Y"])


@case()
def atan2(d: Draw) -> Op:
    shape = d.shape()
    return Op("atan2", {"X1": d.floats(shape), "X2": d.floats(shape)}, grads=["X1", "X2"])


def small_pair(d: Draw, *dtypes: str) -> dict[str, Array]:
    dtype = d.choice(*dtypes)
    return {slot: d.ints(shape, -1, 2, dtype) for slot, shape in zip("XY", broadcast_shapes(d))}


@case(1, 2)
def comparisons(d: Draw) -> Op:
    kind = d.choice(
        "equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"
    )
    return Op(kind, small_pair(d, "float32", "int32", "int64"))


@case()
def nearly_equal(d: Draw) -> Op:
    return Op(d.choice("equal", "not_equal"), {slot: d.floats([9], 0, 3e-8) for slot in "XY"})


@case()
def logic(d: Draw) -> Op:
    family, how = d.choice("logical", "bitwise"), d.choice("and", "or", "xor", "not")
    pair = small_pair(d, "bool", "int32", "float32" if family == "logical" else "uint8")
    return Op(f"{family}_{how}", {"X": pair["X"]} if how == "not" else pair)


@case()
def finiteness(d: Draw) -> Op:
    x = d.random.choice([0, 1, np.nan, np.inf, -np.inf], d.shape())
    return Op(d.choice("isnan_v2", "isinf_v2", "isfinite_v2"), {"X": x})


@case(1, 2)
def where(d: Draw) -> Op:
    shape = d.shape()
    inputs = {"Condition": d.ints(shape, 0, 1, "bool"), "X": d.floats(shape), "Y": d.floats(shape)}
    return Op("where", inputs, grads=["X", "Y"])


def some_axes(d: Draw, rank: int) -> list[int]:
    return [d.choice(axis, axis - rank) for axis in range(rank) if d.flag()] or [0]


def over_axes(d: Draw, rank: int) -> dict[str, object]:
    dim = some_axes(d, rank)
    return {"dim": dim, "keep_dim": d.flag(), "reduce_all": len(dim) == rank}


@case(1, 2)
def reductions(d: Draw) -> Op:
    x = d.ints(d.shape(), 1, 3, "float64") / 2
    kind = "reduce_" + d.choice("sum", "mean", "max", "min", "prod")
    attrs = over_axes(d, x.ndim)
    # Paddle 1 cannot differentiate a reduction that keeps every axis as a 1.
    grads = [] if attrs["reduce_all"] and attrs["keep_dim"] else ["X"]
    return Op(kind, {"X": x}, attrs, grads=grads)


@case()
def shared_extremes(d: Draw) -> Op:
    # Over an axis of length 1, Paddle's gradient can be tiny numbers that change from run to run.
    x = d.ints(d.sizes(d.size(1, 4), 2), 0, 3, "float32")
    return Op(d.choice("reduce_amax", "reduce_amin"), {"X": x}, over_axes(d, x.ndim), grads=["X"])


@case(1, 2)
def integer_reductions(d: Draw) -> Op:
    x = d.ints(d.shape(), -2, 3, d.choice("int32", "int64"))
    attrs = d.choice(over_axes(d, x.ndim), {"dim": [0], "reduce_all": True})
    return Op("reduce_" + d.choice("sum", "max", "min"), {"X": x}, attrs)


@case()
def sums_of_another_type(d: Draw) -> Op:
    x = d.floats(d.shape(), -2, 2).astype(d.choice("float32", "int32"))
    attrs = {**over_axes(d, x.ndim), "out_dtype": d.choice(-1, 2, 3, 5, 6)}
    return Op("reduce_sum", {"X": x > 0 if d.flag() else x}, attrs)


@case(1, 2)
def truths(d: Draw) -> Op:
    x = d.ints(d.shape(), 0, 1, "bool")
    return Op(d.choice("reduce_all", "reduce_any"), {"X": x}, over_axes(d, x.ndim))


@case(1, 2)
def mean(d: Draw) -> Op:
    return Op("mean", {"X": d.floats(d.shape())}, grads=["X"])


@case()
def logsumexp(d: Draw) -> Op:
    x = d.floats(d.shape(), -5, 5)
    dim, keep, every = over_axes(d, x.ndim).values()
    return Op(
        "logsumexp", {"X": x}, {"axis": dim, "keepdim": keep, "reduce_all": every}, grads=["X"]
    )


@case()
def frobenius_norm(d: Draw) -> Op:
    x = d.floats(d.shape(2))
    return Op("frobenius_norm", {"X": x}, over_axes(d, x.ndim), grads=["X"])


@case()
def p_norm(d: Draw) -> Op:
    x = d.floats(d.shape())
    attrs = {"porder": d.choice(0.0, 1.0, 2.0, 2.5, np.inf, -np.inf), "axis": d.axis(x.ndim)}
    return Op("p_norm", {"X": x}, {**attrs, "keepdim": d.flag(), "asvector": d.flag()}, grads=["X"])


@case(1, 2)
def norm(d: Draw) -> Op:
    x = d.floats(d.shape())
    return Op("norm", {"X": x}, {"axis": d.axis(x.ndim), "epsilon": 0.1}, ["Out", "Norm"], ["X"])


@case()
def softmaxes(d: Draw) -> Op:
    x = d.floats(d.shape(), -5, 5)
    return Op(d.choice("softmax", "log_softmax"), {"X": x}, {"axis": d.axis(x.ndim)}, grads=["X"])


@case()
def cumsum(d: Draw) -> Op:
    x, flatten = d.floats(d.shape()), d.flag()
    attrs = {"axis": -1 if flatten else d.axis(x.ndim), "exclusive": d.flag(), "reverse": d.flag()}
    return Op("cumsum", {"X": x}, {**attrs, "flatten": flatten}, grads=["X"])


@case()
def fake_quantize_by_scale(d: Draw) -> Op:
    inputs = {"X": d.floats(d.shape()), "InScale": d.floats([1], 0.5, 1.5)}
    attrs = {"is_test": True, "bit_length": d.choice(4, 8), "round_type": d.size(0, 1)}
    return Op("fake_quantize_dequantize_moving_average_abs_max", inputs, attrs)


@case()
def fake_quantize_by_largest(d: Draw) -> Op:
    attrs = {"bit_length": d.choice(4, 8)}
    return Op("fake_quantize_dequantize_abs_max", {"X": d.floats(d.shape())}, attrs)


@case()
def fake_quantize_by_channel(d: Draw) -> Op:
    attrs = {"quant_axis": d.size(0, 1), "round_type": d.size(0, 1)}
    return Op("fake_channel_wise_quantize_dequantize_abs_max", {"X": d.floats(d.shape(2))}, attrs)


@case()
def moving_average_abs_max_scale(d: Draw) -> Op:
    return Op("moving_average_abs_max_scale", {"X": d.floats(d.shape())}, {"is_test": True})
