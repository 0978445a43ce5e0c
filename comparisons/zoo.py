"""Public models as their authors exported them. docs/compatibility.md says where each is from."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import model
from case import Draw
from skiff_cli import Skiff
from tensors import Mismatch, Tensor, as_tensor

if TYPE_CHECKING:
    from tensors import Array


@dataclass
class Entry:
    majors: Sequence[int]  # the releases that can run it
    feeds: Callable[[Draw], dict[str, Tensor | Array]]
    detects: bool = False


def images(name: str, *shape: int) -> Callable[[Draw], dict[str, Tensor | Array]]:
    return lambda d: {name: d.floats(shape)}


def faces(d: Draw) -> Array:
    """Two pictures, each with an oval that has eyes and a mouth."""
    y, x = np.mgrid[-1:1:160j, -1:1:128j]
    pictures = d.floats([2, 3, 160, 128], -1, -0.6)
    for picture, size in zip(pictures, (0.5, 0.3)):
        for (cx, cy), (rx, ry), shade in [
            ((0, 0), (1, 1.1), 0.6),
            ((-0.4, -0.25), (0.18, 0.08), -0.8),
            ((0.4, -0.25), (0.18, 0.08), -0.8),
            ((0, 0.55), (0.35, 0.07), -0.4),
        ]:
            picture[:, ((x / size - cx) / rx) ** 2 + ((y / size - cy) / ry) ** 2 < 1] += shade + 0.8
    return pictures


def rcnn_feeds(d: Draw) -> dict[str, Tensor | Array]:
    sizes = np.array([[192, 256, 1], [160, 224, 1]], "float32")
    return {"image": d.floats([2, 3, 192, 256]), "im_info": sizes, "im_shape": sizes}


def blazeface_feeds(d: Draw) -> dict[str, Tensor | Array]:
    sizes = np.array([[160, 128]] * 2, "float32")
    return {"image": faces(d), "im_shape": sizes, "scale_factor": np.ones_like(sizes)}


MODELS = {
    "blazeface_v1": Entry((1, 2), lambda d: {"image": faces(d)}, detects=True),
    "blazeface_v2": Entry((2,), blazeface_feeds, detects=True),
    "faster_rcnn_fpn_v1": Entry((2,), rcnn_feeds, detects=True),
    "fit_a_line": Entry((1, 2), images("x", 5, 13)),
    "gesture_mobilenet_v2": Entry((1, 2), images("img", 2, 3, 224, 224)),
    "lac_v1": Entry((1, 2), lambda d: {"word": Tensor(d.ints([40, 1], 0, 999), [[9, 1, 30]])}),
    "lac_v2": Entry(
        (2,), lambda d: {"token_ids": d.ints([3, 30], 0, 999), "length": np.array([9, 1, 30])}
    ),
    "mobilenet_v2": Entry((2,), images("inputs", 2, 3, 224, 224)),
    "mtcnn_pnet": Entry((2,), images("x", 2, 3, 45, 62)),
    "pir_ppocr_v5_det": Entry((3,), images("x", 1, 3, 160, 224)),
    "pir_ppocr_v5_rec": Entry((3,), images("x", 2, 3, 48, 200)),
    "ppocr_v2_cls": Entry((2,), images("x", 2, 3, 48, 192)),
    "ppocr_v3_det": Entry((2,), images("x", 1, 3, 160, 224)),
    "ppocr_v4_det": Entry((2,), images("x", 1, 3, 160, 224)),
    "ppocr_v4_rec": Entry((2,), images("x", 2, 3, 48, 200)),
    "resnet50": Entry((2,), images("inputs", 1, 3, 224, 224)),
    "se_resnext50": Entry((1, 2), images("image", 1, 3, 224, 224)),
    "slanet_table": Entry((2,), images("x", 1, 3, 256, 256)),
}


def compare(skiff: Skiff, folder: Path, d: Draw) -> float:
    """Both sides get the authors' program file, and seeded values for the weights that it lacks."""
    entry = MODELS[folder.name]
    feeds = {name: as_tensor(value) for name, value in entry.feeds(d).items()}
    sample = folder / "case0" / "x.npy"  # rendered text, in which a detector finds something
    if sample.exists():
        feeds = {"x": Tensor(np.load(sample))}
    names = ("__model__", "*.pdmodel", "inference.json")
    program = next(file for name in names for file in folder.glob(name))
    with tempfile.TemporaryDirectory() as work:
        converted = Path(work) / "model.pdmodel"
        skiff.call("convert", folder, "--random_weights", f"--out={converted}")
        converted.unlink()
        file = converted.with_suffix(program.suffix or ".pdmodel")
        shutil.copyfile(program, file)
        has_lod = any(feed.lod for feed in feeds.values()) or folder.name.endswith("_v1")
        error, outputs = model.compare(skiff, file, feeds, has_lod)
    boxes = outputs[0].array
    if entry.detects and (boxes.shape[1:] != (6,) or len(boxes) == 0):
        raise Mismatch("nothing was detected, so the comparison shows little")
    return error
