"""Pooling over boxes, and sampling along grids."""

from __future__ import annotations

import numpy as np

from case import Draw, Op, case
from tensors import Tensor


def image_and_boxes(d: Draw, channels: int) -> dict[str, Tensor]:
    x = d.floats([d.size(1, 3), channels, d.size(4, 9), d.size(4, 9)])
    lengths = d.sizes(len(x), 1, 3)
    corners = d.floats([sum(lengths), 2], 0, 6)
    # Paddle's gradient of roi_align is wrong for an aligned box under one pixel.
    boxes = np.hstack([corners, corners + d.floats(corners.shape, 2, 8)])
    return {"X": Tensor(x), "ROIs": Tensor(boxes, [lengths])}


def bins(d: Draw) -> dict[str, object]:
    return {
        "pooled_height": d.size(1, 3),
        "pooled_width": d.size(1, 3),
        "spatial_scale": d.choice(0.5, 1.0),
    }


@case()
def roi_align(d: Draw) -> Op:
    attrs = {**bins(d), "sampling_ratio": d.choice(-1, 1, 2), "aligned": d.flag()}
    return Op("roi_align", image_and_boxes(d, d.size()), attrs, grads=["X"], check_lod=False)


@case(1, 2)
def roi_pool(d: Draw) -> Op:
    return Op("roi_pool", image_and_boxes(d, d.size()), bins(d), grads=["X"], check_lod=False)


@case()
def grid_sampler(d: Draw) -> Op:
    x = d.floats([d.size(1, 2), *d.sizes(3, 2, 6)])
    attrs = {
        "mode": d.choice("bilinear", "nearest"),
        "padding_mode": d.choice("zeros", "border", "reflection"),
        "align_corners": d.flag(),
        "use_cudnn": False,
    }
    grid = d.floats([len(x), *d.sizes(2), 2], -1.3, 1.3)
    return Op("grid_sampler", {"X": x, "Grid": grid}, attrs, ["Output"], grads=["X"])


@case()
def affine_grid(d: Draw) -> Op:
    theta = d.floats([d.size(), 2, 3])
    attrs = {"output_shape": [len(theta), 1, *d.sizes(2, 2)], "align_corners": d.flag()}
    return Op("affine_grid", {"Theta": theta}, attrs, ["Output"], grads=["Theta"])
