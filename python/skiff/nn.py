"""Layers that create their parameters, and the initialisers that fill those.

A layer's `name` is the prefix of its parameters' names. Layers of one name share their parameters.
"""

from skiff._core import (
    Initializer,
    batch_norm,
    constant,
    conv2d,
    embedding,
    fc,
    kaiming,
    layer_norm,
    normal,
    uniform,
    xavier,
)

__all__ = [
    "Initializer",
    "batch_norm",
    "constant",
    "conv2d",
    "embedding",
    "fc",
    "kaiming",
    "layer_norm",
    "normal",
    "uniform",
    "xavier",
]
