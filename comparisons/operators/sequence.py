"""The operators that read or make a LoD."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from case import Draw, Op, case
from tensors import Tensor


def lengths_of(d: Draw, count: int = 0, least: int = 0) -> list[int]:
    """Some may be 0, but there are more rows than sequences, as some of Paddle's kernels need."""
    count = count or d.size(1, 4)
    lengths = [count + 1, *d.sizes(count - 1, least, 4)]
    d.random.shuffle(lengths)
    return lengths


def ragged(d: Draw, row: Sequence[int], count: int = 0, least: int = 0) -> Tensor:
    lengths = lengths_of(d, count, least)
    return Tensor(d.floats([sum(lengths), *row]), [lengths])


def nested(d: Draw, row: Sequence[int]) -> Tensor:
    outer = lengths_of(d, least=1)
    inner = ragged(d, row, sum(outer))
    return Tensor(inner.array, [outer, *inner.lod])


@case(1, 2)
def lookup_table(d: Draw) -> Op:
    table, lengths = d.floats(d.sizes(2, 2)), lengths_of(d)
    ids = Tensor(d.ints([sum(lengths), *d.shape(0, 1), 1], 0, len(table) - 1), [lengths])
    return Op("lookup_table", {"W": table, "Ids": ids}, {"padding_idx": d.size(-1, 1)}, grads=["W"])


@case(1, 2)
def lod_reset(d: Draw) -> Op:
    y = d.choice(ragged(d, [1]), nested(d, [2]))
    x = Tensor(d.floats([len(y.array), 2]))
    offsets = np.cumsum([0, *y.lod[-1]], dtype="int32")
    way = d.choice("lod", "tensor", "attribute", "append")
    if way == "append":
        x.lod = y.lod
        attrs = {"target_lod": list(range(len(x.array) + 1)), "append": True}
        return Op("lod_reset", {"X": x}, attrs, grads=["X"])
    if way == "attribute":
        return Op("lod_reset", {"X": x}, {"target_lod": offsets.tolist()}, grads=["X"])
    return Op("lod_reset", {"X": x, "Y": y if way == "lod" else offsets}, grads=["X"])


@case(1, 2)
def sequence_expand(d: Draw) -> Op:
    y = d.choice(ragged(d, [1]), nested(d, [1]))
    level = d.size(-1, len(y.lod) - 1)
    count, row = len(y.lod[level]), d.shape(1, 2)
    x = d.choice(Tensor(d.floats([count, *row])), ragged(d, row, count, least=1))
    return Op("sequence_expand", {"X": x, "Y": y}, {"ref_level": level}, grads=["X"])


@case(1, 2)
def sequence_expand_as(d: Draw) -> Op:
    y = ragged(d, [1], least=1)
    x = d.floats([len(y.lod[0]), *d.shape(1, 2)])
    return Op("sequence_expand_as", {"X": x, "Y": y}, grads=["X"])


@case(1, 2)
def sequence_pool(d: Draw) -> Op:
    row = d.shape(1, 2)
    kind = d.choice("AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST")
    outputs = ["Out", "MaxIndex"] if kind == "MAX" else ["Out"]
    x = d.choice(ragged(d, row), nested(d, row))
    attrs = {"pooltype": kind, "pad_value": d.real(-1, 1)}
    return Op("sequence_pool", {"X": x}, attrs, outputs, grads=["X"])


@case(1, 2)
def sequence_softmax(d: Draw) -> Op:
    x = ragged(d, d.choice([], [1]), least=1)
    return Op("sequence_softmax", {"X": x}, grads=["X"], tolerance=1e-4)


@case(1, 2)
def sequence_pad(d: Draw) -> Op:
    row = d.shape(1, 2)
    inputs = {"X": ragged(d, row), "PadValue": Tensor(d.floats(d.choice([1], row)))}
    attrs = {"padded_length": d.choice(-1, 5, 7)}
    return Op("sequence_pad", inputs, attrs, ["Out", "Length"], grads=["X"])


@case(1, 2)
def sequence_unpad(d: Draw) -> Op:
    lengths = np.array(lengths_of(d), "int64")
    x = d.floats([len(lengths), d.size(5, 7), *d.shape(0, 2)])
    return Op("sequence_unpad", {"X": x, "Length": lengths}, grads=["X"])


@case(1, 2)
def sequence_mask(d: Draw) -> Op:
    inputs = {"X": d.ints(d.shape(1, 3), 1, 6, d.choice("int32", "int64"))}
    if d.size() == 1:
        inputs["MaxLenTensor"] = d.ints([1], 1, 8, "int32")
    attrs = {"maxlen": d.choice(-1, 3, 8), "out_dtype": d.choice(0, 2, 3, 5)}
    return Op("sequence_mask", inputs, attrs, ["Y"])


@case(1, 2)
def sequence_reverse(d: Draw) -> Op:
    return Op("sequence_reverse", {"X": ragged(d, d.shape(1, 2))}, {}, ["Y"], grads=["X"])


@case(1, 2)
def sequence_concat(d: Draw) -> Op:
    row, count = d.shape(1, 2), d.size(1, 4)
    parts = [ragged(d, row, count) for _ in range(d.size(2, 3))]
    return Op("sequence_concat", {"X": parts}, grads=["X"])


@case(1, 2)
def sequence_reshape(d: Draw) -> Op:
    attrs = {"new_dim": d.choice(1, 2, 3, 6)}
    return Op("sequence_reshape", {"X": ragged(d, [6])}, attrs, grads=["X"])


@case(1, 2)
def sequence_conv(d: Draw) -> Op:
    width, length = d.size(), d.size(2, 4)
    start, trainable = d.size(1 - length, 0), d.flag()
    inputs = {"X": ragged(d, [width]), "Filter": Tensor(d.floats([length * width, d.size()]))}
    if trainable:
        inputs["PaddingData"] = Tensor(d.floats([length - 1, width]))
    attrs = {"contextLength": length, "contextStart": start, "paddingTrainable": trainable}
    return Op("sequence_conv", inputs, attrs, grads=list(inputs))


@case(1, 2)
def im2sequence(d: Draw) -> Op:
    inputs = {"X": d.floats([d.size(1, 3), d.size(1, 3), *d.sizes(2, 6, 8)])}
    attrs = {"kernels": d.sizes(2, 1, 3), "strides": d.sizes(2, 1, 3), "paddings": d.sizes(4, 0, 2)}
    if d.flag():
        return Op("im2sequence", inputs, attrs, grads=["X"])
    inputs["Y"] = d.ints([len(inputs["X"]), 2], 6, 12, "float32")
    return Op("im2sequence", inputs, {**attrs, "out_stride": [2, 2]})


@case(1, 2)
def ctc_align(d: Draw) -> Op:
    attrs = {"blank": d.size(0, 2), "merge_repeated": d.flag(), "padding_value": d.size(-1, 1)}
    dtype = d.choice("int32", "int64")
    if d.flag():
        batch, steps = d.sizes(2, 1, 7)
        inputs = {
            "Input": d.ints([batch, steps], 0, 2, dtype),
            "InputLength": d.ints([batch, 1], 0, steps, dtype),
        }
        return Op("ctc_align", inputs, attrs, ["Output", "OutputLength"])
    lengths = lengths_of(d)
    tokens = d.ints([sum(lengths), 1], 0, 2, dtype)
    tokens[0] = 3  # If nothing is kept, Paddle's LoD does not cover its one row.
    return Op("ctc_align", {"Input": Tensor(tokens, [lengths])}, attrs, ["Output"])
