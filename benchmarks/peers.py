"""The runtimes that skiff is measured against.

Each runs at its best float32 settings, and OpenVINO also at its defaults. A peer is a function that
imports its runtime and prepares its files, and returns another that loads the model.
The imports are local because each peer lives in a process of its own.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from works import AS_INSTALLED, NNCF, ONNX_RUNTIME, OPENVINO, PADDLE, Array, Feeds, Work

Runner = Callable[[Feeds], Array]
Loader = Callable[[], Runner]

IN_FLOAT32 = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}  # for OpenVINO


@dataclass(frozen=True)
class Job:
    work: Work
    folder: Path  # of inference.pdmodel and inference.pdiparams
    threads: int = 1
    # Whether the peers are told the input's shape in advance, which skiff never is.
    fixed_shape: bool = True

    @property
    def program(self) -> Path:
        return self.folder / "inference.pdmodel"

    @property
    def weights(self) -> Path:
        return self.folder / "inference.pdiparams"


def make_onnx_twin(job: Job) -> Path:
    import onnx

    twin = job.folder / "twin.onnx"
    if not twin.exists():
        arguments = {
            "model_dir": job.folder,
            "model_filename": job.program.name,
            "params_filename": job.weights.name,
            "save_file": twin,
            "opset_version": 14,
        }
        converter = str(Path(sys.executable).with_name("paddle2onnx"))
        flags = [f"--{name}={value}" for name, value in arguments.items()]
        subprocess.run([converter, *flags], check=True, capture_output=True)
    if not job.fixed_shape:
        return twin
    model = onnx.load(twin)
    for port in model.graph.input:
        shape = job.work.feeds[port.name].shape
        for dim, extent in zip(port.type.tensor_type.shape.dim, shape, strict=True):
            dim.dim_value = extent
    onnx.save(model, fixed := job.folder / "fixed.onnx")
    return fixed


def onnx_runtime(job: Job) -> Loader:
    import onnxruntime

    twin = make_onnx_twin(job)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3

    def load() -> Runner:
        session = onnxruntime.InferenceSession(twin, options, providers=["CPUExecutionProvider"])
        return lambda feeds: session.run(None, feeds)[0]

    return load


def import_openvino() -> Any:  # noqa: ANN401
    # Without its telemetry package, OpenVINO makes no attempt to report usage.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def openvino_choices(settings: dict[str, str]) -> tuple[str, str]:
    """The precision that OpenVINO picks on this CPU, and its kernel for a typical convolution."""
    ov = import_openvino()
    x = ov.opset13.parameter([1, 64, 32, 32], np.float32)
    filters = np.ones((64, 64, 3, 3), np.float32)
    y = ov.opset13.convolution(x, filters, [1, 1], [1, 1], [1, 1], [1, 1])
    compiled = ov.Core().compile_model(ov.Model([y], [x]), "CPU", settings)
    layers = [op.get_rt_info() for op in compiled.get_runtime_model().get_ops()]
    layer = next(one for one in layers if one["layerType"].astype(str) == "Convolution")
    precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return precision, layer["primitiveType"].astype(str)


def openvino(settings: dict[str, str], job: Job) -> Loader:
    core = import_openvino().Core()
    config = {**settings, "INFERENCE_NUM_THREADS": job.threads}
    shapes = {name: list(array.shape) for name, array in job.work.feeds.items()}
    if not job.fixed_shape:
        shapes[job.work.input][-1] = -1

    def load() -> Runner:
        model = core.read_model(job.program)
        model.reshape(shapes)
        request = core.compile_model(model, "CPU", config).create_infer_request()
        return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=True)[0]

    return load


def openvino_int8(job: Job) -> Loader:
    """Quantises the float32 model with NNCF, OpenVINO's own tool, which gives its fastest int8."""
    core = import_openvino().Core()
    os.environ["NNCF_CI"] = "1"  # It then reports no usage.
    import nncf

    model = core.read_model(job.program)
    model.reshape({name: list(array.shape) for name, array in job.work.feeds.items()})
    model = nncf.quantize(model, nncf.Dataset([job.work.feeds]), subset_size=1)

    def load() -> Runner:
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": job.threads}
        request = core.compile_model(model, "CPU", config).create_infer_request()
        return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=True)[0]

    return load


def paddle_inference(job: Job) -> Loader:
    from paddle import inference

    config = inference.Config(str(job.program), str(job.weights))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        config.delete_pass("self_attention_fuse_pass")  # whose kernel would crash
    config.set_cpu_math_library_num_threads(job.threads)
    lod = [np.cumsum([0, *job.work.lengths]).tolist()]

    def load() -> Runner:
        predictor = inference.create_predictor(config)
        sources = {name: predictor.get_input_handle(name) for name in job.work.feeds}
        result = predictor.get_output_handle(predictor.get_output_names()[0])

        def run(feeds: Feeds) -> Array:
            for name, array in feeds.items():
                sources[name].copy_from_cpu(array)
            if job.work.lengths:
                sources[job.work.input].set_lod(lod)
            predictor.run()
            return np.asarray(result.copy_to_cpu())

        return run

    return load


PEERS: dict[str, Callable[[Job], Loader]] = {
    ONNX_RUNTIME: onnx_runtime,
    OPENVINO: partial(openvino, IN_FLOAT32),
    AS_INSTALLED: partial(openvino, {}),  # It picks bfloat16 where the CPU has it.
    PADDLE: paddle_inference,
}
# Those that only the benchmark of quantised models has.
INT8_PEERS: dict[str, Callable[[Job], Loader]] = {NNCF: openvino_int8}
