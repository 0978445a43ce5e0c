"""Convolution, pooling, normalisation and the other layers of vision models."""

from __future__ import annotations

from collections.abc import Callable

import release
from case import Draw, Op, case
from operators.resample import image


def window(d: Draw, axes: int = 2, most_padding: int = 2) -> dict[str, object]:
    return {
        "strides": d.sizes(axes, 1, 3),
        "paddings": d.sizes(d.choice(axes, 2 * axes), 0, most_padding),
        "padding_algorithm": d.choice("EXPLICIT", "EXPLICIT", "SAME", "VALID"),
    }


def convolution(kind: str) -> Callable[[Draw], Op]:
    def draw(d: Draw) -> Op:
        layout, groups = d.choice("NCHW", "NHWC"), d.choice(1, 1, 2, 3)
        inputs, outputs = (1 if "depthwise" in kind else d.choice(1, 3, 17)), d.choice(1, 2, 18)
        x = image(d, d.sizes(2, 7, 10), layout == "NHWC", groups * inputs)
        strides = d.sizes(2, 1, 3)
        attrs = {
            **window(d),
            "strides": strides,
            "dilations": d.sizes(2, 1, 2),
            "groups": groups,
            "data_format": layout,
        }
        taps = d.sizes(2, 1, 4)
        if "transpose" not in kind:
            weights = d.floats([groups * outputs, inputs, *taps])
        else:
            weights = d.floats([groups * inputs, 1 if "depthwise" in kind else outputs, *taps])
            way = d.choice("neither", "output_padding", "output_size")
            extra = [d.size(0, stride - 1) for stride in strides]
            if way == "output_padding":
                attrs[way] = extra
            elif way == "output_size":
                extents = x.shape[1:3] if layout == "NHWC" else x.shape[2:]
                sizes = [(n - 1) * s + k + e for n, s, k, e in zip(extents, strides, taps, extra)]
                attrs.update(output_size=sizes, padding_algorithm="VALID", dilations=[1, 1])
        slots = {"Input": x, "Filter": weights}
        return Op(kind, slots, attrs, ["Output"], grads=list(slots), tolerance=3e-5)

    return draw


for name in ("conv2d", "depthwise_conv2d"):
    case(1, 2, name=name)(convolution(name))
    case(name=f"{name}_transpose")(convolution(f"{name}_transpose"))


@case(1, 2)
def deformable_conv(d: Draw) -> Op:
    return deformable("deformable_conv", d)


@case(1)
def deformable_conv_v1(d: Draw) -> Op:
    return deformable("deformable_conv_v1", d)


