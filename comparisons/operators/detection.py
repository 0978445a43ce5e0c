"""Anchors, box codes, suppression and proposals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import release
from case import Draw, Op, case
from tensors import Tensor

if TYPE_CHECKING:
    from tensors import Array

VARIANCES = [0.1, 0.1, 0.2, 0.2]


def boxes(d: Draw, shape: list[int], side: float = 20) -> Array:
    near = d.floats([*shape, 2], 0, side)
    return np.concatenate([near, near + d.floats(near.shape, side / 8, side)], axis=-1)


def reals(d: Draw, least: int, most: int, low: float, high: float) -> list[float]:
    return [d.real(low, high) for _ in range(d.size(least, most))]


def feature_and_image(d: Draw) -> tuple[dict[str, Array], dict[str, object]]:
    maps = {
        "Input": d.floats([1, 2, *d.sizes(2)]),
        "Image": d.floats([1, 3, *d.sizes(2, 20, 60)]),
    }
    attrs = {
        "variances": VARIANCES,
        "clip": d.flag(),
        "step_w": d.choice(0.0, 8.0, 7.5),
        "step_h": d.choice(0.0, 8.0, 11.0),
        "offset": d.real(0, 1),
    }
    return maps, attrs


@case(1, 2)
def prior_box(d: Draw) -> Op:
    maps, attrs = feature_and_image(d)
    sizes = reals(d, 1, 3, 4, 20)
    attrs.update(
        min_sizes=sizes,
        max_sizes=[size + 5 for size in sizes] if d.flag() else [],
        aspect_ratios=[d.choice(1.0, 2.0, 0.5, 3.0) for _ in range(d.size(1, 3))],
        flip=d.flag(),
        min_max_aspect_ratios_order=d.flag(),
    )
    return Op("prior_box", maps, attrs, ["Boxes", "Variances"])


@case(1, 2)
def density_prior_box(d: Draw) -> Op:
    maps, attrs = feature_and_image(d)
    sizes = reals(d, 1, 3, 4, 20)
    attrs.update(
        fixed_sizes=sizes,
        fixed_ratios=reals(d, 1, 2, 0.5, 2),
        densities=d.sizes(len(sizes), 1, 4),
        flatten_to_2d=d.flag(),
    )
    return Op("density_prior_box", maps, attrs, ["Boxes", "Variances"])


@case(1, 2)
def anchor_generator(d: Draw) -> Op:
    attrs = {
        "anchor_sizes": reals(d, 1, 3, 16, 128),
        "aspect_ratios": reals(d, 1, 3, 0.3, 3),
        "stride": [d.choice(4.0, 16.0), d.choice(8.0, 16.0)],
        "variances": VARIANCES,
        "offset": d.real(0, 1),
    }
    x = d.floats([1, 2, *d.sizes(2)])
    return Op("anchor_generator", {"Input": x}, attrs, ["Anchors", "Variances"])


@case(1, 2)
def box_coder(d: Draw) -> Op:
    rows, columns = d.sizes(2)
    decode, axis = d.flag(), d.size(0, 1)
    priors = boxes(d, [rows if decode and axis == 1 else columns])
    targets = d.floats([rows, columns, 4]) if decode else boxes(d, [rows])
    inputs = {"PriorBox": priors, "TargetBox": targets}
    attrs: dict[str, object] = {
        "code_type": "decode_center_size" if decode else "encode_center_size",
        "box_normalized": d.flag(),
        "axis": axis,
    }
    source = d.choice("tensor", "attribute", "none")
    if source == "tensor":
        inputs["PriorBoxVar"] = d.floats(priors.shape, 0.1, 1)
    elif source == "attribute":
        attrs["variance"] = VARIANCES
    return Op("box_coder", inputs, attrs, ["OutputBox"])


@case(1, 2)
def box_clip(d: Draw) -> Op:
    lengths = d.sizes(d.size(1, 3))
    given = boxes(d, [sum(lengths), *d.shape(0, 1)]) - 5
    info = np.hstack([d.floats([len(lengths), 2], 15, 40), d.floats([len(lengths), 1], 0.5, 2)])
    return Op("box_clip", {"Input": Tensor(given, [lengths]), "ImInfo": info}, {}, ["Output"])


@case(1, 2)
def yolo_box(d: Draw) -> Op:
    anchors, classes, height = d.sizes(3, 1, 4)
    attrs = {
        "anchors": d.sizes(2 * anchors, 5, 60),
        "class_num": classes,
        "conf_thresh": d.real(0, 0.6),
        "downsample_ratio": d.choice(8, 32),
        "clip_bbox": d.flag(),
        "scale_x_y": d.choice(1.0, 1.05),
    }
    aware = release.MAJOR > 1 and d.flag()
    if aware:
        attrs.update(iou_aware=True, iou_aware_factor=d.real(0, 1))
    width = height if release.MAJOR == 1 else d.size()  # Paddle 1 assumes a square
    x = d.floats([d.size(1, 2), anchors * (5 + classes + aware), height, width], -2, 2)
    sizes = d.ints([len(x), 2], 30, 200, "int32")
    return Op("yolo_box", {"X": x, "ImgSize": sizes}, attrs, ["Boxes", "Scores"])


def limits(d: Draw) -> dict[str, object]:
    return {
        "background_label": d.size(-1, 1),
        "score_threshold": d.choice(0.0, 0.3, 0.3, 0.95, 2.0),
        "nms_top_k": d.choice(-1, 4, 100),
        "keep_top_k": d.choice(-1, 5, 100),
        "normalized": d.flag(),
    }


def suppression(d: Draw, op_type: str, outputs: list[str]) -> Op:
    lengths, classes = d.sizes(d.size(1, 3), 1, 15), d.size(2, 4)
    attrs = {**limits(d), "nms_threshold": d.real(0.1, 0.8), "nms_eta": d.choice(1.0, 0.8)}
    inputs: dict[str, Tensor | Array]
    if d.flag():
        shared = boxes(d, [len(lengths), lengths[0]])
        inputs = {"BBoxes": shared, "Scores": d.floats([len(lengths), classes, lengths[0]], 0, 1)}
    else:
        inputs = {
            "BBoxes": Tensor(boxes(d, [sum(lengths), classes]), [lengths]),
            "Scores": Tensor(d.floats([sum(lengths), classes], 0, 1), [lengths]),
        }
        if "NmsRoisNum" in outputs:
            inputs["RoisNum"] = np.array(lengths, "int32")
    # Paddle gives the later versions' outputs a LoD only in some releases.
    return Op(op_type, inputs, attrs, outputs, check_lod=outputs == ["Out"])


@case(1, 2)
def multiclass_nms(d: Draw) -> Op:
    return suppression(d, "multiclass_nms", ["Out"])


@case(1, 2)
def multiclass_nms2(d: Draw) -> Op:
    return suppression(d, "multiclass_nms2", ["Out", "Index"])


@case()
def multiclass_nms3(d: Draw) -> Op:
    return suppression(d, "multiclass_nms3", ["Out", "Index", "NmsRoisNum"])


@case(1, 2)
def matrix_nms(d: Draw) -> Op:
    images, count, classes = d.size(1, 3), d.size(1, 15), d.size(2, 4)
    inputs = {
        "BBoxes": boxes(d, [images, count]),
        "Scores": d.floats([images, classes, count], 0, 1),
    }
    attrs = {
        **limits(d),
        "post_threshold": d.real(0, 0.4),
        "use_gaussian": d.flag(),
        "gaussian_sigma": d.real(0.5, 3),
    }
    outputs = ["Out", "Index", "RoisNum"][: 1 + release.MAJOR]
    return Op("matrix_nms", inputs, attrs, outputs, check_lod=False)


@case()
def nms(d: Draw) -> Op:
    attrs = {"iou_threshold": d.real(0.1, 0.7)}
    return Op("nms", {"Boxes": boxes(d, [d.size(1, 30)])}, attrs, ["KeepBoxesIdxs"])


def proposals(
    d: Draw, images_slot: str, columns: int
) -> tuple[dict[str, Array], dict[str, object]]:
    images, kinds, height, width = d.size(1, 3), *d.sizes(3, 2, 4)
    info = np.hstack([d.floats([images, 2], 25, 40), d.floats([images, 1], 0.5, 2)])
    inputs = {
        "Scores": d.floats([images, kinds, height, width], 0, 1),
        "BboxDeltas": d.floats([images, 4 * kinds, height, width]) * d.choice(1, 8),
        images_slot: info[:, :columns].copy(),
        "Anchors": boxes(d, [height, width, kinds]),
        "Variances": d.floats([height, width, kinds, 4], 0.1, 1),
    }
    attrs: dict[str, object] = {
        "pre_nms_topN": d.choice(-1, 6, 1000),
        "post_nms_topN": d.choice(-1, 3, 1000),
        "nms_thresh": d.real(0.2, 0.8),
        # The last leaves nothing, at which Paddle 1.8 fails.
        "min_size": d.choice(0.0, 4.0, 4.0 if release.MAJOR == 1 else 500.0),
        "eta": d.choice(1.0, 0.9),
    }
    return inputs, attrs


@case(1, 2)
def generate_proposals(d: Draw) -> Op:
    counts = "RpnRoisLod" if release.MAJOR == 1 else "RpnRoisNum"
    return Op("generate_proposals", *proposals(d, "ImInfo", 3), ["RpnRois", "RpnRoiProbs", counts])


@case()
def generate_proposals_v2(d: Draw) -> Op:
    inputs, attrs = proposals(d, "ImShape", 2)
    attrs["pixel_offset"] = d.flag()
    outputs = ["RpnRois", "RpnRoiProbs", "RpnRoisNum"]
    return Op("generate_proposals_v2", inputs, attrs, outputs, check_lod=False)


@case(1, 2)
def distribute_fpn_proposals(d: Draw) -> Op:
    lengths = d.sizes(d.size(1, 3), 1, 12)
    given = boxes(d, [sum(lengths)], 300)
    attrs: dict[str, object] = {
        "min_level": 2,
        "max_level": 5,
        "refer_level": 4,
        "refer_scale": 150,
    }
    outputs = ["MultiFpnRois"] * 4 + ["RestoreIndex"]
    if release.MAJOR == 1 or d.flag():
        return Op("distribute_fpn_proposals", {"FpnRois": Tensor(given, [lengths])}, attrs, outputs)
    attrs["pixel_offset"] = d.flag()
    inputs = {"FpnRois": given, "RoisNum": np.array(lengths, "int32")}
    return Op("distribute_fpn_proposals", inputs, attrs, outputs + ["MultiLevelRoIsNum"] * 4)


@case(1, 2)
def collect_fpn_proposals(d: Draw) -> Op:
    images = d.size(1, 2)
    levels = [d.sizes(images, 2, 5) for _ in range(d.size(2, 4))]
    inputs = {
        "MultiLevelRois": [Tensor(boxes(d, [sum(level)]), [level]) for level in levels],
        "MultiLevelScores": [Tensor(d.floats([sum(level), 1], 0, 1), [level]) for level in levels],
    }
    # Paddle's LoD skips an image that is left with no box, so each keeps some.
    most = sum(map(sum, levels)) + d.size(-3, 3)
    return Op("collect_fpn_proposals", inputs, {"post_nms_topN": most}, ["FpnRois"])
