#include "tests/operators/cases.h"
#include "tests/operators/sketch.h"

namespace skiff::op_test {
namespace {

constexpr const char* kSoftmaxLoss = "softmax_with_cross_entropy";
constexpr const char* kSigmoidLoss = "sigmoid_cross_entropy_with_logits";

Dims With(Dims dims, int axis, int64_t value) {
  dims[axis] = value;
  return dims;
}

// Sums `term(index)` along an axis, which is left with length 1.
LoDTensor SumAlong(const LoDTensor& x, int axis, const std::function<double(const Dims&)>& term,
                   DType dtype) {
  return Tabulate(dtype, With(x.dims(), axis, 1), [&](const Dims& i) {
    double sum = 0;
    for (int64_t k = 0; k < x.dims()[axis]; ++k) sum += term(With(i, axis, k));
    return sum;
  });
}

LoDTensor SoftmaxOf(const LoDTensor& x, int axis) {
  const auto exponential = [&](const Dims& i) { return std::exp(At(x, i)); };
  const LoDTensor sums = SumAlong(x, axis, exponential, kF64);
  return Tabulate(kF64, x.dims(),
                  [&](const Dims& i) { return exponential(i) / At(sums, With(i, axis, 0)); });
}

struct Labelling {
  LoDTensor labels;  // soft if they are floats
  int axis = 1;
  int ignore_index = -100;

  bool soft() const { return labels.dtype() == kF32 || labels.dtype() == kF64; }
  Attrs attrs() const { return {{"soft_label", soft()}, {"ignore_index", ignore_index}}; }

  LoDTensor Loss(const LoDTensor& p, DType dtype) const {
    const auto term = [&](const Dims& i) {
      if (soft()) return -At(labels, i) * std::log(At(p, i));
      const int64_t label = std::llround(At(labels, With(i, axis, 0)));
      return label == i[axis] && label != ignore_index ? -std::log(At(p, i)) : 0;
    };
    return SumAlong(p, axis, term, dtype);
  }
};

void ExpectSoftmaxLoss(const LoDTensor& x, const Labelling& how, bool use_softmax = true) {
  const LoDTensor p = use_softmax ? SoftmaxOf(x, how.axis) : x;
  Attrs attrs = how.attrs();
  attrs.insert(attrs.end(), {{"axis", how.axis - x.rank()}, {"use_softmax", use_softmax}});
  ExpectOutput({kSoftmaxLoss,
                {{"Logits", x}, {"Label", how.labels}},
                attrs,
                {{"Loss", how.Loss(p, x.dtype()).WithLoD(x.lod())},
                 {"Softmax", p.Cast(x.dtype()).WithLoD(x.lod())}}});
}

TEST(SoftmaxWithCrossEntropy, TakesHardLabelsAlongAnyAxis) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectSoftmaxLoss(RandomTensor(dtype, {3, 19}, 0, -3, 3).WithLengths({1, 2}),
                      {Tensor({3, 1}, {18, 0, 7}, kI64)});
  }
  ExpectSoftmaxLoss(RandomTensor(kF32, {2, 3, 2}), {Tensor({2, 1, 2}, {0, 2, 1, 1}, kI32)});
  ExpectSoftmaxLoss(RandomTensor(kF32, {3, 2}), {Tensor({1, 2}, {2, 0}, kI64), 0});
  ExpectSoftmaxLoss(Zeros({0, 4}), {Zeros({0, 1}, kI64)});
}

TEST(SoftmaxWithCrossEntropy, IgnoresALabelInOrOutOfRange) {
  const LoDTensor x = RandomTensor(kF32, {3, 4});
  ExpectSoftmaxLoss(x, {Tensor({3, 1}, {1, -100, 3}, kI64)});
  ExpectSoftmaxLoss(x, {Tensor({3, 1}, {1, 2, 3}, kI64), 1, 2});
}

TEST(SoftmaxWithCrossEntropy, TakesSoftLabelsOfAnySum) {
  for (const int axis : {1, 2}) {
    ExpectSoftmaxLoss(RandomTensor(kF32, {2, 3, 4}),
                      {RandomTensor(kF32, {2, 3, 4}, 1, 0, 1), axis});
  }
  ExpectSoftmaxLoss(RandomTensor(kF64, {1, 3}), {Tensor({1, 3}, {0.25, 0, 0.75}, kF64)});
}

