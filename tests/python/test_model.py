import gc
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import skiff
from numpy.testing import assert_allclose, assert_array_equal
from skiff import LoDArray, errors, ops

X = np.arange(12, dtype=np.float32).reshape(4, 3)


def identity(dtype="float32", lod_level=0):
    net = skiff.Builder()
    y = ops.assign(net.data("x", [], dtype, lod_level=lod_level))
    return skiff.Model(net.main, fetches=[y])


def test_loads_from_paths_bytes_and_objects(linear, weight):
    program, params = linear / "inference.pdmodel", linear / "inference.pdiparams"
    for arguments in (
        [linear],
        [str(linear / "inference")],
        [program, params],
        [program.read_bytes(), params.read_bytes()],
        [skiff.Program.load(linear), {"w": weight}],
        skiff.load(linear),
    ):
        assert_array_equal(skiff.Model(*arguments).run({"x": X})[0], X @ weight)


def test_shows_its_inputs_and_outputs(linear):
    model = skiff.Model(linear)
    (x,) = model.inputs
    assert (x.name, x.dtype, x.shape, x.lod_level) == ("x", "float32", (None, 3), 0)
    assert repr(model) == "<skiff.Model (x: float32[?, 3]) -> (y: float32[?, 2])>"


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[::-2],
        np.broadcast_to(X[0], (2, 3)),
        X.astype(">f4"),
        np.frombuffer(X.tobytes(), np.float32).reshape(4, 3),
        np.frombuffer(b"!" + X.tobytes(), np.float32, offset=1).reshape(4, 3),
        X[:0],
    ],
    ids=["columns", "strided", "broadcast", "big-endian", "read-only", "unaligned", "empty"],
)
def test_takes_any_layout(linear, weight, x):
    assert_array_equal(skiff.Model(linear).run({"x": x})[0], x @ weight)


@pytest.mark.parametrize("x", [X, X[::2]], ids=["dense", "strided"])
def test_takes_dlpack(linear, weight, x):
    assert_array_equal(skiff.Model(linear).run({"x": OnlyDLPack(x)})[0], x @ weight)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float64"]
)
def test_keeps_each_type_and_scalars(dtype):
    for x in (X.astype(dtype), np.dtype(dtype).type(1)):
        assert_array_equal(identity(dtype).run({"x": x})[0], x, strict=True)


def test_results_own_their_memory(linear, weight):
    model = skiff.Model(linear)
    (first,) = model.run({"x": X})
    model.run({"x": -X})
    del model
    gc.collect()
    assert_array_equal(first, X @ weight)
    first += 1
    assert not np.shares_memory(identity().run({"x": X})[0], X)


def test_is_unmoved_by_changes_to_its_weights(linear, weight):
    program, weights = skiff.load(linear)
    model = skiff.Model(program, weights, fetches=["w"])
    weights["w"][:] = 0
    model.run({})[0][:] = 0
    assert_array_equal(model.run({})[0], weight)


def test_takes_and_gives_sequences():
    net = skiff.Builder()
    x = net.data("x", [None, 3], lod_level=1)
    model = skiff.Model(net.main, fetches=[ops.sequence_pool(x, pooltype="SUM"), -x])
    sums, negated = model.run({"x": LoDArray.from_lengths(X, [1, 3])})
    assert_array_equal(sums, [X[0], X[1:].sum(axis=0)])
    assert (negated.lod, negated.lengths) == ([[0, 1, 4]], [[1, 3]])
    assert pickle.loads(pickle.dumps(negated)).lod == [[0, 1, 4]]
    assert negated.copy().astype(float).lod == [[0, 1, 4]]
    assert negated[1:].lod == []
    with pytest.raises(ValueError, match='the array "x"'):
        model.run({"x": LoDArray.from_lengths(X, [1, 2])})


