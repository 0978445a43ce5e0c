"""What gpu.py times: each case as a skiff program, and as the same function in PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.nn import functional

from cases import BINS, CORE, NETWORK, REARRANGING, ROI_ALIGN, Case, op, precise_pool, reorg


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


def resnet50() -> Case:
    """torchvision's, with random weights."""
    net = torchvision.models.resnet50().eval()
    ops: list[str] = []
    weights: dict[str, Tensor] = {}

    def add(kind: str, inputs: dict[str, str | Tensor], slot: str = "Out", **attrs: object) -> str:
        name = f"v{len(ops)}"
        weights.update({name + k: v for k, v in inputs.items() if isinstance(v, Tensor)})
        slots = {k: v if isinstance(v, str) else name + k for k, v in inputs.items()}
        ops.append(op(kind, slots, {slot: name}, **attrs))
        return name

    def layer(x: str, conv: Any, norm: Any) -> str:  # noqa: ANN401 (torchvision has no types)
        window = {"strides": list(conv.stride), "paddings": list(conv.padding)}
        x = add("conv2d", {"Input": x, "Filter": conv.weight}, "Output", **window)
        statistics = {"Mean": norm.running_mean, "Variance": norm.running_var}
        affine = {"Scale": norm.weight, "Bias": norm.bias}
        return add("batch_norm", {"X": x, **affine, **statistics}, "Y", is_test=True)

    def relu(x: str) -> str:
        return add("relu", {"X": x})

    x = relu(layer("x", net.conv1, net.bn1))
    x = add("pool2d", {"X": x}, pooling_type="max", ksize=[3, 3], strides=[2, 2], paddings=[1, 1])
    for block in (*net.layer1, *net.layer2, *net.layer3, *net.layer4):
        shortcut = x if block.downsample is None else layer(x, *block.downsample)
        x = relu(layer(relu(layer(x, block.conv1, block.bn1)), block.conv2, block.bn2))
        x = relu(add("elementwise_add", {"X": layer(x, block.conv3, block.bn3), "Y": shortcut}))
    x = add("pool2d", {"X": x}, pooling_type="avg", ksize=[1, 1], global_pooling=True)
    x = add("mul", {"X": x, "Y": net.fc.weight.T})
    weights["bias"] = net.fc.bias
    ops.append(op("elementwise_add", {"X": x, "Y": "bias"}, {"Out": "out"}))
    return Case("ResNet-50", NETWORK, ops, {"x": torch.randn(1, 3, 224, 224)}, net, weights)


def cases(place: str) -> list[Case]:
    """With their tensors at `place`. They are small for the CPU."""
    small = place == "cpu"
    # A default device slows every call of PyTorch's down, so it ends before anything is timed.
    with torch.device(place):
        return [
            *rearranging(1 if small else 16),
            *regions(16 if small else 256),
            *grids(2 if small else 32),
            resnet50(),
        ]
