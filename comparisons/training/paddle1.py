"""Training programs in the layers of Paddle 1.8."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import loops
from case import Draw
from release import fluid
from tensors import Tensor
from training import data
from training.harness import Training

L: Any = fluid.layers
O: Any = fluid.optimizer  # noqa: E741


def averaged() -> object:
    """Momentum, followed by both kinds of weight averages."""

    class Averaged:
        def minimize(self, loss: object) -> None:
            O.Momentum(0.05, 0.9).minimize(loss)
            O.ExponentialMovingAverage(0.9).update()
            O.ModelAverage(0.15, min_average_window=2, max_average_window=4)

    return Averaged()


OPTIMISERS: dict[str, Callable[[], Any]] = {
    "adadelta": lambda: O.Adadelta(1.0),
    "adagrad": lambda: O.Adagrad(L.inverse_time_decay(0.05, 2, 0.5, staircase=True)),
    "adam": lambda: O.Adam(
        L.noam_decay(400, 4), grad_clip=fluid.clip.GradientClipByGlobalNorm(0.1)
    ),
    "adamax": lambda: O.Adamax(L.natural_exp_decay(0.02, 3, 0.5)),
    "averaged": averaged,
    "decayed_adagrad": lambda: O.DecayedAdagrad(L.exponential_decay(0.005, 3, 0.5)),
    "ftrl": lambda: O.Ftrl(0.02, l1=0.001, l2=0.01),
    "lamb": lambda: O.Lamb(L.polynomial_decay(0.02, 4, 0.001, power=2.0, cycle=True)),
    "lars": lambda: O.LarsMomentum(L.cosine_decay(0.1, 2, 6), 0.9, lars_coeff=0.1),
    "lookahead": lambda: O.LookaheadOptimizer(O.SGD(0.1), alpha=0.5, k=3),
    "momentum": lambda: O.Momentum(
        L.linear_lr_warmup(L.piecewise_decay([4, 7], [0.1, 0.05, 0.01]), 3, 0.01, 0.1),
        0.9,
        regularization=fluid.regularizer.L2Decay(0.01),
        grad_clip=fluid.clip.GradientClipByNorm(0.5),
    ),
    "rmsprop": lambda: O.RMSProp(0.002, momentum=0.5),
    "rmsprop_centered": lambda: O.RMSProp(L.polynomial_decay(0.005, 6), centered=True),
    "sgd": lambda: O.SGD(
        0.2,
        regularization=fluid.regularizer.L1Decay(0.001),
        grad_clip=fluid.clip.GradientClipByValue(0.05),
    ),
}


def mlp(optimiser: Callable[[], Any], d: Draw) -> Training:
    x, label = fluid.data("x", [-1, 12]), fluid.data("label", [-1, 1], "int64")
    scores = L.fc(L.fc(x, 16, act="tanh"), 2, act="softmax")
    loss = L.mean(L.cross_entropy(scores, label))
    metrics = [L.accuracy(scores, label), *L.auc(scores, label)[:2]]
    metrics += L.mean_iou(L.argmax(scores, 1), L.reshape(label, [-1]), 2)
    optimiser().minimize(loss)
    return Training(loss, data.rows(d, 2), metrics)


def reader(d: Draw) -> Training:
    x, label = fluid.data("x", [-1, 12]), fluid.data("label", [-1, 1], "int64")
    loader = fluid.io.DataLoader.from_generator([x, label], capacity=4, iterable=False)
    loss = L.mean(L.softmax_with_cross_entropy(L.fc(L.fc(x, 16, act="relu"), 3), label))
    O.Adam(0.01).minimize(loss)
    return Training(loss, data.rows(d, 3), reader=loader)


def quantised(d: Draw) -> Training:
    """The transpiler rewires the backward pass, so that gradients skip the rounding."""
    training = mlp(lambda: O.SGD(0.2), d)
    fluid.contrib.QuantizeTranspiler().training_transpile()
    return training


def block(x: object, channels: int, stride: int = 1) -> Any:  # noqa: ANN401
    return L.batch_norm(L.conv2d(x, channels, 3, stride, 1, bias_attr=False), "relu")


def crnn(d: Draw) -> Training:
    image = fluid.data("image", [-1, 1, 16, 48])
    label = fluid.data("label", [-1, 1], "int32", lod_level=1)
    features = L.pool2d(block(block(image, 8, 2), 16), 2, "max", 2)
    columns = L.im2sequence(features, filter_size=[4, 1])
    both = [L.dynamic_gru(L.fc(columns, 48), 16, is_reverse=back) for back in (False, True)]
    # Paddle's gradient would be wrong for a number of units that 8 divides.
    states = L.dynamic_lstm(L.fc(both, 48), 48)[0]
    logits = L.fc(states, 7)
    loss = L.reduce_sum(L.warpctc(logits, label, blank=6, norm_by_times=True))
    decoded = L.cast(L.ctc_greedy_decoder(logits, blank=6), "int64")
    distances = L.edit_distance(decoded, L.cast(label, "int64"))[0]
    O.Momentum(0.02, 0.9).minimize(loss)
    labels = Tensor(d.ints([11, 1], 0, 5, "int32"), [[3, 1, 5, 2]])
    return Training(loss, {"image": Tensor(d.floats([4, 1, 16, 48])), "label": labels}, [distances])


def db(d: Draw) -> Training:
    """A feature pyramid, two maps, and DB's loss with its mining of hard negatives."""
    image = fluid.data("image", [-1, 3, 32, 32])
    text, mask, border = (fluid.data(name, [-1, 1, 32, 32]) for name in ("text", "mask", "border"))
    fine = block(block(image, 8, 2), 8, 2)
    coarse = L.resize_nearest(L.conv2d(block(fine, 16, 2), 8, 1), scale=2)
    fused = L.concat([fine + coarse, coarse], 1)

    def head() -> Any:  # noqa: ANN401
        half = L.conv2d_transpose(block(fused, 8), 8, filter_size=2, stride=2, bias_attr=False)
        return L.sigmoid(L.conv2d_transpose(L.batch_norm(half, "relu"), 1, filter_size=2, stride=2))

    shrunk, threshold = head(), head()
    binary = L.reciprocal(1 + L.exp(-50 * (shrunk - threshold)))
    positive, negative = text * mask, (1 - text) * mask
    hard = L.elementwise_min(L.reduce_sum(negative), L.reduce_sum(positive) * 3)
    hard.stop_gradient = True
    errors = L.sigmoid_cross_entropy_with_logits(shrunk, text)
    hardest = L.topk(L.reshape(errors * negative, [-1]), L.cast(hard, "int32"))[0]
    loss = (L.reduce_sum(errors * positive) + L.reduce_sum(hardest)) / (
        L.reduce_sum(positive) + hard
    )
    loss = 5 * loss + 10 * L.reduce_sum(L.abs(threshold - border) * mask) / L.reduce_sum(mask)
    loss += 1 - 2 * L.reduce_sum(binary * positive) / L.reduce_sum(binary * mask + positive)
    O.Adam(0.001).minimize(loss)
    return Training(loss, data.pages(d))


