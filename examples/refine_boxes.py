"""Box refinement, as in refine_boxes.cc.

A small network learns to predict how well a box fits the shape in a picture (their intersection
over union, IoU). prroi_pool has a gradient for the box itself, so a rough box can then climb that
prediction. The trained refiner is exported to the prefix that is given, by default out/refiner.
"""

import sys
from pathlib import Path

import numpy as np
import skiff
from numpy.typing import NDArray
from skiff import Variable, nn, ops, optim

SIDE, STEPS = 48, 2000
Floats = NDArray[np.float32]
rng = np.random.default_rng(1)


def iou(a: Floats, b: Floats) -> Floats:
    """Each row is a box: x1, y1, x2, y2."""
    overlap = (np.minimum(a, b)[:, 2:] - np.maximum(a, b)[:, :2]).clip(0).prod(axis=1)
    areas = [(box[:, 2:] - box[:, :2]).prod(axis=1) for box in (a, b)]
    return np.asarray(overlap / (sum(areas) - overlap), np.float32)


def paint_shapes(count: int) -> tuple[Floats, Floats]:
    """Pictures of a diamond, an ellipse or a rectangle on a noisy ground, and their boxes."""
    radii = rng.uniform(6, 15, (count, 2))
    centres = rng.uniform(radii + 2, SIDE - 3 - radii)
    u, v = (np.abs(np.arange(SIDE) - centres[..., None]) / radii[..., None]).swapaxes(0, 1)
    power = rng.choice([1, 2, 64], (count, 1, 1))
    inside = u[:, None] ** power + v[..., None] ** power < 1
    ground, colour = (rng.uniform(*ends, (count, 3, 1, 1)) for ends in ((0.1, 0.4), (0.3, 0.9)))
    pictures = np.where(inside[:, None], colour, ground)
    pictures += rng.uniform(-0.1, 0.1, pictures.shape)
    return pictures.astype(np.float32), np.hstack([centres - radii, centres + radii], dtype="f")


def make_scenes(count: int, boxes_each: int, most: float) -> tuple[dict[str, Floats], Floats]:
    """Each edge of a box is off by up to `most` of the shape's size."""
    images, truth = paint_shapes(count)
    truth = truth.repeat(boxes_each, axis=0)
    ranges = np.tile(most * np.arange(boxes_each, 0, -1) / boxes_each, count)[:, None]
    sizes = np.tile(truth[:, 2:] - truth[:, :2], 2)
    rough = (truth + rng.uniform(-1, 1, truth.shape) * ranges * sizes).astype(np.float32)
    boxes = skiff.LoDArray.from_lengths(rough, [boxes_each] * count)
    return {"images": images, "boxes": boxes, "iou": iou(rough, truth)[:, None]}, truth


def extents(boxes: Variable) -> Variable:
    """Each edge's distance from the opposite one, with its sign."""
    return boxes - ops.roll(boxes, shifts=[2], axis=[1])


def predict_iou(images: Variable, boxes: Variable) -> Variable:
    x = ops.relu(nn.conv2d(images - 0.4, 16, 3, stride=2, padding=1))
    x = ops.relu(nn.conv2d(x, 32, 3, stride=2, padding=1))
    x = nn.conv2d(x, 32, 3, padding=1)
    # reorg moves channels into 2 × 2 blocks of pixels, which gives the boxes a finer map.
    x = ops.reshape2(ops.reorg(x, stride=2), shape=[-1, 8, SIDE // 2, SIDE // 2])
    # A box is pooled with a margin, to see what sticks out of it.
    margins = boxes + extents(boxes) * 0.3
    x = ops.prroi_pool(x, margins, spatial_scale=0.5, pooled_height=6, pooled_width=6)
    return nn.fc(ops.swish(nn.fc(ops.swish(nn.fc(x, 128)), 64)), 1)


def main(prefix: Path) -> None:
    net = skiff.Builder()
    boxes = net.data("boxes", [None, 4], lod_level=1)
    predicted = predict_iou(net.data("images", [None, 3, SIDE, SIDE]), boxes)

    # One step of ascent is part of the program too. Its length grows with the box.
    (slope,) = skiff.gradients([predicted], [boxes])
    better = boxes + slope * ops.square(extents(boxes)) * 0.02

    loss = ops.mean(ops.square(predicted - net.data("iou", [None, 1])))
    optim.adam(optim.cosine_decay(3e-3, STEPS)).minimize(loss)
    trainer = skiff.Trainer(loss)
    for _ in range(STEPS):
        trainer.step(make_scenes(16, 16, 0.45)[0])
    prefix.parent.mkdir(parents=True, exist_ok=True)
    trainer.export([better], prefix)

    refiner = skiff.Model(prefix)
    unseen, truth = make_scenes(500, 1, 0.35)
    refined = unseen["boxes"]
    for _ in range(20):
        (refined,) = refiner.run({"images": unseen["images"], "boxes": refined})
    before, after = (iou(found, truth).mean() for found in (unseen["boxes"], refined))
    print(f"Mean IoU on 500 unseen pictures: {before:.3f} before refinement, {after:.3f} after.")
    if after < before + 0.15:
        sys.exit("That is less than it should gain.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out/refiner"))
