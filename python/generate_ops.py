"""Writes skiff/ops.py from the operators' schemas. The build runs it.

python generate_ops.py FOLDER_OF_THE_COMPILED_MODULE OUTPUT
"""

import importlib
import keyword
import re
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

PREAMBLE = '''"""A function for each operator, which appends it to the program of its inputs.

The build writes this file from the operators' schemas. An attribute of None keeps its default.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skiff._apply import apply as _apply

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from skiff._core import Builder, Variable
'''
TYPES = {
    "bool": "bool",
    "int": "int",
    "ints": "Sequence[int]",
    "float": "float",
    "floats": "Sequence[float]",
    "scalars": "Sequence[float]",
    "string": "str",
}


class Slot(NamedTuple):
    name: str
    optional: bool
    is_list: bool
    ignored: bool


class Attr(NamedTuple):
    name: str
    type: str
    required: bool
    default: str
    range: str


def identifier(name: str) -> str:
    snake = re.sub(
        r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", name.replace("RoI", "Roi").replace("LoD", "Lod")
    )
    return snake.lower() + "_" * keyword.iskeyword(snake.lower())


class Function:
    def __init__(self, op: str, inputs: list[Slot], outputs: list[Slot], attrs: list[Attr]) -> None:
        self.op = op
        self.attrs = {identifier(attr.name): attr for attr in attrs}
        self.inputs: dict[str, Slot] = {}
        for slot in inputs:
            name = identifier(slot.name)
            while name in self.attrs or name in self.inputs:
                name += "_var"
            # The operands of einsum are optional only for the sake of its gradient.
            if not slot.ignored:
                self.inputs[name] = slot._replace(
                    optional=slot.optional and slot.name != "Operands"
                )
        # A gradient operator has only optional outputs.
        self.outputs = [slot for slot in outputs if not slot.optional] or outputs
        self.needs_builder = all(slot.optional for slot in self.inputs.values())
        self.has_list = any(slot.is_list for slot in self.outputs)

    def parameters(self) -> str:
        first = ["builder: Builder"] * self.needs_builder
        rest = ["output_count: int"] * self.has_list
        for name, slot in self.inputs.items():
            kind = "Sequence[Variable]" if slot.is_list else "Variable"
            if slot.optional:
                rest.append(f"{name}: {kind} | None = None")
            else:
                first.append(f"{name}: {kind}")
        for name, attr in self.attrs.items():
            kind = TYPES[attr.type] + " | DTypeLike" * (
                attr.type == "int" and name.endswith("dtype")
            )
            rest.append(f"{name}: {kind}" + " | None = None" * (not attr.required))
        return ", ".join([*first, "*", *rest, "name: str | None = None"])

    def result(self) -> str:
        kinds = ["list[Variable]" if slot.is_list else "Variable" for slot in self.outputs]
        return f"tuple[{', '.join(kinds)}]" if len(kinds) > 1 else (kinds or ["None"])[0]

    def docstring(self, summary: str) -> str:
        lines = [*textwrap.wrap(summary, 92), ""]
        lines.append(f"Returns {', '.join(slot.name for slot in self.outputs) or 'nothing'}.")
        for name, attr in self.attrs.items():
            is_plain = attr.default not in ("required", "optional")
            notes = ["default " * is_plain + attr.default, attr.range]
            lines.append(f"{name}: {'; '.join(filter(None, notes))}")
        return "\n    ".join(lines).replace("\\", "\\\\").replace('"""', "'''")

    def source(self, summary: str) -> str:
        inputs = ", ".join(f"{slot.name!r}: {name}" for name, slot in self.inputs.items())
        attrs = ", ".join(f"{attr.name!r}: {name}" for name, attr in self.attrs.items())
        outputs = ", ".join(
            f"{slot.name!r}: {'output_count' if slot.is_list else None}" for slot in self.outputs
        )
        builder = "builder" if self.needs_builder else "None"
        return (
            f"def {identifier(self.op)}({self.parameters()}) -> {self.result()}:\n"
            f'    """{self.docstring(summary)}\n    """\n'
            f"    return _apply({builder}, {self.op!r}, {{{inputs}}}, {{{outputs}}}, "
            f"{{{attrs}}}, name)  # type: ignore[no-any-return]\n"
        )


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    functions = [
        Function(
            op,
            list(map(Slot._make, inputs)),
            list(map(Slot._make, outputs)),
            list(map(Attr._make, attrs)),
        ).source(summary)
        for op, summary, inputs, outputs, attrs in importlib.import_module("_core")._schemas()
    ]
    Path(sys.argv[2]).write_text("\n\n".join([PREAMBLE, *functions]), encoding="utf-8")


if __name__ == "__main__":
    main()
