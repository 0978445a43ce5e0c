"""skiff in a process with other libraries, threads and children."""

import importlib.util
import multiprocessing
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import skiff
from numpy.testing import assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(4, 3)
USES = {
    "cv2": "assert cv2.resize(np.ones((512, 512), 'f'), (3, 3)).sum() == 9",
    "google.protobuf.descriptor_pb2": "google.protobuf.descriptor_pb2.DescriptorProto(name='a')",
    "onnxruntime": "assert onnxruntime.OrtValue.ortvalue_from_numpy(x).shape() == [1, 3]",
    "paddle": "assert model.run({'x': paddle.to_tensor(x).sin().numpy()})[0].shape == (1, 2)",
    "torch": "assert model.run({'x': torch.ones(3, 2).T})[0].tolist() == [[0, 3]] * 2",
}


@pytest.mark.parametrize("skiff_first", [True, False])
@pytest.mark.parametrize("library", USES)
def test_shares_a_process(python, linear, library, skiff_first):
    if importlib.util.find_spec(library.partition(".")[0]) is None:
        pytest.skip(f"{library} is not installed")
    first, second = ("skiff", library) if skiff_first else (library, "skiff")
    source = f"""
        import sys, numpy as np, {first}, {second}
        model, x = skiff.Model(sys.argv[1]), np.ones((1, 3), 'f')
        {USES[library]}
        assert 'matmul_v2' in str(skiff.Program.load(sys.argv[1]))
        print(model.run({{'x': np.ones((1 << 20, 3), 'f')}})[0][-1].tolist())
    """
    assert python(source, linear).endswith("[0.0, 3.0]")


def test_runs_on_many_threads(linear, weight):
    model = skiff.Model(linear)
    inputs = [np.tile(X + i, (i + 1, 1)) for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: model.run({"x": x}), inputs), strict=True):
            assert_array_equal(y, x @ weight)


inherited = {}


def run_in_child(folder):
    model = inherited.get("model") or skiff.Model(folder)
    return model.run({"x": np.tile(X, (1 << 18, 1))})[0][:4]


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_runs_in_children(linear, weight, method):
    inherited["model"] = skiff.Model(linear)
    run_in_child(linear)  # which starts the parent's threads
    with multiprocessing.get_context(method).Pool(2) as pool:
        for y in pool.map_async(run_in_child, [linear] * 4).get(timeout=120):
            assert_array_equal(y, X @ weight)


def test_keeps_nothing_from_run_to_run(linear):
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    def run(times):
        for i in range(times):
            model.run({"x": skiff.LoDArray.from_lengths(x[i % 2 :: 2], [len(x) // 2])})
            with pytest.raises(LookupError):
                model.run({"y": x})

    model, x = skiff.Model(linear, threads=1), np.tile(X, (100, 1))
    run(1000)
    before = resident_bytes()
    run(10_000)
    assert resident_bytes() - before < 256 << 10


@pytest.mark.parametrize("size", [2, 300])
def test_exits_while_daemon_threads_run(python, slow, size):
    source = """
        import sys, threading, time, numpy as np, skiff
        model = skiff.Model(sys.argv[1])
        def work():
            while True:
                model.run({'x': np.eye(int(sys.argv[2]), dtype='f')})
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print('done')
    """
    assert python(source, slow, str(size)) == "done"
