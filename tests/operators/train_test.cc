#include <array>
#include <numbers>

#include "skiff/executor.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// Less than a vector, several with a rest, and more than one thread's block.
const std::array<Dims, 4> kShapes = {{{3}, {5, 7}, {1030}, {0, 2}}};

constexpr double kRate = 0.125;

Inputs UpdateInputs(DType dtype, const Dims& dims) {
  return {{"Param", RandomTensor(dtype, dims, 1)},
          {"Grad", RandomTensor(dtype, dims, 2)},
          {"LearningRate", Vector({kRate}, dtype)}};
}

TEST(Sgd, StepsAgainstTheGradient) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Dims& dims : kShapes) {
      const Inputs in = UpdateInputs(dtype, dims);
      const auto next = [&](const Dims& i) {
        return At(in[0].tensor, i) - kRate * At(in[1].tensor, i);
      };
      ExpectOutput({"sgd", in, {}, {{"ParamOut", Tabulate(dtype, dims, next)}}});
    }
  }
  const SlotValue param{"Param", Zeros({2, 3})};
  ExpectRefused("sgd", {param, {"Grad", Zeros({3, 2})}, {"LearningRate", Vector({1})}}, {},
                "[3, 2]");
  ExpectRefused("sgd", {param, {"Grad", Zeros({2, 3})}, {"LearningRate", Vector({1, 2})}}, {},
                "LearningRate");
}

void ExpectMomentum(DType dtype, const Dims& dims, bool nesterov, bool decays) {
  Inputs in = UpdateInputs(dtype, dims);
  in.push_back({"Velocity", RandomTensor(dtype, dims, 3)});
  const auto gradient = [&](const Dims& i) {
    return 0.5 * At(in[1].tensor, i) + (decays ? 0.25 * At(in[0].tensor, i) : 0);
  };
  const auto velocity = [&](const Dims& i) { return 0.75 * At(in[3].tensor, i) + gradient(i); };
  const auto next = [&](const Dims& i) {
    return At(in[0].tensor, i) -
           kRate * (nesterov ? gradient(i) + 0.75 * velocity(i) : velocity(i));
  };
  ExpectOutput({"momentum",
                in,
                {{"mu", 0.75f},
                 {"use_nesterov", nesterov},
                 {"rescale_grad", 0.5f},
                 {"regularization_method", decays ? "l2_decay" : ""},
                 {"regularization_coeff", 0.25f}},
                {{"ParamOut", Tabulate(dtype, dims, next)},
                 {"VelocityOut", Tabulate(dtype, dims, velocity)}}});
}

TEST(Momentum, FollowsItsVelocity) {
  for (const Dims& dims : kShapes) ExpectMomentum(kF32, dims, /*nesterov=*/false, /*decays=*/true);
  ExpectMomentum(kF32, {19}, /*nesterov=*/true, /*decays=*/false);
  ExpectMomentum(kF64, {19}, /*nesterov=*/true, /*decays=*/true);
}

// The third step, as Kingma and Ba write it, with betas of 3/4 and 7/8 and an epsilon of 1/64.
OpCase AdamCase(const std::string& type, DType dtype, const Dims& dims, double rate = kRate,
                double decay = 0) {
  const double power1 = std::pow(0.75, 3);
  const double power2 = std::pow(0.875, 3);
  Inputs in = UpdateInputs(dtype, dims);
  in.insert(in.end(), {{"Moment1", RandomTensor(dtype, dims, 3)},
                       {"Moment2", RandomTensor(dtype, dims, 4, 0, 1)},
                       {"Beta1Pow", Vector({power1}, dtype)},
                       {"Beta2Pow", Vector({power2}, dtype)}});
  const auto m = [&](const Dims& i) {
    return 0.75 * At(in[3].tensor, i) + At(in[1].tensor, i) / 4;
  };
  const auto v = [&](const Dims& i) {
    return 0.875 * At(in[4].tensor, i) + std::pow(At(in[1].tensor, i), 2) / 8;
  };
  const auto next = [&](const Dims& i) {
    const double direction = m(i) / (1 - power1) / (std::sqrt(v(i) / (1 - power2)) + 1.0 / 64);
    return At(in[0].tensor, i) - rate * (direction + decay * At(in[0].tensor, i));
  };
  return {type,
          in,
          {{"beta1", 0.75f}, {"beta2", 0.875f}, {"epsilon", 1.0f / 64}},
          {{"ParamOut", Tabulate(dtype, dims, next)},
           {"Moment1Out", Tabulate(dtype, dims, m)},
           {"Moment2Out", Tabulate(dtype, dims, v)},
           {"Beta1PowOut", Vector({power1 * 0.75}, dtype)},
           {"Beta2PowOut", Vector({power2 * 0.875}, dtype)}}};
}