TEST(SoftmaxWithCrossEntropy, TakesProbabilities) {
  const LoDTensor p = RandomTensor(kF32, {2, 3, 2}, 0, 0.2, 1);
  ExpectSoftmaxLoss(p, {Tensor({2, 1, 2}, {0, 2, -100, 1}, kI64)}, /*use_softmax=*/false);
  ExpectSoftmaxLoss(p, {RandomTensor(kF32, p.dims(), 1, 0, 1)}, /*use_softmax=*/false);
}

// As in Paddle, a logit counts as at most 64 below the largest, and still has its gradient.
TEST(SoftmaxWithCrossEntropy, IsFiniteWhereTheSoftmaxWouldUnderflow) {
  const SlotValue label{"Label", Tensor({2, 1}, {2, 0}, kI64)};
  const SlotValue softmax{"Softmax", Tensor({2, 3}, {0, 1, 0, 0.5, 0.5, 0})};
  ExpectOutput({kSoftmaxLoss,
                {{"Logits", Tensor({2, 3}, {0, 1000, 940, 900, 900, 0})}, label},
                {},
                {{"Loss", Tensor({2, 1}, {60, std::numbers::ln2})}, softmax}});
  EXPECT_TRUE(CheckOutput({kSoftmaxLoss,
                           {{"Logits", Tensor({2, 3}, {0, 1000, -1000, 900, 900, 0})}, label},
                           {},
                           {{"Loss", Tensor({2, 1}, {64, std::numbers::ln2})}, softmax}}));
  EXPECT_TRUE(CheckOutput({"softmax_with_cross_entropy_grad",
                           {softmax, label, {"Loss@GRAD", Tensor({2, 1}, {1, 1})}},
                           {},
                           {{"Logits@GRAD", Tensor({2, 3}, {0, 1, -1, -0.5, 0.5, 0})}}}));
}

// With p = (1, 2, 5) / 8, the gradient is p - (0, 1, 0), and along v it changes by p (v - p · v).
TEST(SoftmaxWithCrossEntropy, DifferentiatesTwiceFromTheLossAlone) {
  Sketch sketch;
  const Inputs inputs = {{"Logits", Vector({0, std::numbers::ln2, std::log(5)})},
                         {"Label", Vector({1}, kI64)}};
  const Variable loss = sketch.Apply(kSoftmaxLoss, inputs, {}).back();
  const Variable logits = sketch.Var("Logits");
  const Variable first = Gradients({loss}, {logits}).front();
  const Variable second =
      Gradients({first}, {logits}, {{sketch.Feed("v", Vector({8, 4, 0}))}}).front();
  const std::vector<LoDTensor> got = sketch.Run({first, second});
  EXPECT_TRUE(Near(got[0], Vector({0.125, -0.75, 0.625})));
  EXPECT_TRUE(Near(got[1], Vector({0.75, 0.5, -1.25})));
}

TEST(Losses, HaveGradientsOfAnyOrder) {
  const LoDTensor x = RandomTensor(kF64, {2, 3}, 0, 0.2, 1);
  const SlotValue label = {"Label", Tensor({2, 1}, {2, 0}, kI64)};
  for (const OpCase& test : std::vector<OpCase>{
           {kSoftmaxLoss, {{"Logits", x}, label}},
           {"cross_entropy", {{"X", x}, label}},
           {kSigmoidLoss, {{"X", x}, {"Label", RandomTensor(kF64, x.dims(), 1, 0, 1)}}},
           {"smooth_l1_loss", {{"X", x}, {"Y", RandomTensor(kF64, x.dims(), 1)}}},
           {"top_k_v2", {{"X", x}}, {{"k", 2}}}}) {
    EXPECT_TRUE(CheckGradOfOrder(test, 3));
  }
}

TEST(CrossEntropy, TakesHardAndSoftLabels) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor p = RandomTensor(dtype, {3, 4}, 0, 0.2, 1).WithLengths({2, 1});
    for (const Labelling& how : {Labelling{Tensor({3, 1}, {3, 1, 0}, kI64), 1, 1},
                                 Labelling{RandomTensor(dtype, {3, 4}, 1, 0, 1)}}) {
      ExpectOutput({"cross_entropy",
                    {{"X", p}, {"Label", how.labels}},
                    how.attrs(),
                    {{"Y", how.Loss(p, dtype).WithLoD(p.lod())}}});
    }
  }
}

