"""What the functions of skiff.ops share."""

from collections.abc import Mapping, Sequence
from typing import Any

from skiff._core import Builder, Variable
from skiff.errors import InvalidTypeError, InvalidValueError, NotFoundError


def require_unused(builder: Builder, name: str) -> None:
    try:
        builder.variable(name)
    except NotFoundError:
        return
    raise InvalidValueError(f'the variable "{name}" is declared already')


def complete(op: str, attrs: dict[str, Any], outputs: Mapping[str, int | None]) -> None:
    """Covers two gaps in Paddle's operators, as its own Python functions do."""
    if op == "fill_constant" and "value" in attrs:
        attrs.setdefault("str_value", str(attrs["value"] + 0))  # `value` is only a float32.
    parts = len(attrs.get("sections", ())) or attrs.get("num")
    for count in outputs.values():
        if parts and count not in (None, parts):
            raise InvalidValueError(f"{op}: output_count is {count}, but it makes {parts} parts")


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
    if not isinstance(builder, Builder):
        raise InvalidTypeError(f"{op}: its first argument is {builder!r}, expected a Builder")
    if name is not None:
        require_unused(builder, name)
    given_attrs = {key: value for key, value in attrs.items() if value is not None}
    complete(op, given_attrs, outputs)

    names: dict[str, list[str]] = {}
    for slot, count in outputs.items():
        names[slot] = [builder.new_name(op, ".tmp_0") for _ in range(1 if count is None else count)]
        if name is not None and names[slot]:
            names[slot][0], name = name, None
    builder.append(op, slots, names, given_attrs)

    made = {slot: list(map(builder.variable, names[slot])) for slot in outputs}
    results = [made[slot][0] if count is None else made[slot] for slot, count in outputs.items()]
    return results[0] if len(results) == 1 else tuple(results) or None
