"""Each test has an interpreter of its own, since `install` changes the whole process."""

import importlib.util
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UNCHANGED = ["-m", "skiff.paddle_compat"]
# What RapidOCR reads from examples/page.png on Paddle 2.6.2, with its mistakes.
PAGE = [
    "HarbourOffice",
    "lnvoice20481",
    "The skiff leaves the north pier at noon.",
    "Two passengers and one bicycle",
    "Total",
    "47.50",
    "Thankyouforsailingwithus",
]
HAS_PADDLE = importlib.util.find_spec("paddle") is not None


def test_importing_changes_nothing(python):
    source = """
        import sys, skiff, skiff.paddle_compat
        print('paddle' in sys.modules)
    """
    assert python(source) == "False"


def test_runs_a_script_with_handles_that_outlast_runs(python, linear):
    source = """
        import sys
        import numpy as np
        from paddle import inference

        prefix = f'{sys.argv[1]}/inference'
        config = inference.Config(f'{prefix}.pdmodel', f'{prefix}.pdiparams')
        config.disable_gpu()
        config.enable_mkldnn()
        config.delete_pass('any')
        predictor = inference.PredictorPool(config, 2).retrieve(1)
        assert (predictor.get_input_names(), predictor.get_output_names()) == (['x'], ['y'])
        x, y = predictor.get_input_handle('x'), predictor.get_output_handle('y')
        assert x.type() == inference.DataType.FLOAT32
        for rows in (1, 2):
            data = np.full((rows, 3), rows, 'f')
            x.copy_from_cpu(data)
            x.set_lod([[0, rows]])
            data[:] = 0
            predictor.run()
            y.copy_to_cpu()[:] = 0
            print(__name__, y.shape(), y.copy_to_cpu()[-1].tolist(), y.lod())
    """
    assert python(source, linear, options=UNCHANGED).splitlines() == [
        "__main__ [1, 2] [0.0, 3.0] [[0, 1]]",
        "__main__ [2, 2] [0.0, 6.0] [[0, 2]]",
    ]


def test_the_script_stays_the_main_module(python):
    source = """
        import atexit, pickle
        class Own: pass
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))).__name__))
    """
    assert python(source, options=UNCHANGED) == "Own"


def test_refuses_by_name_what_would_change_a_result(python):
    source = """
        from paddle.inference import Config, PrecisionType

        assert hasattr(Config, 'enable_new_ir') and not hasattr(Config(), 'enable_xpu')
        for action in (
            lambda: Config().enable_tensorrt_engine(),
            lambda: Config().enable_mkldnn_int8(),
            lambda: Config().enable_use_gpu(100, 0, PrecisionType.Int8),
        ):
            try:
                action()
            except NotImplementedError as error:
                print(str(error).rpartition('.')[2])
    """
    refused = python(source, options=UNCHANGED).split()
    assert refused == ["enable_tensorrt_engine", "enable_mkldnn_int8", "Int8"]


def test_leaves_the_rest_of_paddle_alone(python):
    source = """
        import skiff.paddle_compat
        skiff.paddle_compat.install()
        import paddle
        try:
            print(paddle.nn.__name__)
        except AttributeError as error:
            print(error)
    """
    last_line = python(source).splitlines()[-1]
    assert last_line == "paddle.nn" if HAS_PADDLE else "needs the package paddlepaddle" in last_line


@pytest.mark.parametrize("precision", ["float32", "int16"])
def test_rapidocr_reads_a_page(python, precision):
    source = """
        import json, sys
        from rapidocr_paddle import RapidOCR
        print(json.dumps([text for _, text, _ in RapidOCR()(sys.argv[1])[0]]))
    """
    options = [*UNCHANGED, f"--precision={precision}"]
    lines = json.loads(python(source, ROOT / "examples/page.png", options=options).splitlines()[-1])
    assert lines == PAGE
