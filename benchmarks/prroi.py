"""Paddle's prroi_pool, as timed_runs.cc would run it on FOLDER. It needs Paddle 1.8."""

import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from paddle import fluid

BINS = 7


def main(folder: Path) -> None:
    feeds: dict[str, NDArray[np.generic]] = {
        "x": np.fromfile(folder / "x", np.float32).reshape(2, 256, 50, 76),
        "boxes": np.fromfile(folder / "boxes", np.float32).reshape(-1, 4),
        "counts": np.fromfile(folder / "counts", np.int32).astype(np.int64),
    }
    x, boxes, counts = (fluid.data(name, a.shape, a.dtype.name) for name, a in feeds.items())
    x.stop_gradient = boxes.stop_gradient = False
    result = fluid.layers.prroi_pool(x, boxes, 1.0, BINS, BINS, counts)
    block = fluid.default_main_program().global_block()
    executor = fluid.Executor(fluid.CPUPlace())
    if (folder / "cotangent").exists():
        # The gradient alone is timed, so it is fed what the forward operator gives.
        out = executor.run(feed=feeds, fetch_list=[result])[0]
        feeds[result.name] = out
        feeds["cotangent"] = np.fromfile(folder / "cotangent", np.float32).reshape(out.shape)
        result = fluid.gradients(result, [x, boxes], fluid.data("cotangent", result.shape))[0]
        block._remove_op(0)

    def run() -> None:
        executor.run(feed=feeds, fetch_list=[result], return_numpy=False)

    executor.run(feed=feeds, fetch_list=[result])[0].tofile(str(folder / "result"))
    print("ready", flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line)):
            run()
        print((time.perf_counter() - start) * 1000 / int(line), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