TEST(Adam, CorrectsItsMoments) {
  for (const Dims& dims : kShapes) ExpectOutput(AdamCase("adam", kF32, dims));
  ExpectOutput(AdamCase("adam", kF64, {19}));

  OpCase by_tensors = AdamCase("adam", kF32, {19});
  by_tensors.attrs.clear();
  by_tensors.inputs.insert(by_tensors.inputs.end(), {{"Beta1Tensor", Vector({0.75})},
                                                     {"Beta2Tensor", Vector({0.875})},
                                                     {"EpsilonTensor", Vector({1.0 / 64})}});
  ExpectOutput(by_tensors);

  OpCase wrong = AdamCase("adam", kF32, {19});
  wrong.inputs[4].tensor = Zeros({18});
  EXPECT_TRUE(CheckRefused(wrong, ErrorKind::kValue, "Moment2"));
}

TEST(AdamW, DecaysApartFromTheMoments) {
  for (const DType dtype : {kF32, kF64}) {
    OpCase test = AdamCase("adamw", dtype, {19}, kRate / 2, 0.25);
    test.attrs.insert(test.attrs.end(),
                      {{"with_decay", true}, {"coeff", 0.25f}, {"lr_ratio", 0.5f}});
    ExpectOutput(test);
  }
  ExpectOutput(AdamCase("adamw", kF32, {19}));  // `coeff` has a default, but `with_decay` is off.
}

TEST(Adam, KeepsItsMomentsOutOfTheDenormals) {
  constexpr double kLeast = std::numeric_limits<float>::min();
  OpCase test = AdamCase("adam", kF32, {1});
  test.inputs[1].tensor = Vector({0});
  test.inputs[3].tensor = test.inputs[4].tensor = Vector({kLeast});
  Program main, startup;
  Builder net(main, startup);
  OpDesc op{"adam"};
  Feeds feeds;
  for (const auto& [slot, tensor] : test.inputs) {
    op.inputs.push_back({slot, {net.Data(slot, {1})}});
    feeds[slot] = tensor;
  }
  const std::vector<Variable> out = net.Append(op);
  for (const LoDTensor& moment : Executor(CPUPlace{}).Run(main, feeds, {out[1], out[2]})) {
    EXPECT_EQ(Elements(moment), Doubles{0});
  }
}

TEST(Increment, Counts) {
  ExpectOut("increment", {{"X", Vector({1.5})}}, {{"step", 0.25f}}, Vector({1.75}));
  constexpr int64_t kBeyondDouble = int64_t{1} << 60;
  ExpectOut("increment", {{"X", LoDTensor::From<int64_t>({1}, {kBeyondDouble})}}, {},
            LoDTensor::From<int64_t>({1}, {kBeyondDouble + 1}));
  ExpectOut("increment", {{"X", Vector({3}, kI32)}}, {{"step", -5.0f}}, Vector({-2}, kI32));
  ExpectRefused("increment", {{"X", Vector({1, 2})}}, {}, "X");
}

TEST(Norms, SumSquares) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Dims& dims : {Dims{2, 3}, Dims{4100}, Dims{0}}) {
      const LoDTensor x = RandomTensor(dtype, dims);
      const Doubles values = Elements(x);
      const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
      ExpectOut("squared_l2_norm", {{"X", x}}, {}, Vector({squares}, dtype));
    }
    const Inputs in = {{"X", Vector({3, -4}, dtype)}};
    ExpectOut("clip_by_norm", in, {{"max_norm", 2.5f}}, Vector({1.5, -2}, dtype));
    ExpectOut("clip_by_norm", in, {{"max_norm", 6.0f}}, in[0].tensor, kExact);
  }
  ExpectOut("clip_by_norm", {{"X", Zeros({2})}}, {{"max_norm", 1.0f}}, Zeros({2}));
  // The squares are beyond float32.
  ExpectOut("clip_by_norm", {{"X", Vector({3e30, 4e30})}}, {{"max_norm", 1.0f}},
            Vector({0.6, 0.8}));
  ExpectRefused("clip_by_norm", {{"X", Zeros({2})}}, {{"max_norm", 0.0f}}, "max_norm");
}

