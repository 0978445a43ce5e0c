"""Training programs in the layers of Paddle 2.6."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import paddle

from case import Draw
from release import fluid
from tensors import Tensor
from training import data
from training.harness import Training

nn: Any = paddle.nn
F: Any = paddle.nn.functional
O: Any = paddle.optimizer  # noqa: E741
S: Any = paddle.static

OPTIMISERS: dict[str, Callable[[], Any]] = {
    "adadelta": lambda: O.Adadelta(0.5),
    "adagrad": lambda: O.Adagrad(0.05),
    "adam": lambda: O.Adam(0.01, grad_clip=nn.ClipGradByGlobalNorm(0.1)),
    "adam_merged": lambda: O.Adam(0.01, use_multi_tensor=True),
    "adamax": lambda: O.Adamax(0.02, weight_decay=paddle.regularizer.L1Decay(0.001)),
    "adamw": lambda: O.AdamW(O.lr.CosineAnnealingDecay(0.01, 20), weight_decay=0.1),
    "lamb": lambda: O.Lamb(0.02, exclude_from_weight_decay_fn=lambda p: ".b_" in p.name),
    "lars": lambda: paddle.incubate.optimizer.LarsMomentumOptimizer(0.1, 0.9, lars_coeff=0.1),
    "momentum": lambda: O.Momentum(0.1, weight_decay=0.01, grad_clip=nn.ClipGradByNorm(0.5)),
    "momentum_merged": lambda: O.Momentum(0.05, weight_decay=0.01, use_multi_tensor=True),
    "rmsprop": lambda: O.RMSProp(0.002, momentum=0.5, centered=True),
    "sgd": lambda: O.SGD(0.2, grad_clip=nn.ClipGradByValue(0.05)),
}


def mlp(optimiser: Callable[[], Any], d: Draw) -> Training:
    x, label = S.data("x", [-1, 12]), S.data("label", [-1, 1], "int64")
    logits = nn.Sequential(nn.Linear(12, 16), nn.GELU(), nn.Linear(16, 2))(x)
    loss, scores = F.cross_entropy(logits, label), F.softmax(logits)
    metrics = [S.accuracy(scores, label), *S.auc(scores, label)[:2]]
    optimiser().minimize(loss)
    return Training(loss, data.rows(d, 2), metrics)


def reader(d: Draw) -> Training:
    x, label = S.data("x", [-1, 12]), S.data("label", [-1, 1], "int64")
    loader = fluid.reader.DataLoader.from_generator([x, label], capacity=4, iterable=False)
    loss = F.nll_loss(F.log_softmax(nn.Linear(12, 3)(x)), label.squeeze(1))
    O.Adam(0.01).minimize(loss)
    return Training(loss, data.rows(d, 3), reader=loader)


def block(x: Any, channels: int, stride: int = 1) -> Any:  # noqa: ANN401
    conv = nn.Conv2D(x.shape[1], channels, 3, stride, 1, bias_attr=False)
    return F.relu(nn.BatchNorm2D(channels)(conv(x)))


def crnn(d: Draw) -> Training:
    image, label = S.data("image", [-1, 1, 16, 48]), S.data("label", [-1, 5], "int32")
    widths, lengths = (S.data(name, [-1], "int64") for name in ("widths", "lengths"))
    columns = F.max_pool2d(block(block(image, 8, 2), 16), [8, 2]).squeeze(2).transpose([0, 2, 1])
    states = nn.LSTM(16, 12, num_layers=2, direction="bidirect")(columns)[0]
    logits = nn.Linear(24, 7)(states).transpose([1, 0, 2])
    loss = F.ctc_loss(logits, label, widths, lengths)
    O.Adam(0.002).minimize(loss)
    feeds = {
        "image": Tensor(d.floats([4, 1, 16, 48])),
        "label": Tensor(d.ints([4, 5], 1, 6, "int32")),
        "widths": Tensor(np.array([12, 9, 12, 10])),
        "lengths": Tensor(np.array([3, 1, 5, 2])),
    }
    return Training(loss, feeds)


def db(d: Draw) -> Training:
    """A feature pyramid, two maps, and DB's loss with its mining of hard negatives."""
    image = S.data("image", [-1, 3, 32, 32])
    text, mask, border = (S.data(name, [-1, 1, 32, 32]) for name in ("text", "mask", "border"))
    fine = block(block(image, 8, 2), 8, 2)
    coarse = F.interpolate(nn.Conv2D(16, 8, 1)(block(fine, 16, 2)), scale_factor=2)
    fused = paddle.concat([fine + coarse, coarse], 1)

    def head() -> Any:  # noqa: ANN401
        half = nn.Conv2DTranspose(8, 8, 2, 2, bias_attr=False)(block(fused, 8))
        return F.sigmoid(nn.Conv2DTranspose(8, 1, 2, 2)(F.relu(nn.BatchNorm2D(8)(half))))

    shrunk, threshold = head(), head()
    binary = paddle.reciprocal(1 + paddle.exp(-50 * (shrunk - threshold)))
    positive, negative = text * mask, (1 - text) * mask
    hard = paddle.minimum(negative.sum(), positive.sum() * 3)
    errors = F.binary_cross_entropy(shrunk, text, reduction="none")
    hardest = (errors * negative).reshape([-1]).sort(descending=True)[: hard.cast("int32")]
    loss = 5 * ((errors * positive).sum() + hardest.sum()) / (positive.sum() + hard)
    loss += 10 * ((threshold - border).abs() * mask).sum() / mask.sum()
    loss += 1 - 2 * (binary * positive).sum() / (binary * mask + positive).sum()
    O.Adam(0.001).minimize(loss)
    return Training(loss, data.pages(d))