TEST(CrossEntropy, TakesLabelsWithoutTheAxisAndOtherClassesAtZero) {
  ExpectOutput(
      {"cross_entropy",
       {{"X", Tensor({2, 3}, {0, 0.25, 0.75, 0.5, 0.5, 0})}, {"Label", Vector({1, 0}, kI32)}},
       {},
       {{"Y", Vector({std::log(4), std::numbers::ln2})}}});
}

// The gradient is -∞ there, so only the value is checked.
TEST(CrossEntropy, CapsTheLossOfAnImpossibleClassAsPaddleDoes) {
  EXPECT_TRUE(CheckOutput({"cross_entropy",
                           {{"X", Vector({0, 1})}, {"Label", Vector({0}, kI64)}},
                           {},
                           {{"Y", Vector({1e20})}}}));
}

TEST(CrossEntropy, RefusesLabelsThatDoNotFit) {
  for (const auto& [type, slot] : {std::pair(kSoftmaxLoss, "Logits"), {"cross_entropy", "X"}}) {
    const SlotValue x = {slot, Zeros({2, 3})};
    const Attrs soft = {{"soft_label", true}};
    ExpectRefused(type, {x, {"Label", Tensor({2, 1}, {0, 3}, kI64)}}, {}, "[0, 3) at index 1");
    ExpectRefused(type, {x, {"Label", Tensor({2, 1}, {-1, 0}, kI32)}}, {}, "[0, 3) at index 0");
    ExpectRefused(type, {x, {"Label", Zeros({3, 1}, kI64)}}, {}, "expected [2, 1]");
    ExpectRefused(type, {x, {"Label", Zeros({2, 1})}}, soft, "expected [2, 3]");
    ExpectRefused(type, {x, {"Label", Zeros({2, 3})}}, {}, "soft_label", ErrorKind::kType);
    ExpectRefused(type, {x, {"Label", Zeros({2, 3}, kF64)}}, soft, "float32", ErrorKind::kType);
    ExpectRefused(type, {{slot, Zeros({2, 0})}, {"Label", Zeros({2, 1}, kI64)}}, {},
                  "at least one class");
  }
  ExpectRefused(kSoftmaxLoss, {{"Logits", Zeros({2, 3})}, {"Label", Zeros({2, 1}, kI64)}},
                {{"axis", 2}}, "out of range");
}

TEST(SigmoidCrossEntropy, IgnoresAndNormalizes) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {2, 3}, 0, -4, 4);
    const LoDTensor labels = Tensor({2, 3}, {0, 1, 0.25, -1, 1, -1}, dtype);
    for (const bool normalize : {false, true}) {
      const LoDTensor out = Tabulate(dtype, x.dims(), [&](const Dims& i) {
        const double p = 1 / (1 + std::exp(-At(x, i)));
        const double z = At(labels, i);
        return z < 0 ? 0 : -(z * std::log(p) + (1 - z) * std::log(1 - p)) / (normalize ? 4 : 1);
      });
      ExpectOut(kSigmoidLoss, {{"X", x}, {"Label", labels}},
                {{"ignore_index", -1}, {"normalize", normalize}}, out);
    }
  }
}

TEST(SigmoidCrossEntropy, TakesExtremeLogitsAndNoLabelThatCounts) {
  ExpectOut(kSigmoidLoss, {{"X", Vector({200, -200, 200, 0})}, {"Label", Vector({0, 1, 1, 1})}}, {},
            Vector({200, 200, 0, std::numbers::ln2}));
  ExpectOut(kSigmoidLoss, {{"X", Vector({1})}, {"Label", Vector({-100})}}, {{"normalize", true}},
            Vector({0}));
}

TEST(HuberLoss, IsQuadraticAndThenLinear) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectOutput(
        {"huber_loss",
         {{"X", Tensor({2, 2}, {1, 2, 3, 4}, dtype)}, {"Y", Tensor({2, 2}, {1.5, 0, 3, 9}, dtype)}},
         {{"delta", 1.5f}},
         {{"Out", Tensor({2, 2}, {0.125, 1.875, 0, 6.375}, dtype)},
          {"Residual", Tensor({2, 2}, {0.5, -2, 0, 5}, dtype)}}});
  }
  ExpectOut("huber_loss", {{"X", Vector({1})}, {"Y", Vector({-2})}}, {{"delta", 1.0f}},
            Vector({2.5}));
}

TEST(SmoothL1Loss, SumsEachRow) {
  ExpectOut("smooth_l1_loss",
            {{"X", Tensor({2, 2}, {1, 2, 3, 4})}, {"Y", Tensor({2, 2}, {1.5, 0, 3, 9})}}, {},
            Tensor({2, 1}, {0.125 + 1.5, 4.5}));
  ExpectOut("smooth_l1_loss", {{"X", Zeros({2, 0})}, {"Y", Zeros({2, 0})}}, {}, Zeros({2, 1}));
}

