"""Runs one toolkit's cases from cases.yml through the toolkit and through skiff.

usage: check.py TOOLKIT FOLDER
"""

from __future__ import annotations

import copy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import skiff
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from references import REFERENCES, Array, Fields, rgb
from skiff import ops
from stand_ins import use_toolkit

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
OCR_MODELS = {
    "text_boxes": ROOT / "build/test-models/ppocr_v4_det",
    "text": ROOT / "build/test-models/ppocr_v4_rec",
}
SIDE_INPUTS = {
    "boxes": {"scale_factor": 2, "im_shape": 2},
    "yolo1": {"im_size": 2},
    "rcnn1": {"im_info": 3, "im_shape": 3},
}
# A box inside the picture, one across its edges, one outside it, a weak one, and padding.
ROWS = [[1, 0.9, 5, 6, 30, 40], [0, 0.8, -9, -9, 900, 900], [0, 0.7, 5e3, 0, 6e3, 9]]
ROWS += [[1, 0.4, 1, 2, 3, 4], [-1, 0.6, 1, 2, 3, 4]]


def make_model(kind: str, folder: Path) -> Path:
    if kind in OCR_MODELS:
        return OCR_MODELS[kind]
    net = skiff.Builder()
    image = net.data("image", [None, 3, None, None])
    weights = {}
    if kind == "mask":
        outputs = [ops.arg_max(image, axis=1, dtype=np.int32)]
    elif kind in SIDE_INPUTS:
        weights = {"rows": np.array(ROWS, np.float32), "count": np.array([len(ROWS)], np.int32)}
        outputs = [ops.assign(net.parameter(k, v.shape, v.dtype)) for k, v in weights.items()]
        for name, width in SIDE_INPUTS[kind].items():
            outputs[0] += ops.reduce_mean(net.data(name, [None, width]), reduce_all=True) * 0
        outputs[0] += ops.reduce_mean(image, reduce_all=True) * 0
    else:
        means = ops.reduce_mean(image, dim=[2, 3])
        classes = 2 if kind == "two_classes" else 3
        outputs = [ops.softmax(ops.slice(means, axes=[1], starts=[0], ends=[classes]))]
    skiff.export(net.main, outputs, weights, folder / "model")
    return folder


def make_pictures(kind: str) -> list[Array]:
    """Returns BGR pictures: text for the OCR models, and otherwise waves with noise."""
    random = np.random.default_rng(0)
    pictures = []
    if kind == "text":
        for text, height in ("7", 31), ("Total: 1,024.50", 48), ("Held to its toolkit. " * 3, 57):
            line = np.full((height, 16 * len(text) + 21, 3), (200, 235, 250), np.uint8)
            pictures.append(cv2.putText(line, text, (8, 25), 0, 0.9, (90, 20, 0), 2))
    elif kind == "text_boxes":
        page = cv2.imread(str(ROOT / "examples/page.png"))
        tilted = cv2.warpAffine(page, cv2.getRotationMatrix2D((0, 0), -7, 1.3), (1103, 701))
        pictures = [page, tilted, page[:333, :301].copy()]
    else:
        for width, height in (640, 480), (333, 500), (1001, 237), (97, 61), (224, 224), (750, 1333):
            y, x = np.mgrid[:height, :width]
            waves = [np.sin(x / (9 + 7 * c) + c) * np.cos(y / (31 - 8 * c)) for c in range(3)]
            noise = random.normal(0, 12, (height, width, 3))
            pictures.append((np.dstack(waves) * 110 + 128 + noise).clip(0, 255).astype(np.uint8))
    return pictures


def compare_results(ours: object, theirs: Fields) -> None:
    for key, expected in theirs.items():
        got = [getattr(x, key) for x in ours] if isinstance(ours, list) else getattr(ours, key)
        if key == "corners":  # The toolkits leave text boxes unsorted, and round in float32.
            assert len(got) == len(expected) > 0, f"{len(got)} boxes, expected {len(expected)}"
            distances = abs(np.array(got)[:, None] - expected).max(axis=(2, 3))
            assert_allclose([distances.min(axis=0), distances.min(axis=1)], 0, atol=1, err_msg=key)
        elif key == "score":  # The toolkits round to five decimals.
            assert_allclose(got, expected, rtol=0, atol=1e-5, err_msg=key)
        else:
            assert_array_equal(got, expected, err_msg=key)


def check_picture(toolkit: str, case: Fields, path: Path, config: Path, picture: Array) -> float:
    """Returns the largest difference between the prepared pictures, in grey levels."""
    predictor = skiff.Predictor(path, config=config)
    feeds = predictor.prepare(rgb(picture))
    # The response to a change of grey tells the size of a level after the normalisation.
    dark, light = (predictor.prepare(np.full_like(picture, grey)) for grey in (0, 255))
    (name,) = (name for name, feed in feeds.items() if feed.ndim == 4)
    level = abs(light[name] - dark[name]).max(axis=(0, 2, 3))[:, None, None] / 255
    differences = []

    def run(image: Array, **sides: Array) -> list[Array]:
        assert {name, *sides} == set(feeds), f"the feeds are {list(feeds)}"
        assert feeds[name].shape[1:] == image.shape, f"{feeds[name].shape}, expected {image.shape}"
        differences.append(float((abs(feeds[name][0] - image) / level).max()))
        for side, expected in sides.items():
            assert_allclose(feeds[side][0], expected, rtol=1e-6, err_msg=side)
        # Both decode the same outputs, so that a grey level cannot change a result.
        return list(skiff.Model(path).run(feeds))

    theirs = REFERENCES[toolkit](copy.deepcopy(case["file"]), picture, run, case["model"])
    (difference,) = differences
    assert difference <= case.get("levels", 0) + 0.01, f"the input differs by {difference} levels"
    compare_results(predictor.predict(rgb(picture)), theirs)
    return difference


def check_case(toolkit: str, case: Fields, folder: Path) -> float:
    if case["model"] == "text":
        alphabet = (OCR_MODELS["text"] / "ppocr_keys_v1.txt").read_text(encoding="utf-8")
        case["file"]["PostProcess"]["character_dict"] = alphabet.rstrip("\n").split("\n")
    config = folder / "config.yml"
    config.write_text(yaml.safe_dump(case["file"], allow_unicode=True), encoding="utf-8")
    path = make_model(case["model"], folder)
    return max(check_picture(toolkit, case, path, config, p) for p in make_pictures(case["model"]))


def main(toolkit: str, source: str) -> int:
    use_toolkit(Path(source))
    cv2.ipp.setUseIPP(False)  # Its cubic resize rounds differently from OpenCV's own.
    failures = 0
    for name, case in yaml.safe_load((HERE / "cases.yml").read_text())[toolkit].items():
        with TemporaryDirectory() as folder:
            try:
                verdict = f"agrees to {check_case(toolkit, case, Path(folder)):.2f} grey levels"
            except AssertionError as error:
                verdict = f"DIFFERS: {error}"
                failures += 1
        print(f"{toolkit}, {name}: {verdict}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
