"""The operators that gpu.py times, each as a skiff program and as a function in PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
import torchvision
from torch import Tensor
from torch.nn import functional

from cases import BINS, CORE, REARRANGING, ROI_ALIGN, Case, op, precise_pool, reorg

LINES = "lines"


def rearranging(batch: int) -> Iterator[Case]:
    """A batch of 16 is 256 MiB, far more than a GPU's cache."""

    def case(kind: str, peer: Callable[[Tensor], Tensor], **attrs: object) -> Case:
        ops = [op(kind, {"X": "x"}, {"Out": "out"}, **attrs)]
        return Case(kind, REARRANGING, ops, {"x": torch.randn(batch, 64, 256, 256)}, peer)

    yield case("pixel_shuffle", lambda x: functional.pixel_shuffle(x, 2), upscale_factor=2)
    yield case("pixel_unshuffle", lambda x: functional.pixel_unshuffle(x, 2), downscale_factor=2)
    yield case("reorg", reorg, stride=2)
    yield case("space_to_depth", reorg, blocksize=2)
    yield case("repeat", lambda x: x.repeat_interleave(2, 3), repeats=[2], axis=3)
    yield case("repeat_interleave", lambda x: x.repeat_interleave(2, 1), Repeats=2, dim=1)


def regions(per_image: int) -> Iterator[Case]:
    """Whole-pixel boxes that the bins divide, on which Paddle's and torchvision's rules agree."""
    count = 2 * per_image
    corners = torch.randint(0, 34, (count, 2))
    sizes = BINS * torch.randint(1, 5, (count, 2))
    boxes = torch.cat([corners, corners + sizes - 1], 1).float()
    listed = torch.cat([(torch.arange(count) // per_image)[:, None], boxes], 1)
    exclusive = listed + torch.tensor([0, 0, 0, 1, 1])

    def case(kind: str, channels: int, peer: Callable[[Tensor], Tensor], **attrs: object) -> Case:
        counts = "BatchRoINums" if kind == "prroi_pool" else "RoisNum"
        slots = {"X": "x", "ROIs": "boxes", counts: "counts"}
        outputs = {"Out": "out"} | ({"Argmax": "argmax"} if kind == "roi_pool" else {})
        ops = [op(kind, slots, outputs, pooled_height=BINS, pooled_width=BINS, **attrs)]
        inputs = {
            "x": torch.randn(2, channels, 64, 64),
            "boxes": boxes,
            "counts": torch.tensor([per_image, per_image], dtype=torch.int32),
        }
        return Case(kind, ROI_ALIGN if kind == "roi_align" else CORE, ops, inputs, peer)

    vision = torchvision.ops
    yield case(
        "roi_align", 256, lambda x: vision.roi_align(x, listed, BINS, 1.0, 2), sampling_ratio=2
    )
    yield case("roi_pool", 256, lambda x: vision.roi_pool(x, listed, BINS))
    yield case(
        "psroi_pool", 490, lambda x: vision.ps_roi_pool(x, exclusive, BINS), output_channels=10
    )
    yield case("prroi_pool", 256, lambda x: precise_pool(x, boxes))


def grids(batch: int) -> Iterator[Case]:
    size = [batch, 32, 128, 128]

    def affine(theta: Tensor) -> Tensor:
        return functional.affine_grid(theta, size, align_corners=True)

    def planar(theta: Tensor) -> Tensor:
        return affine(theta).permute(0, 3, 1, 2).contiguous()

    for kind, slot, shape, peer in (
        ("affine_grid", "Output", size, affine),
        ("spatial_transformer_grid", "Out", size[2:], planar),
    ):
        ops = [op(kind, {"Theta": "x"}, {slot: "out"}, output_shape=shape)]
        yield Case(kind, CORE, ops, {"x": torch.randn(batch, 2, 3)}, peer)

    grid = affine(torch.eye(2, 3) + 0.2 * torch.randn(batch, 2, 3))
    yield Case(
        "grid_sampler",
        CORE,
        [op("grid_sampler", {"X": "x", "Grid": "grid"}, {"Output": "out"})],
        {"x": torch.randn(size), "grid": grid},
        lambda x: functional.grid_sample(x, grid, align_corners=True),
    )


def lines() -> Iterator[Case]:
    """Few long lines, which threads must share. 6,625 is the size of an OCR alphabet."""

    def case(kind: str, size: list[int], peer: Callable[[Tensor], Tensor], **attrs: object) -> Case:
        ops = [op(kind, {"X": "x"}, {"Y" if kind == "layer_norm" else "Out": "out"}, **attrs)]
        return Case(kind, LINES, ops, {"x": torch.randn(size)}, peer)

    yield case("reduce_sum", [10**6], torch.sum)
    yield case("reduce_max", [10**6], torch.max)
    yield case("cumsum", [10**5], lambda x: x.cumsum(0))
    yield case("arg_max", [40, 6625], lambda x: x.argmax(1), axis=1)
    yield case("softmax", [320, 6625], lambda x: x.softmax(1))
    yield case("log_softmax", [64, 6625], lambda x: x.log_softmax(1))
    yield case("layer_norm", [4096, 768], lambda x: functional.layer_norm(x, [768]))
    labels = torch.randint(6625, (64, 1))
    kind = "softmax_with_cross_entropy"
    yield Case(
        kind,
        LINES,
        [op(kind, {"Logits": "x", "Label": "labels"}, {"Softmax": "p", "Loss": "out"})],
        {"x": torch.randn(64, 6625), "labels": labels},
        lambda x: functional.cross_entropy(x, labels[:, 0], reduction="none"),
    )


def cases(place: str) -> list[Case]:
    """With their tensors at `place`. They are small for the CPU."""
    small = place == "cpu"
    # A default device slows every call of PyTorch's down, so it ends before anything is timed.
    with torch.device(place):
        return [
            *rearranging(1 if small else 16),
            *regions(16 if small else 256),
            *grids(2 if small else 32),
            *lines(),
        ]