def ssd(d: Draw) -> Training:
    image = fluid.data("image", [-1, 3, 32, 32])
    boxes = fluid.data("boxes", [-1, 4], lod_level=1)
    classes = fluid.data("classes", [-1, 1], "int32", lod_level=1)
    fine = block(block(image, 8, 2), 16, 2)
    offsets, scores, priors, variances = L.multi_box_head(
        [fine, block(fine, 16, 2)], image, 32, 4, [[2.0], [2.0, 3.0]],
        min_sizes=[8.0, 16.0], max_sizes=[16.0, 28.0], flip=True,
    )  # fmt: skip
    loss = L.reduce_sum(L.ssd_loss(offsets, scores, boxes, classes, priors, variances))
    decay = fluid.regularizer.L2Decay(5e-5)
    O.RMSProp(L.piecewise_decay([5], [0.001, 0.0005]), regularization=decay).minimize(loss)
    corners = d.floats([6, 2], 0, 0.5)
    feeds = {
        "image": Tensor(d.floats([3, 3, 32, 32])),
        "boxes": Tensor(np.hstack([corners, corners + d.floats([6, 2], 0.2, 0.5)]), [[2, 1, 3]]),
        "classes": Tensor(d.ints([6, 1], 1, 3, "int32"), [[2, 1, 3]]),
    }
    return Training(loss, feeds)


def tagger(d: Draw) -> Training:
    """Sparse embeddings and a CRF."""
    words, tags = (fluid.data(name, [-1, 1], "int64", lod_level=1) for name in ("words", "tags"))
    hidden = L.sequence_conv(L.embedding(words, [20, 8], is_sparse=True), 16, act="tanh")
    emission, transition = L.fc(hidden, 5), fluid.ParamAttr("transition", learning_rate=0.5)
    loss = L.mean(L.linear_chain_crf(emission, tags, transition))
    metrics = L.chunk_eval(L.crf_decoding(emission, transition), tags, "IOB", 2)
    O.Adagrad(0.05).minimize(loss)
    lod = [[3, 1, 5, 3]]
    feeds = {
        "words": Tensor(d.ints([12, 1], 0, 19), lod),
        "tags": Tensor(d.ints([12, 1], 0, 4), lod),
    }
    return Training(loss, feeds, metrics)


def recommender(d: Draw) -> Training:
    user, item = (fluid.data(name, [-1, 1], "int64") for name in ("user", "item"))
    vectors = [
        L.fc(L.embedding(ids, [10, 8], is_sparse=True), 8, act="tanh") for ids in (user, item)
    ]
    rating = fluid.data("rating", [-1, 1])
    loss = L.mean(L.square_error_cost(L.scale(L.cos_sim(*vectors), 5.0), rating))
    O.SGD(0.02).minimize(loss)
    feeds = {name: Tensor(d.ints([8, 1], 0, 9)) for name in ("user", "item")}
    return Training(loss, {**feeds, "rating": Tensor(d.floats([8, 1], 1, 5))})


def looping(build: Callable[[Draw], loops.Built], d: Draw) -> Training:
    outputs, feeds = build(d)
    fluid.default_main_program().global_block().var("x").stop_gradient = False
    scale = L.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1))
    loss = L.sum([L.reduce_mean(L.square(output * scale - 0.5)) for output in outputs])
    O.SGD(0.02).minimize(loss)
    return Training(loss, feeds)


PROGRAMS: dict[str, Callable[[Draw], Training]] = {
    **{f"mlp_{name}": partial(mlp, optimiser) for name, optimiser in OPTIMISERS.items()},
    **{build.__name__: build for build in (reader, quantised, crnn, db, ssd, tagger, recommender)},
    **{name: partial(looping, build) for name, build in loops.MODELS.items()},
}
