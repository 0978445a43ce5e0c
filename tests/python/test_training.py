import gc
import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skiff
from numpy.testing import assert_allclose, assert_array_equal
from skiff import nn, ops, optim

X = np.arange(12, dtype=np.float32).reshape(4, 3) / 10
ROOT = Path(__file__).parents[2]


def compute(variables, weights=None, **feeds):
    return skiff.Model(variables[0].builder.main, weights, fetches=variables).run(feeds)


def test_every_operator_has_a_function():
    listing = subprocess.check_output([sys.executable, "-m", "skiff", "ops", "--json"])
    types = [entry["type"] for entry in json.loads(listing)["operators"]]
    assert len(types) > 300
    for op in types:
        assert inspect.getdoc(getattr(ops, op, None) or getattr(ops, op + "_"))


def test_operators_take_lists_types_and_no_inputs():
    net = skiff.Builder()
    x = net.data("x", [None, 3])
    left, right = ops.split(x, sections=[1, 2], axis=1, output_count=2)
    values, indices = ops.top_k_v2(x, k=1)
    swapped = ops.concat([right, left], axis=1)
    sevens = ops.fill_constant(net, shape=[2], value=7, dtype=np.int64)
    assert (swapped.dtype, swapped.shape) == ("float32", (None, 3))
    got = compute([swapped, values, indices, sevens, 1 - x / 2 * x + np.float32(1) * -x], x=X)
    expected = [X[:, [1, 2, 0]], X[:, 2:], np.full((4, 1), 2), np.array([7, 7]), 1 - X / 2 * X - X]
    for actual, wanted in zip(got, expected, strict=True):
        assert actual.dtype == wanted.dtype
        assert_allclose(actual, wanted, atol=1e-6)


def test_a_mistake_leaves_the_program_as_it_was():
    net = skiff.Builder()
    x, foreign = net.data("x", [None, 3]), skiff.Builder().data("x", [None, 3])
    before = net.main.to_bytes()
    for action, kind, message in (
        (lambda: ops.matmul_v2(x, x, trans_x="no"), TypeError, "trans_x is 'no', expected bool"),
        (lambda: ops.relu(X), TypeError, "expected variables"),
        (lambda: ops.softmax(x, axis=5), ValueError, "axis"),
        (lambda: x + foreign, ValueError, "another builder"),
        (lambda: ops.elementwise_add(x, foreign), ValueError, "another builder"),
        (lambda: ops.relu(x, name="x"), ValueError, "declared already"),
        (lambda: ops.split(x, num=3, axis=1, output_count=2), ValueError, "makes 3 parts"),
        (lambda: ops.eye(x, num_rows=2), TypeError, "expected a Builder"),
        (lambda: x + X, TypeError, None),
        (lambda: X + x, TypeError, None),
        (lambda: net.append("no_such", {}), NotImplementedError, "no_such"),
    ):
        with pytest.raises(kind, match=message):
            action()
    assert net.main.to_bytes() == before


def test_numbers_keep_their_values_in_wide_types():
    net = skiff.Builder()
    whole, wide = net.data("whole", [None], "int64"), net.data("wide", [None], "float64")
    large = 2**53 + 1
    constant = ops.fill_constant(net, shape=[1], value=large, dtype="int64")
    got = compute([large - whole, wide * 0.1, constant], whole=np.array([2]), wide=np.ones(1))
    assert [one.tolist() for one in got] == [[large - 2], [0.1], [large]]
    with pytest.raises(TypeError, match="cast it first"):
        whole * 0.5


def test_an_export_says_what_a_cast_reads(tmp_path):
    net = skiff.Builder()
    y = ops.cast(net.data("x", [None], "float64"), out_dtype="int32")
    skiff.export(net.main, [y], {}, tmp_path / "model")
    text = "".join(str(skiff.Program.load(tmp_path / "model")).split())
    assert 'name:"in_dtype"type:INTi:6' in text  # Paddle needs it, and numbers float64 so.


def test_a_variable_keeps_its_builder_alive():
    y = ops.square(skiff.Builder().data("x", [None, 3]))
    gc.collect()
    assert_allclose(compute([y], x=X)[0], X * X)


def test_differentiates_twice():
    x = skiff.Builder().data("x", [None, 3])
    (slope,) = skiff.gradients([ops.sin(x)], [x])
    (curvature,) = skiff.gradients([slope], [x])
    assert_allclose(compute([slope, curvature], x=X), [np.cos(X), -np.sin(X)], atol=1e-6)


def regression(optimizer):
    net = skiff.Builder()
    y = nn.fc(net.data("x", [None, 3]), 1, name="fc", bias=False, initializer=nn.constant(0.5))
    loss = ops.mean(ops.square(y))
    optimizer.minimize(loss)
    return y, loss


