"""The steps of installing a model that need Paddle, which is kept out of the timing process.

    python prepare.py FOLDER STEP

The model is FOLDER/inference.pdmodel, and the step is a function of this file.
"""

import sys
from pathlib import Path

import paddle
from paddle.base.proto import framework_pb2

from works import all_works


def export_encoder(prefix: Path) -> None:
    """Six layers of the size of MiniLM's, from Paddle's own modules."""
    paddle.seed(0)
    layer = paddle.nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu")
    encoder = paddle.nn.TransformerEncoder(layer, 6)
    encoder.eval()
    paddle.jit.save(encoder, str(prefix), [paddle.static.InputSpec([None, None, 384], name="x")])


def cut_nms(prefix: Path) -> None:
    """Makes the scores and the boxes the outputs, as PaddleDetection does to time its models."""
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, inputs, _ = paddle.static.load_inference_model(str(prefix), executor)
    block = program.global_block()
    for nms in [op for op in block.ops if op.type == "multiclass_nms3"]:
        outputs = [block.var(nms.input(slot)[0]) for slot in ("Scores", "BBoxes")]
        feeds = [block.var(name) for name in inputs]
        with paddle.utils.unique_name.guard("cut_"):  # The default names are taken.
            paddle.static.save_inference_model(
                str(prefix), feeds, outputs, executor, program=program
            )


def fit_batch_norms(prefix: Path) -> None:
    """Gives each batch norm the mean and the variance that it sees on the benchmark's input.

    With seeded statistics, the signal fades until a deep model's output ignores its input.
    """
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, _, outputs = paddle.static.load_inference_model(str(prefix), executor)
    block = program.global_block()
    for op in block.ops:
        if op.type == "batch_norm":
            op._set_attr("is_test", False)
            op._set_attr("use_global_stats", False)
            op._set_attr("momentum", 0.0)
            op.desc.set_output("ReserveSpace", [block.create_var().name])  # Training needs it.
    work = next(work for work in all_works() if work.model == prefix.parent.name)
    executor.run(program, work.feeds, outputs)
    paddle.static.io.save_vars(
        executor,
        str(prefix.parent),
        program,
        predicate=paddle.static.io.is_persistable,
        filename=f"{prefix.name}.pdiparams",
    )


def quantize(prefix: Path) -> None:
    """Calibrates the model on the benchmark's input, and saves it in the subfolder int8."""
    from paddle.static.quantization import PostTrainingQuantization

    paddle.enable_static()
    work = next(work for work in all_works() if work.model == prefix.parent.name)
    samples = [[sample] for sample in work.feeds[work.input]]
    feed = paddle.static.data(work.input, [None, *work.shape[1:]])
    loader = paddle.io.DataLoader(samples, [feed], paddle.CPUPlace(), return_list=False)
    quantizer = PostTrainingQuantization(
        paddle.static.Executor(paddle.CPUPlace()),
        str(prefix.parent),
        model_filename=f"{prefix.name}.pdmodel",
        params_filename=f"{prefix.name}.pdiparams",
        data_loader=loader,
        algo="abs_max",
        quantizable_op_type=["conv2d", "depthwise_conv2d", "mul", "matmul", "matmul_v2"],
        onnx_format=True,
    )
    quantizer.quantize()
    quantizer.save_quantized_model(
        str(prefix.parent / "int8"), f"{prefix.name}.pdmodel", f"{prefix.name}.pdiparams"
    )


def inline_fill_values(prefix: Path) -> None:
    """Moves each fill_constant's value from a constant input to its attributes, as Paddle 2 has it.

    Neither OpenVINO nor paddle2onnx can fill integers from a float input.
    """
    file = prefix.with_suffix(".pdmodel")
    program = framework_pb2.ProgramDesc.FromString(file.read_bytes())
    ops = program.blocks[0].ops
    fills = {op.outputs[0].arguments[0]: op for op in ops if op.type == "fill_constant"}
    for op in fills.values():
        for slot in op.inputs:
            if slot.parameter == "ValueTensor" and slot.arguments and slot.arguments[0] in fills:
                source = {attr.name: attr for attr in fills[slot.arguments.pop()].attrs}
                for attr in op.attrs:
                    if attr.name in ("value", "str_value"):
                        attr.CopyFrom(source[attr.name])
                    elif attr.name == "shape":
                        attr.type = framework_pb2.LONGS  # It is empty, but OpenVINO checks this.
    file.write_bytes(program.SerializeToString())


if __name__ == "__main__":
    steps = (export_encoder, cut_nms, fit_batch_norms, quantize, inline_fill_values)
    {step.__name__: step for step in steps}[sys.argv[2]](Path(sys.argv[1]) / "inference")
