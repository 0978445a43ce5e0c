"""What the functions of skiff.ops share."""

from collections.abc import Mapping, Sequence
from typing import Any

from skiff._core import Builder, Variable
from skiff.errors import InvalidTypeError


def apply(
    builder: Builder | None,
    op: str,
    inputs: Mapping[str, Variable | Sequence[Variable] | None],
    outputs: Mapping[str, int | None],
    attrs: Mapping[str, object],
    name: str | None,
) -> Any:  # noqa: ANN401
    """Appends an operator. `outputs` has the length of each slot that is a list."""
    slots: dict[str, list[Variable]] = {}
    for slot, given in inputs.items():
        if given is not None:
            slots[slot] = list(given) if isinstance(given, Sequence) else [given]
            if not slots[slot] or not all(isinstance(one, Variable) for one in slots[slot]):
                raise InvalidTypeError(f"{op}: input {slot} is {given!r}, expected variables")
    if builder is None:
        if not slots:
            raise InvalidTypeError(f"{op}: its inputs are None, expected variables")
        builder = next(iter(slots.values()))[0].builder

    names: dict[str, list[str]] = {}
    for slot, count in outputs.items():
        names[slot] = [builder.new_name(op, ".tmp_0") for _ in range(1 if count is None else count)]
        if name is not None and names[slot]:
            names[slot][0], name = name, None
    builder.append(op, slots, names, {k: v for k, v in attrs.items() if v is not None})

    made = {slot: list(map(builder.variable, names[slot])) for slot in outputs}
    results = [made[slot][0] if count is None else made[slot] for slot, count in outputs.items()]
    return results[0] if len(results) == 1 else tuple(results) or None