# The first step of each optimiser, from its formula.
GRADIENT = 2 * X.T @ (X @ np.full((3, 1), 0.5)) / len(X)


@pytest.mark.parametrize(
    ("optimizer", "change"),
    [
        (optim.sgd(0.1, weight_decay=0.2), 0.1 * (GRADIENT + 0.2 * 0.5)),
        (optim.sgd(optim.linear_warmup(0.1, 4), clip_value=0.01), 0.025 * 0.01),
        (optim.momentum(0.1, momentum=0.5, nesterov=True), 0.1 * 1.5 * GRADIENT),
        (optim.adam(optim.cosine_decay(0.1, 10)), 0.1),
        (optim.adamw(0.1), 0.1 + 0.1 * 0.01 * 0.5),
    ],
)
def test_takes_a_step(optimizer, change):
    y, loss = regression(optimizer)
    trainer = skiff.Trainer(loss)
    value, (predicted,) = trainer.step({"x": X}, [y])
    assert_allclose(predicted[:, 0], X.sum(axis=1) / 2, rtol=1e-6)
    assert value == pytest.approx(np.mean(predicted**2))
    assert_allclose(trainer.weights()["fc.w_0"], 0.5 - change * np.ones((3, 1)), rtol=1e-5)


def test_a_trainer_refuses_strangers():
    (_, loss), (other, _) = regression(optim.sgd(0.1)), regression(optim.sgd(0.1))
    with pytest.raises(LookupError, match='no weight "fc.w"'):
        skiff.Trainer(loss, {"fc.w": X})
    with pytest.raises(ValueError, match="another builder"):
        skiff.Trainer(loss).step({"x": X}, [other])


def test_resumes_exports_and_fine_tunes(tmp_path):
    y, loss = regression(optim.adam(0.1))
    first, second = skiff.Trainer(loss), skiff.Trainer(loss)
    first.step({"x": X})
    first.save(tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    assert (second.steps, second.step({"x": X})) == (1, first.step({"x": X}))

    assert first.export([y], tmp_path / "model") == []
    trained = first.weights()["fc.w_0"]
    assert_allclose(skiff.Model(tmp_path / "model").run({"x": X})[0], X @ trained, rtol=1e-5)

    program, weights = skiff.load(tmp_path / "model")
    net = skiff.Builder(program.for_training())
    total = ops.mean(net.variable(program.outputs[0]))
    optim.sgd(1).minimize(total)
    tuner = skiff.Trainer(total, weights)
    tuner.step({"x": X})
    assert_allclose(tuner.weights()["fc.w_0"], trained - X.mean(axis=0)[:, None], atol=1e-6)


def test_initializes_and_freezes_layers():
    net = skiff.Builder()
    ids = net.data("ids", [None], "int64")
    x = nn.layer_norm(nn.embedding(ids, 5, 4, name="table", initializer=nn.uniform(2, 3)), name="n")
    weights = skiff.initialize(net.startup, seed=1)
    assert ((weights["table.w_0"] >= 2) & (weights["table.w_0"] <= 3)).all()
    assert_array_equal(weights["n.w_0"], np.ones(4))
    assert net.main.freeze("table*") == ["table.w_0"]
    assert {one.name for one, _ in skiff.append_backward(ops.mean(x))} == {"n.w_0", "n.b_0"}


def test_the_example_refines_boxes(tmp_path):
    command = [sys.executable, ROOT / "examples/refine_boxes.py", tmp_path / "refiner"]
    assert "Mean IoU" in subprocess.check_output(command, text=True)


def test_gradients_pass_through_a_loop_with_a_branch_and_an_array():
    net = skiff.Builder()
    x = net.data("x", [1])
    powers = net.array("powers", [1])
    two = ops.fill_constant(net, shape=[1], value=2, dtype="int64")

    def body(state):
        i, power = state
        skiff.array_write(power, i, powers)
        (factor,) = skiff.cond(ops.less_than(i, two), lambda: [x], lambda: [x * x])
        return [i + 1, power * factor]

    skiff.while_loop(lambda state: ops.less_than(state[0], two * 2), body, [two * 0, x])
    stacked = ops.tensor_array_to_tensor(powers)
    got = compute([stacked, *skiff.gradients([stacked], [x])], x=np.float32([2]))
    assert_array_equal(got[0], [2, 4, 8, 32])
    assert_array_equal(got[1], [1 + 2 * 2 + 3 * 4 + 5 * 16])


def test_an_exception_in_a_branch_closes_its_block():
    net = skiff.Builder()
    x = net.data("x", [1])
    with pytest.raises(ZeroDivisionError):
        skiff.cond(ops.equal(x, x), lambda: [x * (1 / 0)], lambda: [x])
    assert_array_equal(compute([x + 1], x=np.float32([2]))[0], [3])