TEST(Random, TakesItsShapeAndType) {
  ExpectOut(
      "uniform_random", {},
      {{"shape", Dims{2, 3}}, {"min", 2.0f}, {"max", 2.0f}, {"diag_num", 2}, {"diag_step", 3}},
      Tensor({2, 3}, {1, 2, 2, 2, 1, 2}));
  ExpectOut("gaussian_random", {{"ShapeTensor", Vector({2}, kI32)}},
            {{"mean", 3.0f}, {"std", 0.0f}, {"dtype", static_cast<int>(kF64)}},
            Vector({3, 3}, kF64));
  ExpectOut("truncated_gaussian_random", {}, {{"shape", Dims{1}}, {"mean", 3.0f}, {"std", 0.0f}},
            Vector({3}));
  ExpectRefused("uniform_random", {}, {{"min", 2.0f}}, "above max");
  ExpectRefused("gaussian_random", {}, {{"dtype", static_cast<int>(kI32)}}, "dtype",
                ErrorKind::kType);
}

// Two runs of one executor.
std::array<Doubles, 2> Draw(const std::string& type, Attrs attrs, const Options& options = {}) {
  Program main, startup;
  attrs.push_back({"shape", Dims{10'000}});
  const std::string out = Builder(main, startup).Append({.type = type, .attrs = attrs})[0];
  Executor executor(CPUPlace{}, options);
  return {Elements(executor.Run(main, {}, {out})[0]), Elements(executor.Run(main, {}, {out})[0])};
}

// Kolmogorov and Smirnov's test, which a true sample fails one time in a thousand.
void ExpectDistribution(Doubles sample, const std::function<double(double)>& cumulative) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double distance = 0;
  for (double below = 0; const double x : sample) {
    distance = std::max(distance, std::abs(cumulative(x) - ++below / count));
  }
  EXPECT_LT(distance, 1.95 / std::sqrt(count));
}

TEST(Random, FollowsItsDistribution) {
  ExpectDistribution(Draw("uniform_random", {{"min", -1.0f}, {"max", 3.0f}})[0],
                     [](double x) { return (x + 1) / 4; });
  ExpectDistribution(Draw("gaussian_random", {{"mean", 1.0f}, {"std", 2.0f}})[0],
                     [](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; });
  ExpectDistribution(Draw("truncated_gaussian_random", {})[0], [](double x) {
    return (1 + std::erf(x / std::numbers::sqrt2) / std::erf(std::numbers::sqrt2)) / 2;
  });
}

TEST(Random, DependsOnTheSeedAlone) {
  for (const char* type : {"uniform_random", "gaussian_random"}) {
    const auto first = Draw(type, {});
    EXPECT_NE(first[0], first[1]);
    EXPECT_EQ(first, Draw(type, {}, {.threads = 1}));
    EXPECT_NE(first, Draw(type, {}, {.seed = 1}));
    const auto fixed = Draw(type, {{"seed", 7}});
    EXPECT_EQ(fixed[0], fixed[1]);
    EXPECT_EQ(fixed, Draw(type, {{"seed", 7}}, {.seed = 1}));
  }
}

// tests/mpi has them on several ranks.
TEST(Collectives, PassTheirInputOnInASingleProcess) {
  const LoDTensor x = RandomTensor(kF32, {3, 5}).WithLengths({1, 2});
  for (const char* type : {"c_allreduce_sum", "c_broadcast"}) {
    ExpectOutput({type, {{"X", x}}, {{"ring_id", 0}}, {{"Out", x}}});
    ExpectRefused(type, {{"X", x}}, {{"ring_id", 1}}, "ring_id");
  }
  ExpectRefused("c_broadcast", {{"X", x}}, {{"root", 1}}, "the ranks are 0 to 0");
}

}  // namespace
}  // namespace skiff::op_test