def deformable(kind: str, d: Draw) -> Op:
    groups, deformable_groups = d.sizes(2, 1, 2)
    taps, strides, dilations = d.sizes(2, 1, 3), d.sizes(2, 1, 2), d.sizes(2, 1, 2)
    paddings, extents = d.sizes(2, 0, 2), d.sizes(2, 5, 8)
    x = image(d, extents, False, 2 * d.size(1, 3))
    size = [
        (n + 2 * p - (k - 1) * gap - 1) // s + 1
        for n, p, k, gap, s in zip(extents, paddings, taps, dilations, strides)
    ]
    points = deformable_groups * taps[0] * taps[1]
    inputs = {
        "Input": x,
        "Offset": d.floats([len(x), 2 * points, *size], -2, 2),
        "Filter": d.floats([2 * d.size(), x.shape[1] // groups, *taps]),
    }
    if d.size(1, 3) == 1:  # on the pixels, where training starts
        inputs["Offset"] = inputs["Offset"].round()
    if kind == "deformable_conv":
        inputs["Mask"] = d.floats([len(x), points, *size], 0, 1)
    attrs = {
        "strides": strides,
        "paddings": paddings,
        "dilations": dilations,
        "groups": groups,
        "deformable_groups": deformable_groups,
        "im2col_step": 1,
    }
    return Op(kind, inputs, attrs, ["Output"], list(inputs))


def pooling(axes: int) -> Callable[[Draw], Op]:
    def draw(d: Draw) -> Op:
        layout = d.choice("NCHW", "NHWC") if axes == 2 else d.choice("NCDHW", "NDHWC")
        way = d.choice("windows", "windows", "windows", "adaptive", "global")
        attrs = {
            **window(d, axes, most_padding=1),
            # Paddle gives NaN for a window that holds no pixel, which these sizes rule out.
            "ksize": d.sizes(axes, 1 if way == "adaptive" else 4, 5),
            "pooling_type": d.choice("max", "avg"),
            "adaptive": way == "adaptive",
            "global_pooling": way == "global",
            "exclusive": d.flag(),
            "ceil_mode": d.flag(),
            "data_format": layout,
        }
        if way == "adaptive":
            attrs["pooling_type"] = "avg"  # For a maximum, Paddle's kernels pass over adaptive.
        x = image(d, d.sizes(axes, 5, 9), layout.endswith("C"))
        return Op(f"pool{axes}d", {"X": x}, attrs, grads=["X"])

    return draw


@case(1)
def fused_conv2d(d: Draw) -> Op:
    x, filters = d.floats([2, 3, 5, 5], -3, 3), d.floats([4, 3, 3, 3])
    inputs = {"Input": x, "Filter": filters, "Bias": d.floats([4])}
    attrs = {
        "use_mkldnn": True,
        "is_test": True,
        "fuse_activation": d.choice("", "relu", "leaky_relu", "relu6", "swish"),
        "fuse_alpha": d.real(0.1, 3),
    }
    return Op("conv2d", inputs, attrs, ["Output"])


case(1, 2, name="pool2d")(pooling(2))
case(name="pool3d")(pooling(3))


@case(1, 2)
def max_pool2d_with_index(d: Draw) -> Op:
    way = d.choice("windows", "windows", "adaptive", "global")
    attrs = {
        "ksize": d.sizes(2, 2, 4),
        "strides": d.sizes(2, 1, 3),
        "paddings": d.sizes(2, 0, 1),
        "adaptive": way == "adaptive",
        "global_pooling": way == "global",
    }
    x = image(d, d.sizes(2, 4, 9), False)
    return Op("max_pool2d_with_index", {"X": x}, attrs, ["Out", "Mask"], grads=["X"])


@case(1, 2)
def layer_norm(d: Draw) -> Op:
    x = d.floats([*d.shape(1, 3), d.size(3, 20)])
    axis = d.size(1, x.ndim - 1)
    inputs = {"X": x}
    for slot in d.choice((), ("Scale",), ("Scale", "Bias")):
        inputs[slot] = d.floats([x[(0,) * axis].size])
    attrs = {"begin_norm_axis": axis, "epsilon": d.choice(1e-5, 1e-3)}
    return Op("layer_norm", inputs, attrs, ["Y"], grads=list(inputs), tolerance=1e-4)


@case(1, 2)
def group_norm(d: Draw) -> Op:
    layout, groups = d.choice("NCHW", "NHWC"), d.size(1, 3)
    channels = groups * d.size(1, 7)
    inputs = {"X": image(d, d.sizes(2, 2, 5), layout == "NHWC", channels)}
    for slot in d.choice((), ("Scale", "Bias")):
        inputs[slot] = d.floats([channels], 0.5, 2)
    attrs = {"groups": groups, "data_layout": layout, "epsilon": d.choice(1e-5, 1e-2)}
    outputs = ["Y", "Mean", "Variance"]
    # Paddle's gradient is wrong without Scale, and in 1.8 is not given X.
    grads = list(inputs) if "Scale" in inputs and release.MAJOR > 1 else []
    return Op("group_norm", inputs, attrs, outputs, grads=grads, tolerance=1e-4)


@case(1, 2)
def instance_norm(d: Draw) -> Op:
    x = image(d, d.sizes(d.size(1, 3), 3, 5), False)
    inputs = {"X": x, "Scale": d.floats([x.shape[1]]), "Bias": d.floats([x.shape[1]])}
    outputs = ["Y", "SavedMean", "SavedVariance"]
    attrs = {"epsilon": d.choice(1e-5, 1e-3)}
    return Op("instance_norm", inputs, attrs, outputs, grads=list(inputs), tolerance=1e-4)


@case(1, 2)
def affine_channel(d: Draw) -> Op:
    layout, channels = d.choice("NCHW", "NHWC"), d.size()
    inputs = {
        "X": image(d, d.sizes(d.choice(0, 2)), layout == "NHWC", channels),
        "Scale": d.floats([channels]),
        "Bias": d.floats([channels]),
    }
    return Op("affine_channel", inputs, {"data_layout": layout}, grads=list(inputs))


@case(1, 2)
def lrn(d: Draw) -> Op:
    layout = d.choice("NCHW", "NHWC")
    attrs = {
        "n": d.choice(1, 3, 5),
        "k": d.real(1, 2),
        "alpha": d.real(0.1, 1),
        "beta": d.real(0.5, 1),
        "data_format": layout,
    }
    x = image(d, d.sizes(2), layout == "NHWC")
    return Op("lrn", {"X": x}, attrs, ["Out", "MidOut"], grads=["X"])


@case()
def prelu(d: Draw) -> Op:
    x = d.floats(d.shape(2, 5))
    mode, layout = d.choice("all", "channel", "element"), d.choice("NCHW", "NHWC")
    channels = x.shape[1 if layout == "NCHW" else -1]
    alpha = d.floats({"all": [1], "channel": [channels], "element": [1, *x.shape[1:]]}[mode])
    attrs = {"mode": mode, "data_format": layout}
    return Op("prelu", {"X": x, "Alpha": alpha}, attrs, grads=["X", "Alpha"])


def volume_convolution(d: Draw, transposed: bool) -> Op:
    groups, last = d.size(1, 2), d.flag()
    channels, sides = groups * d.size(1, 3), d.sizes(3, 5, 7)
    x = d.floats([d.size(1, 2), *([*sides, channels] if last else [channels, *sides])])
    leading = [channels, d.size(1, 3)] if transposed else [groups * 2, channels // groups]
    attrs = {
        "strides": d.sizes(3, 1, 2),
        "paddings": d.sizes(d.choice(3, 6), 0, 1),
        "dilations": d.sizes(3, 1, 2),
        "groups": groups,
        "padding_algorithm": d.choice("EXPLICIT", "EXPLICIT", "SAME", "VALID"),
        "data_format": ("NHWC" if transposed else "NDHWC") if last else "NCHW",
    }
    inputs = {"Input": x, "Filter": d.floats([*leading, *d.sizes(3, 1, 3)])}
    return Op("conv3d_transpose" if transposed else "conv3d", inputs, attrs, ["Output"])


@case()
def conv3d(d: Draw) -> Op:
    return volume_convolution(d, transposed=False)


@case()
def conv3d_transpose(d: Draw) -> Op:
    return volume_convolution(d, transposed=True)


@case()
def maxout(d: Draw) -> Op:
    shape, groups, axis = d.sizes(4), d.size(2, 3), d.choice(1, 3, -1)
    shape[axis] *= groups
    return Op("maxout", {"X": d.floats(shape)}, {"groups": groups, "axis": axis})


@case()
def temporal_shift(d: Draw) -> Op:
    frames = d.size()
    x = d.floats([frames * d.size(1, 2), *d.sizes(3, 1, 12)])
    ratio, layout = d.choice(0.25, 0.125, 0.1, 0.3), d.choice("NCHW", "NHWC")
    attrs = {"seg_num": frames, "shift_ratio": ratio, "data_format": layout}
    return Op("temporal_shift", {"X": x}, attrs)
