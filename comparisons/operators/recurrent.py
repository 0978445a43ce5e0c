"""Recurrent layers, and the decoding of their tags."""

from __future__ import annotations

from case import Draw, Op, case
from tensors import Tensor

SQUASHES = ("sigmoid", "tanh", "relu", "identity")


def ragged(d: Draw, width: int, least: int = 0) -> Tensor:
    lengths = [d.size(), *d.sizes(d.size(0, 3), least)]
    d.random.shuffle(lengths)
    return Tensor(d.floats([sum(lengths), width]), [lengths])


@case(1, 2)
def gru(d: Draw) -> Op:
    size = d.size(1, 20)
    x = ragged(d, 3 * size)
    inputs = {"Input": x, "Weight": Tensor(d.floats([size, 3 * size], -0.4, 0.4))}
    if d.flag():
        inputs["Bias"] = Tensor(d.floats([1, 3 * size]))
    if d.flag():
        inputs["H0"] = Tensor(d.floats([len(x.lod[0]), size]))
    attrs = {
        "activation": d.choice(*SQUASHES),
        "gate_activation": d.choice("sigmoid", "sigmoid", "tanh"),
        "is_reverse": d.flag(),
        "origin_mode": d.flag(),
    }
    return Op("gru", inputs, attrs, ["Hidden"], list(inputs))


@case(1, 2)
def lstm(d: Draw) -> Op:
    size, peepholes = d.size(1, 20), d.flag()
    x = ragged(d, 4 * size)
    inputs = {
        "Input": x,
        "Weight": Tensor(d.floats([size, 4 * size], -0.4, 0.4)),
        "Bias": Tensor(d.floats([1, (7 if peepholes else 4) * size])),
    }
    for state in ("H0", "C0") if d.flag() else ():
        inputs[state] = Tensor(d.floats([len(x.lod[0]), size]))
    attrs = {
        "use_peepholes": peepholes,
        "is_reverse": d.flag(),
        "gate_activation": d.choice("sigmoid", "sigmoid", "tanh"),
        "cell_activation": d.choice(*SQUASHES),
        "candidate_activation": d.choice(*SQUASHES),
    }
    # Paddle's gradient is not the slope of its own result in float32 for a size that 8 divides, nor
    # with first states and an empty sequence.
    if size % 8 == 0:
        inputs = {slot: Tensor(t.array.astype("float64"), t.lod) for slot, t in inputs.items()}
    grads = [] if "H0" in inputs and 0 in x.lod[0] else list(inputs)
    return Op("lstm", inputs, attrs, ["Hidden", "Cell"], grads)


@case()
def rnn(d: Draw) -> Op:
    mode, gates = d.choice(("LSTM", 4), ("GRU", 3), ("RNN_TANH", 1), ("RNN_RELU", 1))
    steps, batch, features = d.sizes(3)
    size, layers, directions = d.size(1, 20), d.size(1, 3), d.size(1, 2)
    passes, states = layers * directions, 2 if mode == "LSTM" else 1
    matrices = [
        [gates * size, width]
        for i in range(passes)
        for width in (features if i < directions else directions * size, size)
    ]
    shapes = matrices + [[gates * size]] * len(matrices)
    inputs = {
        "Input": [d.floats([steps, batch, features])],
        "PreState": [d.floats([passes, batch, size]) for _ in range(states)],
        "WeightList": [d.floats(shape, -0.4, 0.4) for shape in shapes],
    }
    is_test = d.size(1, 4) == 1
    grads = [] if is_test else list(inputs)  # In a test, Paddle saves nothing for a gradient.
    if d.flag():
        inputs["SequenceLength"] = [d.ints([batch], 1, steps, "int32")]
        if directions == 2 and min(inputs["SequenceLength"][0]) < steps:
            grads = []  # Paddle's gradient is then not the slope of its own result.
    attrs = {
        "mode": mode,
        "input_size": features,
        "hidden_size": size,
        "num_layers": layers,
        "is_bidirec": directions == 2,
        "dropout_prob": d.choice(0.0, 0.5) if is_test else d.choice(0.0, 0.0, 1.0),
        "is_test": is_test,
    }
    outputs = ["Out", *["State"] * states]
    return Op("rnn", inputs, attrs, outputs, grads, targets=len(outputs), saved=["DropoutState"])


@case(1, 2)
def crf_decoding(d: Draw) -> Op:
    tags = d.size(1, 20)
    inputs = {"Emission": ragged(d, tags), "Transition": Tensor(d.floats([tags + 2, tags]))}
    labels = Tensor(d.ints([len(inputs["Emission"].array), 1], 0, 1), inputs["Emission"].lod)
    if d.flag():
        batch, steps = d.sizes(2)
        inputs["Emission"] = Tensor(d.floats([batch, steps, tags]))
        inputs["Length"] = Tensor(d.ints([batch, 1], 0, steps))
        labels = Tensor(d.ints([batch, steps], 0, 1))
    if d.size() == 1:
        inputs["Label"] = labels
    return Op("crf_decoding", inputs, {}, ["ViterbiPath"])


@case(1, 2)
def linear_chain_crf(d: Draw) -> Op:
    tags = d.size(2, 8)  # With one tag the loss is 0, and so has no relative error.
    x = ragged(d, tags, least=1)
    inputs = {
        "Emission": x,
        "Transition": Tensor(d.floats([tags + 2, tags])),
        "Label": Tensor(d.ints([len(x.array), 1], 0, tags - 1), x.lod),
    }
    return Op("linear_chain_crf", inputs, {}, ["LogLikelihood"], ["Emission", "Transition"])


@case()
def viterbi_decode(d: Draw) -> Op:
    batch, steps, tags = d.size(), d.size(1, 7), d.size(3, 20)
    inputs = {
        "Input": d.floats([batch, steps, tags]),
        "Transition": d.floats([tags, tags]),
        "Length": d.ints([batch], 1, steps),
    }
    return Op("viterbi_decode", inputs, {"include_bos_eos_tag": d.flag()}, ["Scores", "Path"])


@case(1, 2)
def gru_unit(d: Draw) -> Op:
    rows, size = d.size(), d.size(1, 20)
    inputs = {
        "Input": d.floats([rows, 3 * size]),
        "HiddenPrev": d.floats([rows, size]),
        "Weight": d.floats([size, 3 * size], -0.4, 0.4),
    }
    if d.flag():
        inputs["Bias"] = d.floats([1, 3 * size])
    attrs = {"activation": d.size(0, 3), "gate_activation": d.size(0, 3), "origin_mode": d.flag()}
    return Op("gru_unit", inputs, attrs, ["Hidden", "Gate", "ResetHiddenPrev"], list(inputs))


@case(1)
def lstm_unit(d: Draw) -> Op:
    rows, size = d.size(), d.size()
    inputs = {"X": d.floats([rows, 4 * size]), "C_prev": d.floats([rows, size])}
    return Op(
        "lstm_unit", inputs, {"forget_bias": d.real(0, 1)}, ["H", "C"], list(inputs), targets=2
    )


@case(1, 2)
def gather_tree(d: Draw) -> Op:
    shape = d.sizes(3)
    return Op(
        "gather_tree", {"Ids": d.ints(shape, 0, 99), "Parents": d.ints(shape, 0, shape[2] - 1)}
    )


@case(1)
def cos_sim(d: Draw) -> Op:
    x = ragged(d, d.size())
    x.array[0] *= d.choice(1, 1e-5, 0)
    y = d.floats([d.choice(1, len(x.array)), x.array.shape[1]])
    return Op("cos_sim", {"X": x, "Y": y}, {}, ["Out"])
