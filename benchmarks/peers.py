"""The runtimes that skiff is measured against, each at its best float32 settings.

Every peer gets the input's shape in advance, which skiff does not. The imports are local because
each peer lives in a process of its own.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Runner = Callable[[Array], Array]


@dataclass(frozen=True)
class Job:
    """One model with one input, at one shape and thread count."""

    model: Path  # the folder of inference.pdmodel and inference.pdiparams
    input: str
    shape: tuple[int, ...]
    threads: int
    work: Path  # for files made on the way

    @property
    def program(self) -> Path:
        return self.model / "inference.pdmodel"

    @property
    def weights(self) -> Path:
        return self.model / "inference.pdiparams"


def onnx_runtime(job: Job) -> Runner:
    import onnx
    import onnxruntime

    twin = job.work / f"{job.model.name}.onnx"
    converter = Path(sys.executable).with_name("paddle2onnx")
    arguments = {
        "model_dir": job.model,
        "model_filename": job.program.name,
        "params_filename": job.weights.name,
        "save_file": twin,
        "opset_version": 14,
    }
    command = [str(converter), *(f"--{name}={value}" for name, value in arguments.items())]
    subprocess.run(command, check=True, capture_output=True)
    model = onnx.load(twin)
    for dim, extent in zip(model.graph.input[0].type.tensor_type.shape.dim, job.shape, strict=True):
        dim.dim_value = extent

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda x: session.run(None, {job.input: x})[0]


def openvino(job: Job) -> Runner:
    # Without its telemetry package, OpenVINO makes no attempt to report usage.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    core = ov.Core()
    model = core.read_model(job.program)
    model.reshape(job.shape)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would pick bfloat16 where the CPU has it.
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


def paddle_inference(job: Job) -> Runner:
    from paddle import inference

    config = inference.Config(str(job.program), str(job.weights))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        config.delete_pass("self_attention_fuse_pass")  # whose kernel would crash
    config.set_cpu_math_library_num_threads(job.threads)
    predictor = inference.create_predictor(config)
    source = predictor.get_input_handle(job.input)
    result = predictor.get_output_handle(predictor.get_output_names()[0])

    def run(x: Array) -> Array:
        source.copy_from_cpu(x)
        predictor.run()
        return np.asarray(result.copy_to_cpu())

    return run


PEERS: dict[str, Callable[[Job], Runner]] = {
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino,
    "Paddle Inference": paddle_inference,
}
