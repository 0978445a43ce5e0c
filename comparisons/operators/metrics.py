"""The metrics of training programs."""

from __future__ import annotations

from case import Draw, Op, case
from tensors import Tensor


@case(1)
def mean_iou(d: Draw) -> Op:
    classes, shape = d.size(1, 6), d.shape()
    inputs = {slot: d.ints(shape, 0, classes - 1) for slot in ("Predictions", "Labels")}
    return Op(
        "mean_iou", inputs, {"num_classes": classes}, ["OutMeanIou", "OutWrong", "OutCorrect"]
    )


@case(1)
def chunk_eval(d: Draw) -> Op:
    scheme, tags = d.choice(("IOB", 2), ("IOE", 2), ("IOBES", 4), ("plain", 1))
    types, lengths = d.size(1, 3), d.sizes(4, 1, 12)
    inputs = {
        slot: Tensor(d.ints([sum(lengths), 1], 0, types * tags), [lengths])
        for slot in ("Inference", "Label")
    }
    attrs = {
        "chunk_scheme": scheme,
        "num_chunk_types": types,
        "excluded_chunk_types": d.sizes(1, 1, 3),
    }
    counts = ["NumInferChunks", "NumLabelChunks", "NumCorrectChunks"]
    return Op("chunk_eval", inputs, attrs, ["Precision", "Recall", "F1-Score", *counts])
