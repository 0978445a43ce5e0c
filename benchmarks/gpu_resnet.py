"""torchvision's ResNet-50 with random weights, as a skiff program and in PyTorch."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

from cases import Case, op

RATE = 1e-4


def resnet50(batch: int, training: bool, place: str) -> Case:
    """Its `out` is the logits, or in training the loss. Its `peer` is the module."""
    net = torchvision.models.resnet50().to(place).train(training)
    blocks = (*net.layer1, *net.layer2, *net.layer3, *net.layer4)
    for block in blocks:  # With scales of 1, a step of training magnifies rounding errors too much.
        torch.nn.init.constant_(block.bn3.weight, 0.1)
    for norm in net.modules():  # They start at 0, which would hide a fault in a folded bias.
        if isinstance(norm, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(norm.bias, std=0.1)
    ops: list[str] = []
    weights: dict[str, Tensor] = {}

    def add(kind: str, inputs: dict[str, str | Tensor], slot: str = "Out", **attrs: object) -> str:
        name = f"v{len(ops)}"
        weights.update({name + k: v for k, v in inputs.items() if isinstance(v, Tensor)})
        slots = {k: v if isinstance(v, str) else name + k for k, v in inputs.items()}
        outputs = {slot: name}
        if training and kind == "batch_norm":
            outputs |= {k + "Out": slots[k] for k in ("Mean", "Variance")}
            outputs |= {k: name + k for k in ("SavedMean", "SavedVariance")}
        ops.append(op(kind, slots, outputs, **attrs))
        return name

    def layer(x: str, conv: Any, norm: Any) -> str:  # noqa: ANN401 (torchvision has no types)
        window = {"strides": list(conv.stride), "paddings": list(conv.padding)}
        x = add("conv2d", {"Input": x, "Filter": conv.weight}, "Output", **window)
        statistics = {"Mean": norm.running_mean, "Variance": norm.running_var}
        affine = {"Scale": norm.weight, "Bias": norm.bias}
        return add("batch_norm", {"X": x, **affine, **statistics}, "Y", is_test=not training)

    def relu(x: str) -> str:
        return add("relu", {"X": x})

    x = relu(layer("x", net.conv1, net.bn1))
    x = add("pool2d", {"X": x}, pooling_type="max", ksize=[3, 3], strides=[2, 2], paddings=[1, 1])
    for block in blocks:
        shortcut = x if block.downsample is None else layer(x, *block.downsample)
        x = relu(layer(relu(layer(x, block.conv1, block.bn1)), block.conv2, block.bn2))
        x = relu(add("elementwise_add", {"X": layer(x, block.conv3, block.bn3), "Y": shortcut}))
    x = add("pool2d", {"X": x}, pooling_type="avg", ksize=[1, 1], global_pooling=True)
    x = add("mul", {"X": x, "Y": net.fc.weight.T})
    weights["bias"] = net.fc.bias
    ops.append(
        op("elementwise_add", {"X": x, "Y": "bias"}, {"Out": "logits" if training else "out"})
    )
    inputs = {"x": torch.randn(batch, 3, 224, 224, device=place)}
    if training:
        inputs["labels"] = torch.randint(1000, (batch, 1), device=place)
        scores = {"Logits": "logits", "Label": "labels"}
        ops.append(op("softmax_with_cross_entropy", scores, {"Softmax": "p", "Loss": "losses"}))
        ops.append(op("mean", {"X": "losses"}, {"Out": "out"}))
    name = f"ResNet-50 {'training' if training else 'inference'}, batch {batch}"
    return Case(name, "network", ops, inputs, net, weights)


def peer(case: Case, precision: str, folded: bool) -> Callable[[], Tensor]:
    """A run of a copy of the module, channels last where tensor cores gain from that."""
    net: Any = copy.deepcopy(case.peer)
    dtype = torch.float16 if precision == "float16" else torch.float32
    layout = torch.contiguous_format if precision == "float32" else torch.channels_last
    net = (fuse(net) if folded and not net.training else net).to(dtype=dtype, memory_format=layout)
    x = case.inputs["x"].to(dtype=dtype, memory_format=layout)
    if "labels" not in case.inputs:
        net.requires_grad_(False)
        return lambda: net(x)
    optimizer = torch.optim.SGD(net.parameters(), RATE, momentum=0.9)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(net(x), case.inputs["labels"][:, 0])
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return step
