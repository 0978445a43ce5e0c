"""tests/toolkit/predictor_test.cc covers each toolkit's steps."""

import numpy as np
import pytest
import skiff
from numpy.testing import assert_allclose, assert_array_equal
from skiff import ops
from skiff.results import Box, Class

PICTURE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def export(folder, compute):
    net = skiff.Builder()
    skiff.export(net.main, [compute(net.data("x", [None, 3, None, None]))], {}, folder / "model")
    return folder


def test_gives_classes_without_a_toolkits_file(tmp_path):
    model = export(tmp_path, lambda x: ops.reduce_mean(x, dim=[2, 3]))
    with pytest.raises(LookupError, match="the argument preprocessing"):
        skiff.Predictor(model)
    steps = skiff.Preprocessing("classes", mean=[0.5], stddev=[1, 2, 4], bgr=True)
    predictor = skiff.Predictor(model, preprocessing=steps, top_k=1)
    x = (PICTURE[..., ::-1] / 255 - 0.5) / [1, 2, 4]
    assert_allclose(predictor.prepare(PICTURE)["x"], x.transpose(2, 0, 1)[None], atol=1e-6)
    means = x.mean(axis=(0, 1))
    best = int(means.argmax())
    assert predictor.predict(PICTURE) == [Class(best, str(best), pytest.approx(means[best]))]


def test_gives_a_mask(tmp_path):
    (tmp_path / "deploy.yaml").write_text("Deploy: {transforms: [type: Normalize]}")
    predictor = skiff.Predictor(export(tmp_path, ops.assign))
    mask = predictor.predict(PICTURE)
    assert predictor.task == "mask"
    assert_array_equal(mask.ids, PICTURE.argmax(axis=2))
    assert {c.id: round(c.score * 48) for c in mask.classes} == dict(
        enumerate(np.bincount(mask.ids.flat))
    )
    assert_array_equal((skiff.draw(PICTURE, mask) == PICTURE).all(axis=2), mask.ids == 0)


def test_draws_boxes():
    box = Box(1, "boat", 0.5, ((20, 40), (80, 40), (80, 90), (20, 90)))
    assert box.box == (20, 40, 80, 90)
    drawn = skiff.draw(np.zeros((100, 100, 3), np.uint8), [box]).any(axis=2)
    assert drawn[90, 20:80].all()
    assert not drawn[45:85, 25:75].any()
    with pytest.raises(TypeError, match="has no valid"):
        skiff.draw(PICTURE, [box, "boat"])
