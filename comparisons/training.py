"""A training program and its startup program, as Paddle's own `minimize` writes them."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import numpy as np
import paddle

import release
from case import Draw
from release import fluid
from skiff_cli import Skiff
from tensors import Mismatch, Tensor, require_close

STEPS = 5


def build() -> str:
    """Fills the default programs, and returns the name of the loss."""
    if release.MAJOR == 1:
        x, label = fluid.data("x", [-1, 1, 12, 12]), fluid.data("label", [-1, 1], "int64")
        nn = fluid.layers
        hidden = nn.pool2d(nn.batch_norm(nn.conv2d(x, 4, 3, bias_attr=False), "relu"), 2, "max", 2)
        logits = nn.fc(nn.fc(hidden, 16, act="tanh"), 3)
        loss = nn.mean(nn.softmax_with_cross_entropy(logits, label))
        rate = nn.piecewise_decay([2, 4], [0.1, 0.05, 0.01])  # conditional blocks
        fluid.optimizer.Momentum(rate, 0.9).minimize(loss)
    else:
        x = paddle.static.data("x", [-1, 1, 12, 12])
        label = paddle.static.data("label", [-1, 1], "int64")
        nn, functional = paddle.static.nn, paddle.nn.functional
        hidden = nn.batch_norm(nn.conv2d(x, 4, 3, bias_attr=False), "relu")
        hidden = functional.gelu(nn.fc(functional.max_pool2d(hidden, 2), 16))
        loss = functional.cross_entropy(nn.fc(hidden, 3), label)
        paddle.optimizer.Adam(0.01).minimize(loss)
    return str(loss.name)


def compare(skiff: Skiff, d: Draw) -> float:
    """skiff runs the startup program, and from Paddle's first weights follows its losses."""
    release.use_static_graphs()
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup):
        loss = build()
    feeds = {"x": Tensor(d.floats([8, 1, 12, 12])), "label": Tensor(d.ints([8, 1], 0, 2))}

    with tempfile.TemporaryDirectory() as name, fluid.scope_guard(fluid.Scope()):
        folder = Path(name)
        for program, file in ((main, "main.pdmodel"), (startup, "startup.pdmodel")):
            program.desc._set_version()
            (folder / file).write_bytes(program.desc.serialize_to_string())
        executor = fluid.Executor(release.CPU)
        executor.run(startup)
        save = fluid.io if release.MAJOR == 1 else paddle.distributed.io
        save.save_persistables(executor, str(folder / "first"), main)
        expected = [release.run(main, feeds, [loss])[0].array.item() for _ in range(STEPS)]

        words = [folder / "main.pdmodel", f"--loss={loss}", f"--epochs={STEPS}", "--batch_size=8"]
        for feed, tensor in feeds.items():
            np.save(folder / f"{feed}.npy", tensor.array)
            words.append(f"{feed}={folder}/{feed}.npy")

        def train(flag: str, out: str) -> list[float]:
            report = json.loads(
                skiff.call("train", *words, flag, f"--out={folder / out}", "--json", quiet=False)
            )
            return [report["first_loss"], report["final_loss"]]

        first, final = train(f"--startup={folder}/startup.pdmodel", "fresh")
        if not final < first:
            raise Mismatch(f"from its own startup, the loss went from {first} to {final}")
        got = train(f"--params={folder}/first", "followed")
    ends = [expected[0], expected[-1]]
    return require_close("the losses", Tensor(np.array(got)), Tensor(np.array(ends)), 1e-4)
