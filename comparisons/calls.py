"""Paddle's Python functions, exported as a user's model would be.

Where case.py builds an operator by hand, this shows what each release really writes for it, and so
covers the table that translates Paddle 3's operators. In a call, x and y are [N, 4, 6, 5] in
(-1, 1), p is the same in (0.5, 1.5), m is a matrix, i holds three indices below 4, and n is a
scalar, 2, that the export cannot see. k is n as an int32.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
import paddle

import exports
import release
from case import Draw
from isolation import isolated
from skiff_cli import Skiff
from tensors import Mismatch

if TYPE_CHECKING:
    T = Any  # a tensor of Paddle

UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf exp expm1 floor isfinite isinf isnan
    round sign sin sinh square stanh tan tanh trunc numel ones_like t"""
POSITIVE = "log log10 log1p log2 reciprocal rsqrt sqrt"
BINARY = """add divide equal fmax fmin greater_equal greater_than less_equal less_than maximum
    minimum multiply not_equal subtract"""
ACTIVATIONS = """celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid
    log_softmax mish relu relu6 selu sigmoid silu softmax softplus softshrink softsign swish
    tanhshrink thresholded_relu"""
REDUCTIONS = "amax amin argmax argmin logsumexp max mean min prod sum"


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


GROUPS = {
    "maths": [f"P.{name}({'m' if name == 't' else 'x'})" for name in UNARY.split()]
    + [f"P.{name}(p)" for name in POSITIVE.split()]
    + [f"P.{name}(x, y[0])" for name in BINARY.split()]
    + lines("""
        P.acosh(p + 1); p ** x; p ** 2.5; 1 / p; 2 - x; P.add_n([x, y, p]); P.remainder(x, p)
        (i - 2) // n; (i - 2) % n; i & n; i | n; i ^ n; ~i; x.astype('int32')
        i.astype('float64'); P.logical_and(x > 0, y > 0); P.logical_or(x > 0, y > 0)
        P.logical_xor(x > 0, y > 0); P.atan2(x, y); P.logical_not(x > 0); P.clip(x, -0.2, 0.3)
        P.clip(x, max=p.mean()); P.scale(x, 2, 1, False); P.where(x > 0, x, y[0])
        P.masked_fill(x, y[0] > 0, -1e4); P.increment(n + 0, 3)"""),
    "activations": [f"F.{name}(3 * x)" for name in ACTIVATIONS.split()]
    + lines("""
        F.gelu(x, True); F.leaky_relu(x, 0.3); F.prelu(x, m[0]); F.softshrink(x, 0.1)
        F.glu(x, 1); F.dropout(x, 0.3, training=False)
        F.dropout(x, 0.3, None, False, 'downscale_in_infer')"""),
    "reductions": [
        f"P.{name}(x{axes})" for name in REDUCTIONS.split() for axes in ("", ", 1, keepdim=True")
    ]
    + lines("""
        (x > 0).sum([1, -1]); x.sum(0, 'float64'); (x > -0.9).all(2); (x > 0.9).any(); x.std(1)
        x.cumsum(2); x.cumsum(); x.argsort(1, True); x.sort(); x.topk(2, 1)
        x.topk(n, largest=False); P.linalg.norm(x, 3, 1); F.normalize(x)
        P.unique(i, True, True, True); P.is_empty(x)"""),
    "new_tensors": lines("""
        P.arange(n * 3); P.arange(1, 3, 0.5, 'float32'); P.full([n, 3], 1.5)
        P.full([2], -np.inf); P.full_like(x, 7, 'int32'); P.eye(3, 4); P.linspace(0, 1, 5)
        F.one_hot(i, 5); P.shape(x); P.to_tensor([[1.5, 2.0]]) + m[0, 0]
        P.to_tensor([2**40, 3]) + n; P.zeros(P.shape(x)); F.sequence_mask(i, 5)
        F.sequence_mask(i); P.assign(x); P.meshgrid(m[0], m[1, :3])"""),
    "indexing": lines("""
        x[0]; x[-1, 1:3]; x[:, n]; x[:, -n:]; x[..., ::2]; x[:, ::-1]; x[:, None, :, n:5:n]
        x[:, 2::-1]; x[..., -2:0:-2]; x[:, ::2, :-5:-3]
        x[:, i]; x[x > 0.5]; m[i, i]; P.gather(x, i, 1); P.gather_nd(m, i[:2])
        P.index_select(x, i, 2); P.index_sample(m[:1], i[None])
        P.take_along_axis(m, i[None], 1); P.nonzero(x > 0.9); P.scatter(m, i, m[:3] * 2, False)
        P.scatter_nd_add(m, i[:, None], m[:3]); F.embedding(i, m)
        P.put_along_axis(m, i[None, :1], m[:1, :1], 1); P.masked_select(x, x > 0.4)
        put(x + 0, np.s_[:, 1:3], 5.0); put(x + 0, np.s_[:, n], y[:, 0])
        put(m + 0, np.s_[::2], m[1]); put(x + 0, x > 0.5, 2.0); put(x + 0, x > 5, 2.0)
        put(x + 0, np.s_[:, i], y[:, :1]); P.index_put(m, (i, i - 4), m[0, :3], True)
        P.index_put(x, (x[:, :, 0, 0] > 0,), y[0, 0])
        P.index_put(m, (i[:, None], i), m[0, :1])"""),
    "shapes": lines("""
        x.reshape([0, -1]); x.reshape([n, -1, 5]); x.reshape(P.shape(y)); x.flatten(1, 2)
        x.tril(1); x.unsqueeze([0, -1]); x[:, :1].squeeze(1); x[:, :1].squeeze()
        x.transpose([0, 3, 1, 2]); P.concat([x, y], -1); P.stack([x, y], 2); P.split(x, 2, 1)
        P.split(x, [1, -1, 2], 2); P.unstack(x, 1); P.unbind(x, 3); x.tile([2, 1])
        x.tile([n, 1]); m.expand([n, -1, -1]); x[:, :1].expand([-1, 3, -1, -1])
        m[0].expand_as(m); x.flip([1, 2]); x.roll(2, 1); m.triu(); P.repeat_interleave(x, 2, 1)
        P.repeat_interleave(m[:3], i + 1, 0)"""),
    "layers": [
        f"F.interpolate({x}, {size}, mode='{mode}')"
        for x, mode in [("x", "nearest"), ("x", "bilinear"), ("x", "bicubic")]
        for size in ("[9, 4]", "[k, k * 4]", "scale_factor=1.5")
    ]
    + lines("""
        F.interpolate(x[:, :, 0], [8], mode='linear', data_format='NCW')
        x @ y.transpose([0, 1, 3, 2])
        F.interpolate(x[:, None], [3, 7, 7], mode='trilinear', data_format='NCDHW'); P.dot(m, m)
        P.bmm(x[0, :, :5], y[0, :, :5]); P.matmul(m, m, True, True); P.inverse(m + 4 * P.eye(4))
        F.conv2d(x, y[:2, :, :3, :3], m[0, :2], 2, 'SAME')
        F.conv1d(x[:, :, 0], y[:2, :, 0, :2]); F.conv2d(x, y[0, :, None, :3, :3], groups=4)
        F.conv2d_transpose(x, y[0, :, None], stride=2); F.max_pool2d(x, 2, ceil_mode=True)
        F.avg_pool2d(x, 3, 1, 1); F.adaptive_avg_pool2d(x, [4, 2]); F.adaptive_max_pool2d(x, 2)
        F.max_pool2d(x, 2, return_mask=True); F.unfold(x, 2); F.pad(x, [1, 2, 0, 1], 'reflect')
        F.pad(x, [0, 0, 1, 0, 0, 2, 1, 1], value=3.0)
        F.layer_norm(x, [5], p[0, 0, 0], y[0, 0, 0]); F.instance_norm(x, weight=m[0], bias=m[1])
        F.batch_norm(x, m[0] + 1, m[1] + 2, m[2], m[3]); F.local_response_norm(x, 3)
        F.pixel_shuffle(x, 2); F.pixel_unshuffle(x[..., :4], 2); F.channel_shuffle(x, 2)
        F.conv3d(x[:, None], y[:, None, :2, :3, :3], stride=2, padding=1); F.maxout(x, 2)
        F.conv3d_transpose(x[:, None], y[None, :, :2, :3, :3], stride=2, output_padding=1)
        F.temporal_shift(x, 2); P.addmm(m[:1], m, m, 0.5, 2.0); P.mv(m, m[0])
        P.linalg.norm(x, 'fro', [1, 2])
        norm(x); F.cross_entropy(m[:3], i); F.grid_sample(x, y[..., :2])
        F.affine_grid(x[:, 0, :2, :3], [2, 1, 3, 4])"""),
    "detection": lines("""
        V.prior_box(x, y, [2.0], [4.0], [2.0])
        V.box_coder(boxes(m), [0.1, 0.1, 0.2, 0.2], boxes(-m))
        V.yolo_box(x.transpose([0, 2, 1, 3]), P.full([2, 2], 50, 'int32'), [3, 4], 1, 0.4, 8)
        V.nms(boxes(m), 0.3); V.roi_align(x, boxes(m), counts(), 2)
        V.roi_pool(x, boxes(m), counts(), 2)
        V.matrix_nms(boxes(m)[None], m[None], 0.1, 0.1, -1, 5)
        V.distribute_fpn_proposals(boxes(m) * 60, 2, 4, 3, 200, rois_num=counts())
        propose(p[:, :1], x, p[:, 0, 0, :2] * 9, y[0].reshape([30, 4]), p[0].reshape([30, 4]))"""),
}
if release.MAJOR > 2:  # 2.6 crashes on the first, and refuses the second.
    GROUPS["detection"].append("V.psroi_pool(x, boxes(m), counts(), 1)")
    GROUPS["detection"] += lines("""
        V.roi_align(x, boxes(m), counts().astype('int64'), 2)
        V.distribute_fpn_proposals(boxes(m) * 60, 2, 4, 3, 200, rois_num=P.shape(m)[:1])""")
    GROUPS["layers"].append("F.interpolate(x, [n, n * 4])")
    GROUPS["layers"].append("F.max_pool2d(x, 4, 2, return_mask=True, ceil_mode=True)")
    GROUPS["activations"].append("F.thresholded_relu(x, 0.2, -5.0)")
    GROUPS["indexing"] += lines("""
        P.concat([x, x[:, 3:-1:-1]], 1); P.concat([x, x[:, n:1 - n:-1]], 1)
        put(x + 0, np.s_[:, 3:-1:-1], 5.0); put(x + 0, np.s_[:, 2::-1], 5.0)""")
    GROUPS["cuda_build"] = lines("""
        cuda(F.linear, x[..., :4], m, m[0]); cuda(P.var, x, 1); cuda(P.var, x, correction=0)
        cuda(P.std, x, [0, -1], keepdim=True); cuda(P.nansum, P.sqrt(x), 2)
        cuda(P.nansum, x, None, 'float64'); cuda(P.nanmean, P.sqrt(x), [1, 2])""")


