"""Interpolation, padding, and the operators that rearrange images."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

import release
from case import Draw, Op, case

if TYPE_CHECKING:
    from tensors import Array


def image(d: Draw, extents: list[int], channels_last: bool, channels: int = 0) -> Array:
    batch, channels = d.size(1, 2), channels or d.size(1, 6)
    return d.floats([batch, *extents, channels] if channels_last else [batch, channels, *extents])


def interpolation(method: str, usual_axes: int, suffix: str) -> Callable[[Draw], Op]:
    def draw(d: Draw) -> Op:
        axes = d.size(2, 3) if method == "nearest" and suffix else usual_axes
        layout = d.choice("NCHW", "NHWC")
        inputs = {"X": [image(d, d.sizes(axes, 2, 6), layout == "NHWC")]}
        attrs: dict[str, object] = {
            "interp_method": method,
            "data_layout": layout,
            "align_corners": d.flag(),
            "align_mode": d.size(0, 1),
        }
        size = d.ints([axes], 1, 9, "int32")
        scales = d.floats([axes if suffix else 1], 0.5, 2.5)
        way = d.choice("out", "scale", "OutSize", "SizeTensor", "Scale")
        if way == "out":
            attrs.update(zip(("out_d", "out_h", "out_w")[-axes:], size.tolist()))
        elif way == "scale":
            attrs["scale"] = scales.tolist() if suffix else float(scales[0])
        elif way == "Scale":
            inputs[way] = [scales]
        else:
            inputs[way] = [size] if way == "OutSize" else np.split(size, axes)
        return Op(f"{method}_interp{suffix}", inputs, attrs, grads=["X"])

    return draw


for name, count in {"nearest": 2, "linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}.items():
    majors = (2,) if name == "linear" else (1, 2)
    case(*majors, name=f"{name}_interp")(interpolation(name, count, ""))
    case(name=f"{name}_interp_v2")(interpolation(name, count, "_v2"))


@case(1, 2)
def pad(d: Draw) -> Op:
    x = d.floats(d.shape(1, 5))
    paddings = [d.choice(0, 0, 1, 3) for _ in range(2 * x.ndim)]
    attrs = {"paddings": paddings, "pad_value": d.real(-1, 1)}
    # Paddle 1.8's gradient is wrong for some paddings that are only at the ends of axes.
    return Op("pad", {"X": x}, attrs, grads=["X"] if release.MAJOR > 1 else [])


def spatial_padding(d: Draw, axes: int, attrs: dict[str, object], channels_last: bool) -> Op:
    inputs = {"X": image(d, d.sizes(axes, 3, 10), channels_last)}
    attrs["paddings"] = d.sizes(2 * axes, 0, 7 if attrs["mode"] == "circular" else 2)
    if d.size() == 1:
        inputs["Paddings"] = d.ints([2 * axes], 0, 2, "int32")
    return Op(f"pad{axes}d", inputs, attrs, grads=["X"])


@case(1)  # Paddle 2.6 has no kernel for it.
def pad2d(d: Draw) -> Op:
    mode, layout = d.choice("constant", "reflect", "edge"), d.choice("NCHW", "NHWC")
    attrs = {"mode": mode, "data_format": layout, "pad_value": d.real(-1, 1)}
    return spatial_padding(d, 2, attrs, layout == "NHWC")


@case()
def pad3d(d: Draw) -> Op:
    mode = d.choice("constant", "reflect", "replicate", "circular")
    layout = d.choice("NCDHW", "NDHWC")
    attrs = {"mode": mode, "data_format": layout, "value": d.real(-1, 1)}
    return spatial_padding(d, 3, attrs, layout == "NDHWC")


@case(1, 2)
def unfold(d: Draw) -> Op:
    attrs = {
        "kernel_sizes": d.sizes(2, 1, 3),
        "strides": d.sizes(2, 1, 3),
        "paddings": d.sizes(4, 0, 2),
        "dilations": d.sizes(2, 1, 2),
    }
    return Op("unfold", {"X": image(d, d.sizes(2, 5, 8), False)}, attrs, ["Y"], grads=["X"])


@case(1, 2)
def shuffle_channel(d: Draw) -> Op:
    groups = d.size(1, 4)
    x = image(d, d.sizes(2), False, groups * d.size())
    # Paddle's gradient shuffles once more, which undoes it only if the groups make a square.
    grads = ["X"] if x.shape[1] == groups**2 else []
    return Op("shuffle_channel", {"X": x}, {"group": groups}, grads=grads)


@case()
def channel_shuffle(d: Draw) -> Op:
    groups, layout = d.size(1, 4), d.choice("NCHW", "NHWC")
    x = image(d, d.sizes(2), layout == "NHWC", groups * d.size())
    return Op("channel_shuffle", {"X": x}, {"groups": groups, "data_format": layout}, grads=["X"])


@case()
def pixel_shuffle(d: Draw) -> Op:
    factor, layout = d.size(1, 3), d.choice("NCHW", "NHWC")
    x = image(d, d.sizes(2), layout == "NHWC", factor * factor * d.size())
    attrs = {"upscale_factor": factor, "data_format": layout}
    return Op("pixel_shuffle", {"X": x}, attrs, grads=["X"])


@case()
def pixel_unshuffle(d: Draw) -> Op:
    factor, layout = d.size(1, 3), d.choice("NCHW", "NHWC")
    x = image(d, [factor * extent for extent in d.sizes(2)], layout == "NHWC")
    attrs = {"downscale_factor": factor, "data_format": layout}
    return Op("pixel_unshuffle", {"X": x}, attrs, grads=["X"])


@case(1)
def space_to_depth(d: Draw) -> Op:
    block = d.size(2, 3)
    x = image(d, [block * extent for extent in d.sizes(2, 1, 3)], False, block**2 * d.size(1, 2))
    return Op("space_to_depth", {"X": x}, {"blocksize": block}, grads=["X"])


@case()
def repeat_interleave(d: Draw) -> Op:
    x = d.floats(d.shape())
    axis = d.axis(x.ndim)
    if d.flag():
        return Op("repeat_interleave", {"X": x}, {"Repeats": d.size(), "dim": axis}, grads=["X"])
    inputs = {"X": x, "RepeatsTensor": d.ints([x.shape[axis]], 1, 3)}
    return Op("repeat_interleave", inputs, {"dim": axis}, grads=["X"])