TEST(SmoothL1Loss, WeighsInsideAndOutside) {
  for (const DType dtype : {kF32, kF64}) {
    const Dims dims = {3, 2, 4};
    const LoDTensor x = RandomTensor(dtype, dims, 1);
    const LoDTensor y = RandomTensor(dtype, dims, 2);
    const LoDTensor inside = RandomTensor(dtype, dims, 3);
    const LoDTensor outside = RandomTensor(dtype, dims, 4);
    const LoDTensor diff =
        Tabulate(dtype, dims, [&](const Dims& i) { return (At(x, i) - At(y, i)) * At(inside, i); });
    const auto term = [&](const Dims& i) {
      const Dims at = {i[0], i[1] / 4, i[1] % 4};
      const double d = std::abs(At(diff, at));
      return At(outside, at) * (d < 0.25 ? 2 * d * d : d - 0.125);
    };
    ExpectOutput({"smooth_l1_loss",
                  {{"X", x}, {"Y", y}, {"InsideWeight", inside}, {"OutsideWeight", outside}},
                  {{"sigma", 2.0f}},
                  {{"Out", SumAlong(x.Reshaped({3, 8}), 1, term, dtype)}, {"Diff", diff}}});
  }
}

// A column against a vector would broadcast to a square.
TEST(Losses, RefuseToBroadcast) {
  const SlotValue x = {"X", Zeros({2, 1})};
  ExpectRefused(kSigmoidLoss, {x, {"Label", Zeros({2})}}, {}, "has the shape");
  ExpectRefused("huber_loss", {x, {"Y", Zeros({1, 1})}}, {{"delta", 1.0f}}, "expected [2, 1]");
  ExpectRefused("smooth_l1_loss", {x, {"Y", x.tensor}, {"InsideWeight", Zeros({2, 2})}}, {},
                "expected [2, 1]");
  ExpectRefused("smooth_l1_loss", {{"X", Zeros({2})}, {"Y", Zeros({2})}}, {}, "rank 2 or more");
}

void ExpectLookup(const LoDTensor& table, const LoDTensor& ids, int padding = -1) {
  Dims dims = ids.dims();
  dims.push_back(table.dims()[1]);
  const LoDTensor out = Tabulate(table.dtype(), dims, [&](const Dims& i) {
    const int64_t id = std::llround(At(ids, {i.begin(), i.end() - 1}));
    return id == padding ? 0 : At(table, {id, i.back()});
  });
  ExpectOut("lookup_table_v2", {{"W", table}, {"Ids", ids}}, {{"padding_idx", padding}},
            out.WithLoD(ids.lod()), kExact);
}

TEST(LookupTable, GathersRowsThatMayRepeat) {
  ExpectLookup(RandomTensor(kF32, {5, 43}), Tensor({2, 3}, {4, 0, 4, 2, 4, 0}, kI64));
  ExpectLookup(RandomTensor(kF64, {3, 2}), Tensor({3, 1}, {1, 1, 2}, kI32).WithLengths({2, 1}));
  ExpectLookup(RandomTensor(kF32, {3, 2}), Tensor({}, {2}, kI64));
  ExpectLookup(RandomTensor(kF32, {3, 2}), Zeros({0}, kI64));
}

TEST(LookupTable, GivesZerosForPaddingInOrOutOfRange) {
  for (const int padding : {0, 7}) {
    ExpectLookup(RandomTensor(kF32, {3, 4}), Vector({1, 1.0 * padding, 2}, kI64), padding);
  }
}

TEST(LookupTable, RefusesIdsOutOfRange) {
  for (const double id : {-1, 3}) {
    ExpectRefused("lookup_table_v2", {{"W", Zeros({3, 2})}, {"Ids", Vector({0, id}, kI64)}}, {},
                  "[0, 3) at index 1");
  }
}

