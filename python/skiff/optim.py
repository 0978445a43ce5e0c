"""Optimisers, and schedules for their learning rates.

`clip_value` bounds each element of a gradient, `clip_norm` the norm of each gradient, and
`clip_global_norm` that of all together. They apply in this order, and 0 switches one off.
"""

from skiff._core import (
    Optimizer,
    Schedule,
    adam,
    adamw,
    cosine_decay,
    exponential_decay,
    linear_warmup,
    momentum,
    piecewise_decay,
    sgd,
)

__all__ = [
    "Optimizer",
    "Schedule",
    "adam",
    "adamw",
    "cosine_decay",
    "exponential_decay",
    "linear_warmup",
    "momentum",
    "piecewise_decay",
    "sgd",
]
