"""Times OCR models on a GPU over changing widths, and gives the error of float16.

    python3 benchmarks/gpu_ocr.py build/bin/skiff MODELS [--place=cpu]

MODELS holds ppocr_v4_det and ppocr_v4_rec, each with a real input in case0/x.npy. The times are
medians over 24 widths, and include the copies from and to the host. A new width is one that the
process meets for the first time. The error is the largest difference from the CPU's probabilities.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np

from command import call
from timing import milliseconds, print_header, print_row

SHAPES = {
    "ppocr_v4_det": [f"1x3x640x{32 * i}" for i in range(9, 33)],
    "ppocr_v4_rec": [f"8x3x48x{24 * i}" for i in range(2, 26)],
}
MAX_NEW_OVER_KNOWN = 2
MAX_ERROR = 0.1


def probabilities(skiff: Path, model: Path, *flags: str) -> np.typing.NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as out:
        report = call(skiff, "run", model, f"x={model / 'case0/x.npy'}", f"--out={out}", *flags)
        return np.asarray(np.load(Path(out) / report["outputs"][0]["file"]), np.float32)


def measure(skiff: Path, model: Path, flags: list[str]) -> list[str]:
    shapes = SHAPES[model.name]
    bench = ["bench", str(model), "x:shape=" + ",".join(shapes), *flags]
    new = call(skiff, *bench, "--warmup=0", f"--runs={len(shapes)}")["median_ms"]
    known = call(skiff, *bench, "--warmup=3", f"--runs={4 * len(shapes)}")["median_ms"]
    error = np.abs(probabilities(skiff, model, *flags) - probabilities(skiff, model)).max()
    if not error <= MAX_ERROR:
        raise SystemExit(f"{model.name} with {' '.join(flags)} is off by {error:.1e}")
    verdict = "met" if new <= MAX_NEW_OVER_KNOWN * known else "MISSED"
    ratio = f"{new / known:.1f}; {MAX_NEW_OVER_KNOWN}: {verdict}"
    return [milliseconds([known]), milliseconds([new]), ratio, f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Times OCR models over changing widths.")
    parser.add_argument("skiff", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--place", choices=["cuda", "cpu"], default="cuda", help="cpu is a trial")
    args = parser.parse_args()
    print_header("model", "known width ms", "new width ms", "ratio and target", "error")
    for name in SHAPES:
        for precision in ("float32", "float16") if args.place == "cuda" else ("float32",):
            flags = [f"--place={args.place}", f"--precision={precision}"]
            print_row([f"{name}, {precision}", *measure(args.skiff, args.models / name, flags)])


if __name__ == "__main__":
    main()
