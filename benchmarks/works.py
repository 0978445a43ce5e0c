"""The models that are timed, and their inputs."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from command import call

Array = NDArray[np.float32]
Feeds = dict[str, NDArray[np.generic]]

ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO float32"
AS_INSTALLED = "OpenVINO as installed"
NNCF = "OpenVINO with NNCF"
PADDLE = "Paddle Inference"


@dataclass(frozen=True)
class Work:
    model: str
    feeds: Feeds
    lengths: list[int] = field(default_factory=list)  # of the first feed's sequences
    unread_by: tuple[str, ...] = ()  # the peers that cannot run it
    detects: bool = False  # Its result has a row for each box, in an order that ties can change.

    @property
    def input(self) -> str:
        return next(iter(self.feeds))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.feeds[self.input].shape)

    @property
    def title(self) -> str:
        return f"{self.model} {'×'.join(map(str, self.shape))}"


def page(*shape: int) -> Array:
    """Lines of dark strokes on white. On plain noise a detector outputs zeros, proving little."""
    rng = np.random.default_rng(0)
    height, width = shape[2:]
    strokes = rng.random((height // 4, width // 2)).repeat(4, axis=0).repeat(2, axis=1) < 0.4
    in_line = (np.arange(height) % 48 // 16 == 1)[:, None]
    return np.asarray(np.where(strokes & in_line, -1, 1) + rng.normal(0, 0.05, shape), np.float32)


def patches(*shape: int) -> Array:
    """Coloured squares of three sizes, so that a picture's regions differ at every scale."""
    rng = np.random.default_rng(0)
    batch, channels, height, width = shape
    picture = np.zeros(shape, np.float32)
    for side in (1, 8, 64):
        colours = rng.normal(0, 0.6, (batch, channels, height // side, width // side))
        picture += colours.repeat(side, axis=2).repeat(side, axis=3)
    return picture


def tokens(count: int) -> Feeds:
    """The types vary, because their seeded embeddings outweigh those of the words."""
    rng = np.random.default_rng(0)
    return {
        "input_ids": rng.integers(1, 500, (1, count)),
        "token_type_ids": rng.integers(0, 4, (1, count)),
        "position_ids": np.arange(count)[None],
        "attention_mask": np.ones((1, count), np.int64),
    }


def all_works() -> list[Work]:
    rng = np.random.default_rng(0)
    size = np.array([[480, 640, 1]], np.float32)
    picture = rng.standard_normal((1, 3, 480, 640), np.float32)
    rcnn_feeds: Feeds = {"image": picture, "im_info": size, "im_shape": size}
    converters = (ONNX_RUNTIME, OPENVINO, AS_INSTALLED)
    unscaled = np.ones((1, 2), np.float32)
    return [
        Work("ppocr_v4_det", {"x": page(1, 3, 640, 640)}),
        Work("ppocr_v4_rec", {"x": page(1, 3, 48, 320)}),
        Work("ppocr_v4_rec", {"x": page(6, 3, 48, 320)}),
        Work("ppocr_v2_cls", {"x": page(1, 3, 48, 192)}),
        Work("pir_ppocr_v6_small_det", {"x": page(1, 3, 640, 640)}),
        Work("pir_ppocr_v6_small_rec", {"x": page(1, 3, 48, 320)}),
        Work("mobilenet_v2", {"inputs": page(1, 3, 224, 224)}),
        Work("resnet50", {"inputs": page(1, 3, 224, 224)}),
        Work("ppyoloe_l", {"image": patches(1, 3, 640, 640), "scale_factor": unscaled}),
        # paddle2onnx writes an invalid pooling for this one.
        Work("seg_pp_liteseg", {"x": patches(1, 3, 512, 1024)}, unread_by=(ONNX_RUNTIME,)),
        Work("encoder", {"x": rng.standard_normal((1, 128, 384), np.float32)}),
        Work("pir_uie", tokens(512), unread_by=(PADDLE,)),  # Paddle 2.6 crashes on it.
        Work("faster_rcnn_fpn_v1", rcnn_feeds, unread_by=converters, detects=True),
        Work(
            "lac_v1", {"word": rng.integers(0, 999, (200, 1))}, [40, 12, 25, 60, 33, 30], converters
        ),
    ]


def find(name: str, roots: list[Path]) -> Path | None:
    """The model's folder in the first of `roots` that has one."""
    return next((root / name for root in roots if (root / name).is_dir()), None)


def prepare(folder: Path, step: str) -> None:
    command = [sys.executable, str(Path(__file__).with_name("prepare.py")), str(folder), step]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def install(skiff: Path, roots: list[Path], folder: Path) -> bool:
    """Writes the model that `folder` is named after, with seeded values for absent weights.

    Returns False if none of `roots` has it.
    """
    name = folder.name
    shutil.rmtree(folder, ignore_errors=True)
    if name == "encoder":
        prepare(folder, "export_encoder")
        return True
    if (source := find(name, roots)) is None:
        return False
    call(skiff, "convert", source, "--random_weights", f"--out={folder / 'inference.pdmodel'}")
    if name in ("ppyoloe_l", "seg_pp_liteseg") and not any(source.glob("*.pdiparams")):
        prepare(folder, "fit_batch_norms")
    if name == "ppyoloe_l":
        prepare(folder, "cut_nms")  # Seeded weights would make every box a candidate.
    if name == "pir_uie":
        prepare(folder, "inline_fill_values")
    return True