def put(x: T, index: object, value: object) -> T:
    return paddle.static.setitem(x, index, value)


def cuda(function: Callable[..., T], *arguments: object, **options: object) -> T:
    """Calls it as Paddle's CUDA build would, which exports other operators."""
    as_cuda = partial(mock.patch.object, attribute="is_compiled_with_cuda", return_value=True)
    with as_cuda(paddle), as_cuda(paddle.core):
        return function(*arguments, **options)


def boxes(m: T) -> T:
    return paddle.concat([m[:, :2] + 1, m[:, 2:] + 4], 1)


def flatten(result: Any) -> list[T]:  # noqa: ANN401
    if isinstance(result, (list, tuple)):
        return [tensor for item in result for tensor in flatten(item)]
    return [] if result is None else [result]


def propose(scores: T, deltas: T, sizes: T, anchors: T, variances: T) -> object:
    return paddle.vision.ops.generate_proposals(
        scores, deltas, sizes, boxes(anchors), variances, return_rois_num=True
    )


@paddle.jit.not_to_static  # type: ignore[untyped-decorator]
def evaluate(calls: list[str], norm: paddle.nn.Layer, inputs: tuple[T, ...]) -> list[T]:
    names: dict[str, Any] = dict(zip("xypmin", inputs))
    names.update(P=paddle, F=paddle.nn.functional, V=paddle.vision.ops, np=np, put=put)
    names.update(cuda=cuda)
    names.update(m=names["m"].reshape([4, 4]), i=names["i"].reshape([3]), norm=norm)
    names.update(k=names["n"].astype("int32"))
    names.update(boxes=boxes, propose=propose, counts=lambda: paddle.to_tensor([1, 3], "int32"))
    # Every input is used, and there is a weight, as Paddle's loaders need.
    anchor = norm.weight.sum() + sum(t.astype("float32").abs().sum() for t in inputs)
    return [anchor, *flatten([eval(call, names) for call in calls])]