def ssd(d: Draw) -> Training:
    """Paddle 2 has no `ssd_loss`, so this matches padded boxes to priors with tensor functions."""
    image, boxes = S.data("image", [3, 3, 32, 32]), S.data("boxes", [3, 2, 4])
    classes = S.data("classes", [3, 2], "int64")
    features = block(block(block(image, 8, 2), 16, 2), 16, 2)
    priors = paddle.vision.ops.prior_box(features, image, [10.0], [18.0], [2.0], flip=True)[0]
    priors = priors.reshape([1, -1, 4])
    offsets, scores = (
        nn.Conv2D(16, 16, 3, padding=1)(features).transpose([0, 2, 3, 1]).reshape([3, -1, 4])
        for _ in range(2)
    )

    def area(low: Any, high: Any) -> Any:  # noqa: ANN401
        return (high - low).clip(0).prod(-1)

    a, b = priors.unsqueeze(2), boxes.unsqueeze(1)
    shared = area(paddle.maximum(a[..., :2], b[..., :2]), paddle.minimum(a[..., 2:], b[..., 2:]))
    iou = shared / (area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared)
    best, matched = iou.argmax(2), (iou.max(2) > 0.3).cast("float32")
    choice = F.one_hot(best, 2)
    targets = (choice @ boxes - priors) * 5
    labels = ((choice * classes.cast("float32").unsqueeze(1)).sum(2) * matched).cast("int64")
    errors = F.cross_entropy(scores, labels.unsqueeze(2), reduction="none").squeeze(2)
    ranks = (errors.detach() * (1 - matched)).argsort(1, descending=True).argsort(1)
    hard = (ranks.cast("float32") < 3 * matched.sum(1, keepdim=True)).cast("float32")
    misses = F.smooth_l1_loss(offsets, targets, reduction="none").sum(2)
    loss = (misses * matched + errors * paddle.maximum(matched, hard)).sum() / matched.sum()
    O.Momentum(0.005, weight_decay=5e-4).minimize(loss)
    corners = d.floats([3, 2, 2], 0, 0.5)
    feeds = {
        "image": Tensor(d.floats([3, 3, 32, 32])),
        "boxes": Tensor(np.concatenate([corners, corners + d.floats([3, 2, 2], 0.3, 0.5)], 2)),
        "classes": Tensor(d.ints([3, 2], 1, 3)),
    }
    return Training(loss, feeds)


def transformer(d: Draw) -> Training:
    words, label = S.data("words", [-1, 6], "int64"), S.data("label", [-1], "int64")
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0)
    logits = nn.Linear(16, 3)(layer(nn.Embedding(20, 16, sparse=True)(words)).mean(1))
    smooth = F.label_smooth(F.one_hot(label, 3))
    loss = F.kl_div(F.log_softmax(logits), smooth, "batchmean")
    O.Momentum(0.02, grad_clip=nn.ClipGradByGlobalNorm(0.5)).minimize(loss)
    return Training(
        loss, {"words": Tensor(d.ints([8, 6], 0, 19)), "label": Tensor(d.ints([8], 0, 2))}
    )


def cell_loop(d: Draw) -> Training:
    """`nn.RNN` runs its cell in a `while`, and collects the outputs in an array."""
    x = S.data("x", [-1, 5, 6])
    outputs, last = nn.RNN(nn.GRUCell(6, 8))(x)
    loss = (outputs - 0.5).square().mean() + last.abs().mean()
    O.SGD(0.1).minimize(loss)
    return Training(loss, {"x": Tensor(d.floats([3, 5, 6]))})


def branches(d: Draw) -> Training:
    """The branch that is taken changes as the loss falls."""
    x, label = S.data("x", [-1, 12]), S.data("label", [-1, 1], "int64")
    error = (nn.Linear(12, 1)(x) - label.cast("float32") - 2).square().mean()
    loss = S.nn.cond(error > 2, lambda: 2 * (2 * error).sqrt() - 2, lambda: error * 1)
    O.SGD(0.1).minimize(loss)
    return Training(loss, data.rows(d, 2))


PROGRAMS: dict[str, Callable[[Draw], Training]] = {
    **{f"mlp_{name}": partial(mlp, optimiser) for name, optimiser in OPTIMISERS.items()},
    **{b.__name__: b for b in (reader, crnn, db, ssd, transformer, cell_loop, branches)},
}
