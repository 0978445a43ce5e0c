"""Holds skiff to Paddle on a whole model, and finds where they part."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import paddle

import release
from release import fluid
from skiff_cli import Skiff
from tensors import Mismatch, Tensor, require_close

TOLERANCE = 1e-4


class PaddleModel:
    """A program file, with the .pdiparams beside it, as Paddle loads it."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.scope = fluid.Scope()
        release.use_static_graphs()
        executor = fluid.Executor(release.CPU)
        weights = file.with_suffix(".pdiparams")
        try:
            with fluid.scope_guard(self.scope):
                if release.MAJOR == 1:
                    loaded = fluid.io.load_inference_model(
                        str(file.parent), executor, file.name, weights.name
                    )
                else:
                    loaded = paddle.static.load_inference_model(str(file.with_suffix("")), executor)
        except Exception as error:  # Paddle raises many kinds
            raise Mismatch(f"Paddle cannot load {file.name}: {str(error)[-600:]}") from None
        self.program, _, self.outputs = loaded

    def run(self, feeds: Mapping[str, Tensor], fetches: list[Any] | None = None) -> list[Tensor]:
        with fluid.scope_guard(self.scope):
            return release.run(self.program, feeds, self.outputs if fetches is None else fetches)

    def drop_fetches(self) -> None:
        """Paddle refuses to fetch anything else while it has them."""
        block = self.program.global_block()
        for i, op in reversed(list(enumerate(block.ops))):
            if release.MAJOR > 2 and op.name() == "pd_op.fetch":
                block.remove_op(op)
            elif release.MAJOR <= 2 and op.type == "fetch":
                block._remove_op(i)

    def results(self) -> dict[str, tuple[str, Any]]:
        """By skiff's name and in order: each operator's type, and what to fetch for its result."""
        block = self.program.global_block()
        ops = block.ops
        if self.file.suffix != ".json":
            return {
                op.output(slot)[0]: (op.type, op.output(slot)[0])
                for op in ops
                for slot in op.output_names
                if slot in ("Out", "Output", "Y", "Hidden", "Boxes", "OutputBox", "RpnRois")
                and len(op.output(slot)) == 1
                and op.type not in ("feed", "fetch", "conditional_block", "while")
                and block.var(op.output(slot)[0]).type == fluid.core.VarDesc.VarType.LOD_TENSOR
            }
        listed = json.loads(self.file.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
        return {
            f"%{text['O'][0]['%']}": (op.name(), op.result(0))
            for text, op in zip(listed, ops)
            # Constants and lists may have become attributes and slots.
            if text["#"] not in ("p", "0.combine", "0.split", "1.stack", "1.fetch")
            and text["I"]
            and text["O"]
            and not text["#"].endswith("_")
            and op.result(0).is_dense_tensor_type()
        }


def compare_variables(
    skiff: Skiff, file: Path, feeds: Mapping[str, Tensor], stop_at: str = ""
) -> None:
    """Raises `Mismatch` for the first variable of the outermost block that differs."""
    model = PaddleModel(file)
    results = model.results()
    model.drop_fetches()
    expected = model.run(feeds, [variable for _, variable in results.values()])
    for (name, (op, _)), a, b in zip(results.items(), skiff.run(file, feeds, [*results]), expected):
        if op == stop_at:
            return
        if a.array.size == b.array.size == 1:  # skiff gives a scalar its exporter's rank
            a.array = a.array.reshape(b.array.shape)
        require_close(f"the first variable to differ is {name}, from {op}", a, b, TOLERANCE, False)


def largest_error(got: list[Tensor], expected: list[Tensor], check_lod: bool) -> float:
    if len(got) != len(expected):
        raise Mismatch(f"skiff has {len(got)} outputs, Paddle has {len(expected)}")
    errors = []
    for i, (a, b) in enumerate(zip(got, expected)):
        errors.append(require_close(f"output {i}", a, b, TOLERANCE, check_lod))
        if b.array.shape[1:] == (6,):  # detections, whose scores the corners would dwarf
            columns = [(Tensor(a.array[:, c]), Tensor(b.array[:, c])) for c in range(6)]
            errors += [require_close(f"a column of output {i}", *c, TOLERANCE) for c in columns]
    return max(errors)


def run_saved(file: Path, feeds: Mapping[str, Tensor], new_ir: bool) -> list[Tensor]:
    """Paddle 3 has to translate a .pdmodel, which Paddle Inference does."""
    if release.MAJOR < 3:
        return PaddleModel(file).run(feeds)
    try:
        weights = file.with_suffix(".pdiparams")
        config = paddle.inference.Config(str(file), str(weights) if weights.exists() else "")
        config.disable_glog_info()
        config.disable_mkldnn()
        config.switch_ir_optim(False)
        config.enable_new_ir(new_ir)
        config.enable_new_executor(new_ir)
        predictor = paddle.inference.create_predictor(config)
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feeds[name].array)
        predictor.run()
        names = predictor.get_output_names()
        return [Tensor(predictor.get_output_handle(name).copy_to_cpu()) for name in names]
    except Exception as error:  # Paddle raises many kinds
        raise Mismatch("Paddle refused: " + str(error).strip()[-600:]) from None


def compare(
    skiff: Skiff, file: Path, feeds: Mapping[str, Tensor], check_lod: bool = False
) -> tuple[float, list[Tensor]]:
    """The largest error, and Paddle's outputs. Paddle also runs what skiff saves of the model."""
    model = PaddleModel(file)
    expected = model.run(feeds)
    try:
        error = largest_error(skiff.run(file, feeds), expected, check_lod)
        largest_error(skiff.run(file, feeds, reference=True), expected, check_lod)
    except Mismatch:
        compare_variables(skiff, file, feeds)
        raise
    # With invented weights, an output may hardly depend on the layers far before it. Among a
    # thousand proposals, rounding decides the order of some.
    compare_variables(skiff, file, feeds, stop_at="generate_proposals")

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "saved.pdmodel"
        skiff.call("convert", file, f"--out={saved}")
        for new_ir in (False, True) if release.MAJOR > 2 else (False,):
            try:
                largest_error(run_saved(saved, feeds, new_ir), expected, check_lod=False)
            except Mismatch as mismatch:
                raise Mismatch(f"as skiff saves it, with new_ir={new_ir}: {mismatch}") from None
    return error, expected
