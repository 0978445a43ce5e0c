// Every expected value comes from one sequence at a time, so a batch must equal its sequences.

#include <functional>
#include <map>
#include <utility>

#include "tests/operators/differentiated.h"
#include "tests/operators/sequences.h"

namespace skiff::op_test {
namespace {

double Squash(const std::string& name, double x) {
  if (name == "sigmoid") return 1 / (1 + std::exp(-x));
  if (name == "tanh") return std::tanh(x);
  return name == "relu" ? std::max(x, 0.0) : x;
}

// Small enough that no state grows.
LoDTensor Weight(DType dtype, const Dims& dims, uint32_t seed) {
  return RandomTensor(dtype, dims, seed, -0.3, 0.3);
}

struct State {
  Doubles h, c;
};

using Step = std::function<void(const Doubles& x, State& state)>;

// The state after each row of one sequence.
std::vector<State> Scan(const std::vector<Doubles>& rows, bool reverse, State& state,
                        const Step& step) {
  std::vector<State> states(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const size_t at = reverse ? rows.size() - 1 - i : i;
    step(rows[at], state);
    states[at] = state;
  }
  return states;
}

Doubles RowOf(const LoDTensor& matrix, int64_t row) { return Elements(Rows(matrix, {row})); }

// Σ over k of h[k] × weights[first + k × stride].
double Dot(const Doubles& h, const Doubles& weights, size_t first, size_t stride) {
  double sum = 0;
  for (size_t k = 0; k < h.size(); ++k) sum += h[k] * weights[first + k * stride];
  return sum;
}

struct RaggedCase {
  Dims lengths;
  int64_t size;
  bool reverse = false;
  bool variant = false;  // origin_mode, or use_peepholes
  bool given_states = false;
  std::string gate = "sigmoid", candidate = "tanh", state = "tanh";
  DType dtype = kF32;
};

const std::vector<RaggedCase> kRaggedCases = {
    {{3, 0, 5, 1}, 5},
    {{2, 4, 3}, 37, true, true, true},
    {{6}, 16, false, true, false, "sigmoid", "relu", "sigmoid"},
    {{1, 2}, 3, true, false, true, "tanh", "identity", "relu", kF64},
    {{3, 1}, 3, false, true, true, "sigmoid", "tanh", "tanh", kF64},
    {{2, 3}, 4, false, false, true, "tanh", "identity", "relu"},
    {Dims(101, 2), 2},
    {{0, 0}, 2}};

void ExpectRagged(const RaggedCase& c, OpCase test, const Step& step) {
  const bool has_cell = test.type == "lstm";
  const LoDTensor x = Ragged(c.lengths, {c.size * (has_cell ? 4 : 3)}, c.dtype);
  const Dims dims = {std::ssize(c.lengths), c.size};
  const LoDTensor h0 = c.given_states ? RandomTensor(c.dtype, dims, 1) : Zeros(dims);
  const LoDTensor c0 = c.given_states ? RandomTensor(c.dtype, dims, 2) : Zeros(dims);
  State all;
  for (int64_t i = 0; const LoDTensor& sequence : Singly(x)) {
    std::vector<Doubles> rows(sequence.dims()[0]);
    for (int64_t row = 0; row < std::ssize(rows); ++row) rows[row] = RowOf(sequence, row);
    State state{RowOf(h0, i), RowOf(c0, i)};
    ++i;
    for (const State& after : Scan(rows, c.reverse, state, step)) {
      Extend(all.h, after.h);
      Extend(all.c, after.c);
    }
  }
  const auto output = [&](const Doubles& values) {
    return Tensor({x.dims()[0], c.size}, values, c.dtype).WithLoD(x.lod());
  };
  test.inputs.insert(test.inputs.begin(), {"Input", x});
  if (c.given_states) test.inputs.push_back({"H0", h0});
  if (c.given_states && has_cell) test.inputs.push_back({"C0", c0});
  test.attrs.push_back({"is_reverse", c.reverse});
  test.attrs.push_back({"gate_activation", c.gate});
  test.outputs = {{"Hidden", output(all.h)}};
  if (has_cell) test.outputs.push_back({"Cell", output(all.c)});
  if (c.dtype == kF32 && x.numel() > 0) test.method = "tuned";
  ExpectFirstOrder(test);
}

TEST(Gru, RunsOverEachSequence) {
  for (const RaggedCase& c : kRaggedCases) {
    const size_t n = c.size;
    const LoDTensor weight = Weight(c.dtype, {c.size, 3 * c.size}, 3);
    const LoDTensor bias = c.reverse ? Zeros({3 * c.size}) : Weight(c.dtype, {1, 3 * c.size}, 4);
    const Doubles w = Elements(weight);
    const Doubles b = Elements(bias);
    OpCase test{
        "gru", {{"Weight", weight}}, {{"activation", c.candidate}, {"origin_mode", c.variant}}};
    if (!c.reverse) test.inputs.push_back({"Bias", bias});
    ExpectRagged(c, test, [&](const Doubles& x, State& state) {
      const Doubles h = state.h;
      const auto gate = [&](size_t j) { return Squash(c.gate, x[j] + b[j] + Dot(h, w, j, 2 * n)); };
      Doubles reset = h;
      for (size_t j = 0; j < n; ++j) reset[j] *= gate(n + j);
      for (size_t j = 0; j < n; ++j) {
        const double sum = x[2 * n + j] + b[2 * n + j] + Dot(reset, w, 2 * n * n + j, n);
        const double kept = c.variant ? gate(j) : 1 - gate(j);
        state.h[j] = kept * h[j] + (1 - kept) * Squash(c.candidate, sum);
      }
    });
  }
}

TEST(Lstm, RunsOverEachSequence) {
  for (const RaggedCase& c : kRaggedCases) {
    const size_t n = c.size;
    const LoDTensor weight = Weight(c.dtype, {c.size, 4 * c.size}, 3);
    const LoDTensor bias = Weight(c.dtype, {1, (c.variant ? 7 : 4) * c.size}, 4);
    const Doubles w = Elements(weight);
    Doubles b = Elements(bias);
    b.resize(7 * n);
    const OpCase test{"lstm",
                      {{"Weight", weight}, {"Bias", bias}},
                      {{"candidate_activation", c.candidate},
                       {"cell_activation", c.state},
                       {"use_peepholes", c.variant}}};
    ExpectRagged(c, test, [&](const Doubles& x, State& state) {
      const Doubles h = state.h;
      const auto sum = [&](size_t j) { return x[j] + b[j] + Dot(h, w, j, 4 * n); };
      for (size_t j = 0; j < n; ++j) {
        double& cell = state.c[j];
        const auto gate = [&](size_t k) {
          return Squash(c.gate, sum(k * n + j) + b[(k + 3) * n + j] * cell);
        };
        cell = gate(1) * Squash(c.candidate, sum(j)) + gate(2) * cell;
        state.h[j] = gate(3) * Squash(c.state, cell);
      }
    });
  }
}

TEST(Gru, RefusesWhatDoesNotFit) {
  const SlotValue x = {"Input", Ragged({1, 2}, {6})};
  const SlotValue weight = {"Weight", Zeros({2, 6})};
  ExpectRefused("gru", {{"Input", Zeros({3, 6})}, weight}, {}, "has no LoD");
  ExpectRefused("gru", {x, {"Weight", Zeros({2, 5})}}, {}, "expected [2, 6]");
  ExpectRefused("gru", {x, {"Weight", Zeros({3, 9})}}, {}, "expected [3, 9]");
  ExpectRefused("gru", {x, weight, {"H0", Zeros({3, 2})}}, {}, "expected [2, 2]");
  ExpectRefused("gru", {x, weight}, {{"activation", "gelu"}}, "gelu");
  ExpectRefused("lstm",
                {{"Input", Ragged({1}, {4})}, {"Weight", Zeros({1, 4})}, {"Bias", Zeros({1, 4})}},
                {}, "expected 7");
}

// `weights` are the matrix and the bias for the input, and then those for the state.
void StepRnn(const std::string& mode, const std::vector<Doubles>& weights, const Doubles& x,
             State& state) {
  const Doubles h = state.h;
  const size_t n = h.size();
  const auto in = [&](size_t j) { return Dot(x, weights[0], j * x.size(), 1) + weights[1][j]; };
  const auto own = [&](size_t j) { return Dot(h, weights[2], j * n, 1) + weights[3][j]; };
  const auto gate = [&](size_t j) { return Squash("sigmoid", in(j) + own(j)); };
  for (size_t j = 0; j < n; ++j) {
    if (mode == "LSTM") {
      state.c[j] = gate(n + j) * state.c[j] + gate(j) * std::tanh(in(2 * n + j) + own(2 * n + j));
      state.h[j] = gate(3 * n + j) * std::tanh(state.c[j]);
    } else if (mode == "GRU") {
      const double candidate = std::tanh(in(2 * n + j) + gate(j) * own(2 * n + j));
      state.h[j] = gate(n + j) * h[j] + (1 - gate(n + j)) * candidate;
    } else {
      state.h[j] = Squash(mode == "RNN_TANH" ? "tanh" : "relu", in(j) + own(j));
    }
  }
}

struct RnnCase {
  std::string mode;
  int64_t gates, layers, directions, size, steps;
  Dims lengths;
  DType dtype = kF32;
  bool drops_all = false;  // between the layers
};

// Runs one sequence through the layers. `states` has those of each pass.
std::vector<Doubles> RunLayers(const RnnCase& c, const std::vector<LoDTensor>& list,
                               std::vector<Doubles> rows, std::vector<State>& states) {
  for (int64_t layer = 0; layer < c.layers; ++layer) {
    std::vector<Doubles> next(rows.size());
    for (int64_t direction = 0; direction < c.directions; ++direction) {
      const size_t pass = layer * c.directions + direction;
      const size_t biases = list.size() / 2 + 2 * pass;
      const std::vector weights = {Elements(list[2 * pass]), Elements(list[biases]),
                                   Elements(list[2 * pass + 1]), Elements(list[biases + 1])};
      const auto step = [&](const Doubles& x, State& state) { StepRnn(c.mode, weights, x, state); };
      for (size_t t = 0; const State& after : Scan(rows, direction == 1, states[pass], step)) {
        Extend(next[t++], after.h);
      }
    }
    rows = next;
    if (!c.drops_all || layer + 1 == c.layers) continue;
    for (Doubles& row : rows) std::ranges::fill(row, 0);
  }
  return rows;
}

OpCase CaseOf(const RnnCase& c) {
  const int64_t batch = std::ssize(c.lengths);
  const int64_t passes = c.layers * c.directions;
  const int64_t outputs = c.directions * c.size;
  const LoDTensor x = RandomTensor(c.dtype, {c.steps, batch, 3});
  const Dims dims = {passes, batch, c.size};
  const LoDTensor h0 = RandomTensor(c.dtype, dims, 1);
  const LoDTensor c0 = RandomTensor(c.dtype, dims, 2);
  std::vector<LoDTensor> list;
  for (uint32_t i = 0; i < 4 * passes; ++i) {
    Dims shape = {c.gates * c.size};
    if (i < 2 * passes)
      shape.push_back(i % 2 == 1 ? c.size : (std::cmp_less(i / 2, c.directions) ? 3 : outputs));
    list.push_back(Weight(c.dtype, shape, 3 + i));
  }

  std::vector<std::vector<Doubles>> rows(batch);
  std::vector<std::vector<State>> states(batch);
  for (int64_t i = 0; i < batch; ++i) {
    const auto row_of = [&](const LoDTensor& tensor, int64_t first) {
      return RowOf(tensor.Reshaped({tensor.dims()[0] * batch, tensor.dims()[2]}),
                   first * batch + i);
    };
    for (int64_t t = 0; t < c.lengths[i]; ++t) rows[i].push_back(row_of(x, t));
    for (int64_t pass = 0; pass < passes; ++pass) {
      states[i].push_back({row_of(h0, pass), row_of(c0, pass)});
    }
    rows[i] = RunLayers(c, list, rows[i], states[i]);
  }
  const auto last = [&](Doubles State::* member) {
    return Tabulate(c.dtype, dims,
                    [&](const Dims& i) { return (states[i[1]][i[0]].*member)[i[2]]; });
  };
  const LoDTensor out = Tabulate(c.dtype, {c.steps, batch, outputs}, [&](const Dims& i) {
    return i[0] < c.lengths[i[1]] ? rows[i[1]][i[0]][i[2]] : 0;
  });
  OpCase test{"rnn",
              {{"Input", x}, {"PreState", h0}},
              {{"mode", c.mode},
               {"hidden_size", c.size},
               {"num_layers", c.layers},
               {"is_bidirec", c.directions == 2}},
              {{"Out", out}, {"State", last(&State::h)}}};
  if (c.mode == "LSTM") {
    test.inputs.push_back({"PreState", c0});
    test.outputs.push_back({"State", last(&State::c)});
  }
  for (const LoDTensor& weight : list) test.inputs.push_back({"WeightList", weight});
  if (Total(c.lengths) < c.steps * batch) {
    test.inputs.push_back({"SequenceLength", LoDTensor::From({batch}, c.lengths)});
  }
  if (c.drops_all) test.attrs.push_back({"dropout_prob", 1.0f});
  if (c.dtype == kF32 && x.numel() > 0) test.method = "tuned";
  return test;
}

TEST(Rnn, RunsEachModeOverEachSequence) {
  for (const RnnCase& c : std::vector<RnnCase>{{"LSTM", 4, 2, 2, 5, 4, {2, 4, 0, 1}},
                                               {"GRU", 3, 1, 2, 19, 3, {3, 2}},
                                               {"GRU", 3, 2, 1, 2, 2, {2, 2}, kF64},
                                               {"LSTM", 4, 3, 1, 17, 3, {3, 3}},
                                               {"LSTM", 4, 1, 2, 2, 3, {1, 3}, kF64},
                                               {"GRU", 3, 2, 2, 3, 2, Dims(101, 2)},
                                               {"RNN_TANH", 1, 1, 1, 4, 3, {3}},
                                               {"RNN_TANH", 1, 2, 2, 2, 2, {0, 0}},
                                               {"RNN_RELU", 1, 2, 1, 3, 3, {1, 2}},
                                               {"LSTM", 4, 1, 1, 2, 0, {0, 0}},
                                               {"GRU", 3, 1, 1, 2, 2, {}}}) {
    ExpectFirstOrder(CaseOf(c));
  }
}

TEST(Rnn, SavesFloat32ForTheGradientOfFloat16) {
  EXPECT_TRUE(CheckGrad(CaseOf({"LSTM", 4, 2, 1, 3, 2, {2, 1}, kF16})));
}

TEST(Rnn, DropsBetweenLayersUnlessItIsATest) {
  ExpectFirstOrder(CaseOf({"LSTM", 4, 2, 2, 3, 3, {3, 2}, kF32, /*drops_all=*/true}));
  OpCase test = CaseOf({"GRU", 3, 2, 1, 3, 3, {3, 2}});
  test.attrs.insert(test.attrs.end(), {{"dropout_prob", 0.5f}, {"is_test", true}});
  ExpectFirstOrder(test);
}

TEST(Rnn, HasTheGradientOfTheDropoutThatItDrew) {
  for (const DType dtype : {kF32, kF64}) {
    OpCase test = CaseOf({"LSTM", 4, 3, 2, 4, 3, {3, 2}, dtype});
    test.attrs.insert(test.attrs.end(), {{"dropout_prob", 0.4f}, {"seed", 7}});
    EXPECT_TRUE(CheckGrad(test));
  }
}

TEST(Rnn, DrawsEachLayersDropoutAnewInEachRun) {
  // Each layer passes its input on, so Out is the product of two masks, and so is Input@GRAD.
  constexpr int64_t kBatch = 4000;
  OpCase test{
      "rnn",
      {{"Input", Tensor({1, kBatch, 1}, Doubles(kBatch, 1))}, {"PreState", Zeros({3, kBatch, 1})}},
      {{"mode", "RNN_RELU"}, {"hidden_size", 1}, {"num_layers", 3}, {"dropout_prob", 0.75f}}};
  test.inputs.resize(8, {"WeightList", Tensor({1, 1}, {1})});
  test.inputs.resize(14, {"WeightList", Zeros({1})});
  const Differentiated net(test);
  Executor executor(CPUPlace{});
  Doubles before;
  for (int run = 0; run < 2; ++run) {
    const std::vector<LoDTensor> got = executor.Run(net.program, net.feeds, net.fetches);
    const Doubles out = Elements(got[0]);
    const auto kept = std::ranges::count(out, 16);
    EXPECT_EQ(kept + std::ranges::count(out, 0), kBatch);
    EXPECT_NEAR(static_cast<double>(kept), kBatch / 16.0, 90);  // six standard deviations
    EXPECT_EQ(Elements(got[1]), out);
    EXPECT_NE(std::exchange(before, out), out);
  }
}

TEST(RecurrentGradients, AreTunedAndHaveTheSameBitsOnAnyThreads) {
  constexpr int64_t kSize = 70;
  const Dims lengths = {9, 2, 7, 9, 1, 5, 8, 0, 3, 9, 6};
  for (const OpCase& test : std::vector<OpCase>{CaseOf({"LSTM", 4, 2, 2, kSize, 9, lengths}),
                                                CaseOf({"GRU", 3, 1, 1, kSize, 9, lengths}),
                                                {"gru",
                                                 {{"Input", Ragged(lengths, {3 * kSize})},
                                                  {"Weight", Weight(kF32, {kSize, 3 * kSize}, 1)}}},
                                                {"lstm",
                                                 {{"Input", Ragged(lengths, {4 * kSize})},
                                                  {"Weight", Weight(kF32, {kSize, 4 * kSize}, 1)},
                                                  {"Bias", Weight(kF32, {1, 7 * kSize}, 2)}}}}) {
    ExpectTunedGradient(test);
  }
}

TEST(RecurrentGradients, NeedWhatTheForwardOperatorSaved) {
  const LoDTensor hidden = Ragged({1, 2}, {2});
  Inputs inputs = {{"Input", Ragged({1, 2}, {6})},
                   {"Weight", Zeros({2, 6})},
                   {"Hidden", hidden},
                   {"Hidden@GRAD", hidden}};
  ExpectRefused("gru_grad", inputs, {}, "input BatchGate is missing", ErrorKind::kNotFound);
  inputs.push_back({"BatchGate", hidden});
  ExpectRefused("gru_grad", inputs, {}, "expected [3, 6]");

  OpCase test = CaseOf({"RNN_TANH", 1, 1, 1, 2, 3, {3}});
  const LoDTensor& out = test.outputs[0].tensor;
  test.inputs.insert(test.inputs.end(), {{"Out", out}, {"Out@GRAD", out}});
  ExpectRefused("rnn_grad", test.inputs, test.attrs, "input Reserve is missing",
                ErrorKind::kNotFound);
  test.inputs.push_back({"Reserve", Zeros({8}, DType::kUint8)});
  ExpectRefused("rnn_grad", test.inputs, test.attrs, "has the shape [8]");
}

TEST(Rnn, RefusesWhatDoesNotFit) {
  Inputs inputs = {{"Input", Zeros({2, 1, 1})},   {"PreState", Zeros({1, 1, 1})},
                   {"WeightList", Zeros({1, 1})}, {"WeightList", Zeros({1, 1})},
                   {"WeightList", Zeros({1})},    {"WeightList", Zeros({1})}};
  const AttrDesc plain = {"mode", "RNN_TANH"};
  const AttrDesc one = {"hidden_size", 1};
  ExpectRefused("rnn", inputs, {plain, {"hidden_size", 2}}, "expected [2, ");
  ExpectRefused("rnn", inputs, {plain, one, {"is_bidirec", true}}, "4 variables, expected 8");
  inputs.push_back({"SequenceLength", Vector({3}, kI32)});
  ExpectRefused("rnn", inputs, {plain, one}, "holds 3, expected 0 to 2");
  inputs.back() = inputs[1];
  ExpectRefused("rnn", inputs, {plain, one}, "PreState has 2 variables");
}

struct Path {
  Doubles tags{};
  double score = 0;
};

// Tries every path through the first `length` rows of `x`. The moves start at row `first` of
// `transition`, and -1 stands for no row.
Path BestPath(const LoDTensor& x, int64_t length, const LoDTensor& transition, int64_t first,
              int64_t start, int64_t stop) {
  const int64_t tags = x.dims()[1];
  Path best;
  for (int64_t code = 0; length > 0 && code < Product(Dims(length, tags)); ++code) {
    Path path;
    int64_t row = start;
    for (int64_t t = 0, rest = code; t < length; ++t, rest /= tags) {
      const int64_t tag = rest % tags;
      path.tags.push_back(static_cast<double>(tag));
      path.score += At(x, {t, tag}) + (row < 0 ? 0 : At(transition, {row, tag}));
      if (t == length - 1 && stop >= 0) path.score += At(transition, {stop, tag});
      row = first + tag;
    }
    if (code == 0 || path.score > best.score) best = path;
  }
  return best;
}

TEST(Viterbi, FindsTheBestPathOfEachSequence) {
  const Dims lengths = {2, 0, 3, 1};
  const SlotValue length = {"Length", LoDTensor::From({4}, lengths)};
  for (const auto& [tags, dtype] : std::map<int64_t, DType>{{2, kF64}, {5, kF32}, {19, kF32}}) {
    const LoDTensor rows = Ragged(Dims(4, 4), {tags}, dtype);
    const LoDTensor padded = rows.Reshaped({4, 4, tags});
    const LoDTensor crf = RandomTensor(dtype, {tags + 2, tags}, 1);
    const LoDTensor square = RandomTensor(dtype, {tags, tags}, 2);
    const auto decode = [&](const LoDTensor& transition, int64_t start, int64_t stop,
                            size_t width) {
      std::pair<Doubles, Doubles> all;
      for (size_t i = 0; const LoDTensor& x : Singly(rows)) {
        Path path = BestPath(x, lengths[i++], transition, transition.dims()[0] - tags, start, stop);
        path.tags.resize(width);
        Extend(all.first, path.tags);
        all.second.push_back(path.score);
      }
      return all;
    };

    const LoDTensor paths = Tensor({16, 1}, decode(crf, 0, 1, 4).first, kI64);
    const auto ragged = [&](const LoDTensor& x) {
      return Rows(x, {0, 1, 8, 9, 10, 12}).WithLengths(lengths);
    };
    ExpectOutput({"crf_decoding",
                  {{"Emission", ragged(rows)}, {"Transition", crf}},
                  {},
                  {{"ViterbiPath", ragged(paths)}}});
    ExpectOutput({"crf_decoding",
                  {{"Emission", padded}, {"Transition", crf}, length},
                  {},
                  {{"ViterbiPath", paths.Reshaped({4, 4})}}});
    for (const bool ends : {false, true}) {
      const auto [path, scores] = decode(square, ends ? tags - 1 : -1, ends ? tags - 2 : -1, 3);
      ExpectOutput({"viterbi_decode",
                    {{"Input", padded}, {"Transition", square}, length},
                    {{"include_bos_eos_tag", ends}},
                    {{"Scores", Vector(scores, dtype)}, {"Path", Tensor({4, 3}, path, kI64)}}});
    }
  }
}

TEST(Viterbi, TakesTheFirstOfEqualTagsAndMarksLabels) {
  ExpectOutput({"crf_decoding",
                {{"Emission", Zeros({2, 2, 3})},
                 {"Transition", Zeros({5, 3})},
                 {"Label", Tensor({2, 2}, {2, 0, 0, 0}, kI64)},
                 {"Length", Vector({2, 1}, kI64)}},
                {},
                {{"ViterbiPath", Tensor({2, 2}, {0, 1, 1, 0}, kI64)}}});
}

TEST(Viterbi, RefusesWhatDoesNotFit) {
  const SlotValue moves = {"Transition", Zeros({2, 2})};
  const SlotValue x = {"Input", Zeros({1, 2, 2})};
  ExpectRefused("crf_decoding", {{"Emission", Zeros({1, 2})}, {"Transition", Zeros({4, 2})}}, {},
                "has no LoD");
  ExpectRefused("crf_decoding", {{"Emission", Ragged({1}, {2})}, moves}, {}, "expected [4, 2]");
  ExpectRefused("viterbi_decode", {x, moves, {"Length", Vector({-1}, kI64)}}, {}, "holds -1");
  ExpectRefused("viterbi_decode", {x, moves, {"Length", Vector({3}, kI64)}}, {}, "holds 3");
  ExpectRefused("viterbi_decode", {x, moves, {"Length", Vector({1, 1}, kI64)}}, {}, "2 elements");
}

}  // namespace
}  // namespace skiff::op_test