// An element's place in the result is the number of those that beat it.
void ExpectTopK(const LoDTensor& x, int k, int axis, bool largest) {
  const LoDTensor indices = Tabulate(kI64, With(x.dims(), axis, k), [&](const Dims& i) {
    const auto score = [&](int64_t j) { return At(x, With(i, axis, j)) * (largest ? 1 : -1); };
    for (int64_t j = 0;; ++j) {
      int64_t place = 0;
      for (int64_t other = 0; other < x.dims()[axis]; ++other) place += score(other) > score(j);
      if (place == i[axis]) return static_cast<double>(j);
    }
  });
  const LoDTensor out = Tabulate(x.dtype(), indices.dims(), [&](const Dims& i) {
    return At(x, With(i, axis, std::llround(At(indices, i))));
  });
  ExpectOutput({"top_k_v2",
                {{"X", x}},
                {{"k", k}, {"axis", axis - x.rank()}, {"largest", largest}},
                {{"Out", out}, {"Indices", indices}}});
}

TEST(TopK, ChoosesAlongAnyAxis) {
  for (const bool largest : {true, false}) {
    ExpectTopK(RandomTensor(kF32, {3, 10}), 1, 1, largest);
    ExpectTopK(RandomTensor(kF32, {2, 5, 3}), 3, 1, largest);
    ExpectTopK(RandomTensor(kF64, {4, 2}), 4, 0, largest);
  }
  ExpectTopK(Zeros({0, 3}), 2, 1, true);
  ExpectOutput({"top_k_v2",
                {{"X", Tensor({}, {3})}},
                {},
                {{"Out", Tensor({}, {3})}, {"Indices", Tensor({}, {0}, kI64)}}});
}

TEST(TopK, PrefersItsTensorAndTheFirstOfEquals) {
  ExpectOutput({"top_k_v2",
                {{"X", Vector({1, 3, 5, 3, 3}, kI32)}, {"K", Vector({3}, kI32)}},
                {},
                {{"Out", Vector({5, 3, 3}, kI32)}, {"Indices", Vector({2, 1, 3}, kI64)}}});
}

TEST(TopK, PutsNaNAboveEveryNumber) {
  EXPECT_TRUE(CheckOutput(
      {"top_k_v2",
       {{"X", Vector({1, kNaN, kInfinity, kNaN})}},
       {{"k", 3}},
       {{"Out", Vector({kNaN, kNaN, kInfinity})}, {"Indices", Vector({1, 3, 2}, kI64)}}}));
}

TEST(TopK, RefusesABadKAndItsGradientBadIndices) {
  const SlotValue x = {"X", Zeros({2, 3})};
  ExpectRefused("top_k_v2", {x}, {{"k", 0}}, "k is 0");
  ExpectRefused("top_k_v2", {x}, {{"k", 4}}, "k is 4");
  ExpectRefused("top_k_v2", {x, {"K", Vector({1, 1}, kI32)}}, {}, "2 elements");
  EXPECT_TRUE(
      CheckRefused({"top_k_v2_grad",
                    {x, {"Indices", Tensor({2, 1}, {0, 3}, kI64)}, {"Out@GRAD", Zeros({2, 1})}},
                    {},
                    {{"X@GRAD", {}}}},
                   ErrorKind::kValue, "[0, 3) at index 1"));
}

TEST(Accuracy, CountsRowsWithARightGuess) {
  const LoDTensor indices = Tensor({4, 2}, {1, 0, 2, 3, 5, 5, 0, 1}, kI64);
  for (const LoDTensor& label : {Tensor({4, 1}, {0, 1, 5, 0}, kI64), Vector({0, 1, 5, 0}, kI32)}) {
    ExpectOutput({"accuracy",
                  {{"Out", Zeros({4, 2})}, {"Indices", indices}, {"Label", label}},
                  {},
                  {{"Accuracy", Tensor({}, {0.75})},
                   {"Correct", Tensor({}, {3}, kI32)},
                   {"Total", Tensor({}, {4}, kI32)}},
                  kExact,
                  kPaddle25});
  }
  const LoDTensor none = Zeros({0, 1}, kI64);
  ExpectOutput({"accuracy",
                {{"Out", Zeros({0, 1})}, {"Indices", none}, {"Label", none}},
                {},
                {{"Accuracy", Vector({0})}}});
}

TEST(Accuracy, RefusesLabelsThatDoNotFit) {
  const SlotValue out = {"Out", Zeros({2, 1})};
  const SlotValue indices = {"Indices", Zeros({2, 1}, kI64)};
  ExpectRefused("accuracy", {out, indices, {"Label", Zeros({3, 1}, kI64)}}, {}, "expected [2, 1]");
  ExpectRefused("accuracy", {out, indices, {"Label", Vector({0, -1}, kI64)}}, {}, "negative");
}

}  // namespace
}  // namespace skiff::op_test