class Calls(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, calls: list[str]) -> None:
        super().__init__()
        self.calls = calls
        self.norm = paddle.nn.GroupNorm(2, 4)

    def forward(self, x: T, y: T, p: T, m: T, i: T, n: T) -> list[T]:
        return evaluate(self.calls, self.norm, (x, y, p, m, i, n))  # type: ignore[no-any-return]


def compare_calls(skiff: Skiff, calls: list[str], d: Draw) -> float:
    paddle.disable_static()
    shape = [2, 4, 6, 5]
    arrays = [d.floats(shape), d.floats(shape), d.floats(shape, 0.5, 1.5), d.floats([4, 4])]
    return exports.compare_layer(skiff, Calls(calls), [*arrays, d.ints([3], 0, 3), np.array(2)])


def compare(skiff: Skiff, group: str, d: Draw) -> float:
    """All of a group in one model, and one by one if that differs."""
    calls = [call for line in GROUPS[group] for call in line.split("; ")]
    try:
        return isolated(partial(compare_calls, skiff, calls, d))
    except Mismatch as whole:
        problems = []
        for call in calls:
            try:
                isolated(partial(compare_calls, skiff, [call], d))
            except Mismatch as error:
                problems.append(f"{call}: {str(error)[-400:]}")
        raise Mismatch("\n  ".join(problems) or str(whole)) from None
