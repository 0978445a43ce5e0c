"""Single operators, over seeded random shapes and attributes.

A case is a function in a file of operators/, which draws one operator:

    @case()                 # held to Paddle 2.6; `case(1)` is Paddle 1.8, and `case(1, 2)` both
    def gather(d: Draw) -> Op:
        x = d.floats(d.shape(1, 3))
        index = d.ints([d.size()], 0, len(x) - 1)
        return Op("gather", {"X": x, "Index": index}, grads=["X"])

Paddle builds the program, gradient operators included, and both sides run that same file.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import release
from release import fluid
from skiff_cli import Skiff
from tensors import Mismatch, Tensor, as_tensor, require_close

if TYPE_CHECKING:
    from tensors import Array

T = TypeVar("T")


class Draw:
    """Random choices. Integer bounds are inclusive."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.RandomState(seed)

    def size(self, least: int = 1, most: int = 5) -> int:
        return int(self.random.randint(least, most + 1))

    def real(self, low: float, high: float) -> float:
        return float(np.float32(self.random.uniform(low, high)))

    def flag(self) -> bool:
        return self.size(0, 1) == 1

    def choice(self, *options: T) -> T:
        return options[self.size(0, len(options) - 1)]

    def sizes(self, count: int, least: int = 1, most: int = 5) -> list[int]:
        return [self.size(least, most) for _ in range(count)]

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> list[int]:
        return self.sizes(self.size(least_rank, most_rank))

    def axis(self, rank: int) -> int:
        return self.size(-rank, rank - 1)

    def floats(
        self, shape: Sequence[int], low: float = -1, high: float = 1, dtype: str = "float32"
    ) -> Array:
        return np.asarray(self.random.uniform(low, high, tuple(shape))).astype(dtype)

    def ints(self, shape: Sequence[int], least: int, most: int, dtype: str = "int64") -> Array:
        return np.asarray(self.random.randint(least, most + 1, tuple(shape))).astype(dtype)


@dataclass
class Op:
    type: str
    # A slot holds an array, a `Tensor` with LoD, or a list of those.
    inputs: Mapping[str, Tensor | Array | Sequence[Tensor | Array]]
    attrs: Mapping[str, object] = field(default_factory=dict)
    outputs: Sequence[str] = ("Out",)  # those to compare; a list slot is repeated for each tensor
    grads: Sequence[str] = ()  # inputs whose gradients are compared
    tolerance: float = 1e-5
    check_lod: bool = True
    targets: int = 1  # how many of the first outputs are differentiated
    saved: Sequence[str] = ()  # optional outputs that Paddle's gradient needs


# By name: the major versions of Paddle that a case is for, and the case.
CASES: dict[str, tuple[Sequence[int], Callable[[Draw], Op]]] = {}


def case(*majors: int, name: str = "") -> Callable[[Callable[[Draw], Op]], Callable[[Draw], Op]]:
    def register(function: Callable[[Draw], Op]) -> Callable[[Draw], Op]:
        key = name or function.__name__.rstrip("_")
        if key in CASES:
            raise ValueError(f"there are two cases named {key}")
        CASES[key] = (majors or (2,), function)
        return function

    return register


class OneOpProgram:
    def __init__(self, op: Op) -> None:
        self.program = fluid.Program()
        self.block = self.program.global_block()
        self.feeds: dict[str, Tensor] = {}
        self.inputs: dict[str, list[Any]] = {}
        for slot, given in op.inputs.items():
            values = [given] if isinstance(given, (Tensor, np.ndarray, np.generic)) else given
            self.inputs[slot] = [
                self.feed(f"{slot}.{i}", as_tensor(value), slot in op.grads)
                for i, value in enumerate(values)
            ]
        schema = fluid.framework.OpProtoHolder.instance().get_op_proto(op.type)
        needed = [o.name for o in schema.outputs if not o.dispensable and o.name not in op.outputs]
        outputs: dict[str, list[Any]] = {}
        self.fetches = []
        # Paddle 1.8 leaves most outputs with the type that they are declared with.
        types = [tensor.array.dtype for tensor in self.feeds.values()]
        dtype = next((dtype for dtype in types if dtype.kind == "f"), "float32")
        for position, slot in enumerate([*op.outputs, *needed, *op.saved]):
            self.fetches.append(self.block.create_var(name=f"{slot}.out{position}", dtype=dtype))
            outputs.setdefault(slot, []).append(self.fetches[-1])
        del self.fetches[len(op.outputs) :]
        self.block.append_op(type=op.type, inputs=self.inputs, outputs=outputs, attrs={**op.attrs})

    def feed(self, name: str, tensor: Tensor, differentiable: bool = False) -> object:
        self.feeds[name] = tensor
        return self.block.create_var(
            name=name,
            shape=tensor.array.shape,
            dtype=tensor.array.dtype,
            lod_level=len(tensor.lod),
            stop_gradient=not differentiable,
        )

    def differentiate(self, slots: Sequence[str], cotangents: Sequence[Tensor]) -> None:
        outputs = self.fetches[: len(cotangents)]
        weights = []
        for i, (output, cotangent) in enumerate(zip(outputs, cotangents)):
            weights.append(self.feed(f"cotangent.{i}", cotangent))
            self.block.var(f"cotangent.{i}").desc.set_shape(output.shape)
        variables = [variable for slot in slots for variable in self.inputs[slot]]
        with fluid.program_guard(self.program):
            self.fetches = fluid.backward.gradients(outputs, variables, weights)

    def compare(
        self, skiff: Skiff, tolerance: float, check_lod: bool
    ) -> tuple[float, list[Tensor]]:
        """The largest error, and Paddle's results."""
        names = [variable.name for variable in self.fetches]
        with fluid.scope_guard(fluid.Scope()):
            expected = release.run(self.program.clone(), self.feeds, names)
        self.program.desc._set_version()
        worst = 0.0
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "op.pdmodel"
            file.write_bytes(self.program.desc.serialize_to_string())
            for reference in (True, False):
                for name, a, b in zip(
                    names, skiff.run(file, self.feeds, names, reference), expected
                ):
                    worst = max(worst, require_close(name, a, b, tolerance, check_lod))
        return worst, expected


def compare_op(skiff: Skiff, op: Op, d: Draw) -> float:
    """Holds the reference kernel and the tuned one to Paddle, and returns the largest error."""
    release.use_static_graphs()
    try:
        program = OneOpProgram(op)
    except Exception as error:  # Paddle raises many kinds
        raise Mismatch(f"Paddle refused {op.attrs}: {str(error).strip()[-600:]}") from None
    try:
        forward, results = program.compare(skiff, op.tolerance, op.check_lod)
        if not op.grads:
            return forward
        cotangents = [
            Tensor(d.floats(result.array.shape, dtype=result.array.dtype.name), result.lod)
            for result in results[: op.targets]
        ]
        program.differentiate(op.grads, cotangents)
        return max(forward, program.compare(skiff, op.tolerance, check_lod=False)[0])
    except Mismatch as mismatch:
        given = ", ".join(f"{name}={tensor}" for name, tensor in program.feeds.items())
        raise Mismatch(f"{mismatch}\n    in {op.type} of {given} with {op.attrs}") from None
