"""Models with control flow, built with the layers of Paddle 1.8 that later releases dropped."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import model
import release
from case import Draw
from release import fluid
from skiff_cli import Skiff
from tensors import Tensor

if TYPE_CHECKING:
    Built = tuple[list[Any], dict[str, Tensor]]  # the outputs, and the feeds

L: Any = fluid.layers if release.MAJOR == 1 else None


def attention(d: Draw) -> Built:
    """A DynamicRNN with a first state, which looks at the whole of its sequence in each step."""
    words = L.fc(L.data("x", [4], lod_level=1), 6)
    first = L.fc(L.sequence_pool(words, "sum"), 8)
    rnn = L.DynamicRNN()
    with rnn.block():
        word, whole = rnn.step_input(words), rnn.static_input(words)
        state = rnn.memory(init=first, need_reorder=True)
        weights = L.sequence_softmax(L.fc([whole, L.sequence_expand(state, whole)], 1))
        seen = L.sequence_pool(L.elementwise_mul(whole, L.reshape(weights, [-1]), 0), "sum")
        hidden = L.gru_unit(L.fc([word, seen], 24), state, 24)[0]
        rnn.update_memory(state, hidden)
        rnn.output(hidden)
    return [rnn()], {"x": Tensor(d.floats([12, 4]), [[3, 1, 5, 3]])}


def paragraphs(d: Draw) -> Built:
    """A DynamicRNN whose steps are sequences themselves, with a paragraph of none."""
    words = L.fc(L.data("x", [4], lod_level=2), 6)
    rnn = L.DynamicRNN()
    with rnn.block():
        sentence = rnn.step_input(words)
        rnn.output(L.sequence_pool(sentence, "max"), L.tanh(sentence))
    return rnn(), {"x": Tensor(d.floats([11, 4]), [[2, 0, 3], [1, 3, 2, 4, 1]])}


def static_lstm(d: Draw) -> Built:
    x = fluid.data("x", [4, -1, 6])
    rnn = L.StaticRNN()
    with rnn.step():
        word = rnn.step_input(x)
        h, c = (rnn.memory(shape=[-1, 8], batch_ref=word) for _ in range(2))
        new_h, new_c = L.lstm_unit(word, h, c, forget_bias=1.0)
        rnn.update_memory(h, new_h)
        rnn.update_memory(c, new_c)
        rnn.output(new_h, new_c)
    return rnn(), {"x": Tensor(d.floats([4, 3, 6]))}


def padded_gru(d: Draw) -> Built:
    x, lengths = fluid.data("x", [-1, -1, 6]), fluid.data("lengths", [-1], "int64")
    outputs = L.rnn(L.GRUCell(8), x, sequence_length=lengths, is_reverse=True)
    return [*outputs], {"x": Tensor(d.floats([3, 4, 6])), "lengths": Tensor(np.array([4, 2, 1]))}


def if_else(d: Draw) -> Built:
    x = fluid.data("x", [-1, 6])
    branches = L.IfElse(L.fc(x, 1) > 0)
    with branches.true_block():
        branches.output(branches.input(x) + 1)
    with branches.false_block():
        branches.output(branches.input(x) * 3)
    return branches(), {"x": Tensor(d.floats([9, 6]))}


MODELS: dict[str, Callable[[Draw], Built]] = {
    build.__name__: build for build in (attention, if_else, padded_gru, paragraphs, static_lstm)
}


def compare(skiff: Skiff, name: str, d: Draw) -> float:
    main, startup = fluid.Program(), fluid.Program()
    startup.random_seed = d.size(1, 2**30)
    with fluid.program_guard(main, startup), tempfile.TemporaryDirectory() as folder:
        outputs, feeds = MODELS[name](d)
        executor = fluid.Executor(release.CPU)
        executor.run(startup)
        fluid.io.save_inference_model(
            folder, [*feeds], outputs, executor, main, "model.pdmodel", "model.pdiparams"
        )
        return model.compare(skiff, Path(folder) / "model.pdmodel", feeds, check_lod=True)[0]
