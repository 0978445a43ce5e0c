"""`paddle.inference.Config`."""

import enum
import os
from typing import NoReturn

from skiff.errors import UnsupportedError

PathLike = str | os.PathLike[str]

# These only tune how Paddle works, and never what it computes.
HINTS = (
    "delete_pass",
    "disable_glog_info",
    "disable_onnxruntime",
    "enable_cudnn",
    "enable_memory_optim",
    "enable_mkldnn",
    "enable_new_executor",
    "enable_new_ir",
    "enable_onednn",
    "set_mkldnn_cache_capacity",
    "set_mkldnn_op",
    "set_onednn_cache_capacity",
    "set_optim_cache_dir",
    "set_optimization_level",
    "switch_ir_debug",
    "switch_ir_optim",
    "switch_specify_input_names",
    "switch_use_feed_fetch_ops",
)


class PrecisionType(enum.Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class UnsupportedMemberError(UnsupportedError, AttributeError):
    """Being an `AttributeError` too, it lets `hasattr` answer."""


class RefusesOtherMembers:
    def __getattr__(self, name: str) -> NoReturn:
        owner = f"paddle.inference.{type(self).__name__}"
        raise UnsupportedMemberError(f"skiff does not implement {owner}.{name}")


class Config(RefusesOtherMembers):
    """Where a model is, and how to run it."""

    Precision: type[enum.Enum] = PrecisionType

    def __init__(self, model: "PathLike | Config" = "", params: PathLike = "") -> None:
        self.threads = 1  # as in Paddle
        self.gpu: int | None = None
        self.narrow_on_cpu = self.narrow_on_gpu = False
        self.program: str | bytes = ""
        self.weights: str | bytes = ""
        if isinstance(model, Config):
            vars(self).update(vars(model))
        else:
            self.set_model(model, params)

    def set_model(self, model: PathLike, params: PathLike = "") -> None:
        """Takes a folder; a program and its weights; or a folder and the prefix of its files."""
        self.program, self.weights = os.fspath(model), os.fspath(params)
        if self.weights and os.path.isdir(self.program):  # noqa: PTH112
            self.program, self.weights = f"{self.program}/{self.weights}", ""

    def set_model_buffer(
        self, program: bytes, program_size: int, params: bytes, params_size: int
    ) -> None:
        self.program, self.weights = program[:program_size], params[:params_size]

    def set_prog_file(self, path: PathLike) -> None:
        self.program = os.fspath(path)

    def set_params_file(self, path: PathLike) -> None:
        self.weights = os.fspath(path)

    def prog_file(self) -> str | bytes:
        return self.program

    def params_file(self) -> str | bytes:
        return self.weights

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        self.threads = max(1, threads)

    def cpu_math_library_num_threads(self) -> int:
        return self.threads

    def enable_mkldnn_bfloat16(self) -> None:
        """skiff's narrow precision on the CPU is int16, whose error is smaller."""
        self.narrow_on_cpu = True

    def disable_mkldnn(self) -> None:
        self.narrow_on_cpu = False

    enable_onednn_bfloat16, disable_onednn = enable_mkldnn_bfloat16, disable_mkldnn

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: enum.Enum = PrecisionType.Float32,
    ) -> None:
        """The size of the pool is a hint. The precision may be Paddle's own enumerator."""
        if precision_mode.name not in ("Float32", "Half"):
            raise UnsupportedError(f"skiff does not implement PrecisionType.{precision_mode.name}")
        self.gpu, self.narrow_on_gpu = device_id, precision_mode.name == "Half"

    def disable_gpu(self) -> None:
        self.gpu = None

    def use_gpu(self) -> bool:
        return self.gpu is not None

    def gpu_device_id(self) -> int:
        return self.gpu or 0


def accept_hint(self: Config, *args: object, **kwargs: object) -> None:
    """Has no effect."""


for hint in HINTS:
    setattr(Config, hint, accept_hint)