def test_int16_stays_within_its_bound():
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((4, 512), np.float32), rng.standard_normal((512, 513), np.float32)
    net = skiff.Builder()
    y = ops.matmul_v2(net.data("x", [None, 512]), net.parameter("w", w.shape))
    (got,) = skiff.Model(net.main, {"w": w}, fetches=[y], precision="int16").run({"x": x})
    norms = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(w, axis=0))
    assert 1e-6 < (np.abs(got - x.astype(float) @ w) / norms).max() < 7.1e-4


@pytest.mark.parametrize(
    ("action", "kind", "message"),
    [
        (lambda m: skiff.Model(m / "absent"), FileNotFoundError, "absent"),
        (lambda m: skiff.Model(b"\xff\xfe\x01"), errors.FormatError, "UTF-16"),
        (lambda m: skiff.Model(m, precision="int8"), ValueError, "expected float32, int16"),
        (lambda m: skiff.Model(m, place="tpu"), ValueError, "expected cpu"),
        (lambda m: skiff.Model(m, threads=-1), ValueError, "thread count"),
        (lambda m: skiff.Model(m, precision="float16"), NotImplementedError, "needs a GPU"),
        (lambda m: skiff.Model(skiff.Program.load(m)), LookupError, '"w"'),
        (lambda m: skiff.Model(m, m / "absent"), FileNotFoundError, "absent"),
        (lambda m: skiff.Model(m).run([X]), TypeError, "expected a dict"),
        (lambda m: LoDArray(X, [0, 4]), TypeError, "lists of integers"),
        (lambda m: skiff.Model(m).run({}), LookupError, '"x"'),
        (lambda m: skiff.Model(m).run({0: X}), TypeError, "not a string"),
        (lambda m: skiff.Model(m).run({"x": X.astype(float)}), TypeError, "expected float32"),
        (lambda m: skiff.Model(m).run({"x": X.astype(complex)}), TypeError, "complex128"),
        (lambda m: skiff.Model(m).run({"x": None}), TypeError, "object"),
        (lambda m: skiff.Model(m).run({"x": X.T}), ValueError, "matmul_v2"),
        (lambda m: skiff.Model(m).run({"x": X}, timeout=0), TimeoutError, "deadline"),
        (lambda m: skiff.Model(m, memory_limit=8).run({"x": X}), MemoryError, "t memory_limit"),
    ],
)
def test_raises_the_fitting_class(linear, action, kind, message):
    with pytest.raises(kind, match=message) as raised:
        action(linear)
    assert isinstance(raised.value, skiff.Error)


def test_refuses_none_as_a_source():
    with pytest.raises(TypeError):
        skiff.Model(None)


# The timer's thread needs the GIL, and without the signal the run would pass its timeout.
def test_releases_the_gil_and_stops_on_ctrl_c(slow):
    model = skiff.Model(slow, threads=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt) as raised:
        model.run({"x": np.eye(1500, dtype=np.float32)}, timeout=20)
    timer.join()
    assert raised.value.__context__ is None
    assert_allclose(model.run({"x": np.eye(2, dtype=np.float32)})[0], np.eye(2))


def test_goes_on_if_the_handler_of_ctrl_c_raises_nothing(slow):
    model, calls = skiff.Model(slow, threads=1), []
    before = signal.signal(signal.SIGINT, lambda *_: calls.append(1))
    try:
        timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
        timer.start()
        (y,) = model.run({"x": np.eye(256, dtype=np.float32)})
        timer.join()
    finally:
        signal.signal(signal.SIGINT, before)
    assert calls == [1]
    assert_array_equal(y, np.eye(256))


def test_the_command_comes_with_it(linear):
    command = [Path(sys.executable).with_name("skiff"), "inspect", linear]
    assert "x  float32[?, 3]" in subprocess.check_output(command, text=True)


def test_bfloat16_comes_back_as_float32():
    net = skiff.Builder()
    y = ops.cast(net.data("x", [2]), out_dtype=22)
    (got,) = skiff.Model(net.main, fetches=[y]).run({"x": np.array([257, 259], np.float32)})
    assert got.dtype == np.float32
    assert_array_equal(got, [256, 260])
