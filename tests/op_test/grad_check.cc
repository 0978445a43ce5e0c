// CheckGrad. For the results f(x) of one order and a random cotangent c, the next order must be the
// gradient of c · f(x). That is checked in float64 against central differences, and is then what
// the case's own type must give in every way of running.

#include <algorithm>
#include <cmath>
#include <limits>

#include "skiff/op_registry.h"
#include "tests/op_test/trial.h"

namespace skiff::op_test {
namespace {

using ::testing::AssertionResult;
using ::testing::AssertionSuccess;
using Tensors = std::vector<LoDTensor>;

// The error of a central difference is of the order of step², plus the rounding error divided by
// the step.
constexpr double kStep = 1e-6;
constexpr double kAgreement = 1e-6;
constexpr double kRounding = 64 * std::numeric_limits<double>::epsilon();
// Up to this size each element is varied alone. A larger tensor is varied along random directions.
constexpr int64_t kMaxSingleElements = 32;
constexpr uint32_t kDirections = 2;
// How far, and how often, inputs that sit on a kink are moved off it.
constexpr double kNudge = 0.05;
constexpr uint32_t kNudges = 4;

bool IsFloat(const LoDTensor& tensor) { return skiff::IsFloat(tensor.dtype()); }

bool IsFinite(const LoDTensor& wide) {
  return std::ranges::all_of(wide.data<double>(), [](double x) { return std::isfinite(x); });
}

// The same numbers in float64, in each slot that takes that.
Subject Widened(Subject subject, const OpRegistry& ops) {
  const OpDef& def = ops.Get(subject.test.type);
  for (SlotValue& input : subject.test.inputs) {
    const DTypeSet types = def.inputs[def.InputIndex(input.slot)].types;
    if (IsFloat(input.tensor) && (types.empty() || types.contains(DType::kFloat64))) {
      input.tensor = input.tensor.Cast(DType::kFloat64);
    }
  }
  for (LoDTensor* variable : subject.Variables(ops)) *variable = variable->Cast(DType::kFloat64);
  return subject;
}

// The results of a subject's last order, as a function of its variables, by the reference kernels.
class Function {
 public:
  Function(const Subject& subject, const OpRegistry& ops)
      : trial_(subject, ops), executor_(CPUPlace{}, ReferenceOn(ops)) {}

  Tensors operator()() {
    executor_.Reseed(0);
    return executor_.Run(trial_.program, trial_.feeds, trial_.fetches);
  }

  const std::vector<std::string>& variables() const { return trial_.variables; }
  LoDTensor& value(size_t variable) { return trial_.feeds.at(trial_.variables[variable]); }
  const Program& program() const { return trial_.program; }

 private:
  static Options ReferenceOn(const OpRegistry& ops) {
    Options options = Options::Reference();
    options.ops = &ops;
    return options;
  }

  Trial trial_;
  Executor executor_;
};

// A sum, and the sum of the magnitudes of its terms.
struct Sum {
  double value = 0, size = 0;

  void Add(double term) {
    value += term;
    size += std::abs(term);
  }
};

struct Verdict {
  enum class Kind : uint8_t { kAgrees, kDiffers, kKink };

  Kind kind = Kind::kAgrees;
  std::string detail{};
};

// Compares gradients with differences of the order below them, all in float64.
class Differences {
 public:
  Differences(Subject wide, const OpRegistry& ops)
      : cotangents_(TakeLastOrder(wide)), function_(wide, ops), centre_(function_()) {}

  Verdict Judge(const Tensors& gradients) {
    if (!std::ranges::all_of(centre_, IsFinite) || !std::ranges::all_of(gradients, IsFinite)) {
      return {Verdict::Kind::kKink, "a gradient is not finite"};
    }
    for (size_t v = 0; v < gradients.size(); ++v) {
      const LoDTensor x = function_.value(v);
      if (gradients[v].dims() != x.dims()) {
        return {Verdict::Kind::kDiffers, "the gradient for " + function_.variables()[v] +
                                             " has the shape " + ToString(gradients[v].dims())};
      }
      const bool singly = x.numel() <= kMaxSingleElements;
      for (uint32_t i = 0; i < (singly ? x.numel() : kDirections); ++i) {
        LoDTensor direction =
            RandomTensor(DType::kFloat64, x.dims(), i, singly ? 0 : -1, singly ? 0 : 1);
        if (singly) direction.data<double>()[i] = 1;
        Verdict verdict = JudgeAlong(v, direction, gradients[v]);
        if (verdict.kind == Verdict::Kind::kAgrees) continue;
        verdict.detail = "the gradient for " + function_.variables()[v] +
                         (singly ? " at element " : " along direction ") + std::to_string(i) +
                         verdict.detail;
        return verdict;
      }
    }
    return {};
  }

 private:
  static Tensors TakeLastOrder(Subject& subject) {
    Tensors last = std::move(subject.cotangents.back());
    subject.cotangents.pop_back();
    return last;
  }

  // The measured change of c · f for one step, and the change that the gradient predicts for the
  // rounded step.
  struct Change {
    Sum measured, predicted;
    double rounding = 0;
  };

  Change Step(size_t variable, const LoDTensor& direction, const LoDTensor& gradient,
              double steps) {
    const LoDTensor x = function_.value(variable);
    LoDTensor moved = x.Clone();
    Change change;
    for (size_t i = 0; double& element : moved.data<double>()) {
      const double before = element;
      // The step is scaled up for an element so large that the step would be lost in rounding.
      element +=
          steps * kStep * direction.data<double>()[i] * std::max(1.0, std::abs(before) * 1e-4);
      change.predicted.Add((element - before) * gradient.data<double>()[i++]);
    }
    function_.value(variable) = moved;
    const Tensors results = function_();
    function_.value(variable) = x;

    for (size_t r = 0; r < results.size(); ++r) {
      const std::span<const double> after = results[r].data<double>();
      const std::span<const double> before = centre_[r].data<double>();
      const std::span<const double> weights = cotangents_[r].data<double>();
      for (size_t i = 0; i < after.size(); ++i) {
        change.measured.Add(weights[i] * (after[i] - before[i]));
        change.rounding += kRounding * std::abs(weights[i] * before[i]);
      }
    }
    return change;
  }

  Verdict JudgeAlong(size_t variable, const LoDTensor& direction, const LoDTensor& gradient) {
    const Change up = Step(variable, direction, gradient, 1);
    const Change down = Step(variable, direction, gradient, -1);
    const double measured = (up.measured.value - down.measured.value) / 2;
    const double predicted = (up.predicted.value - down.predicted.value) / 2;
    const double allowed = kAgreement * (up.predicted.size + kStep * 0.01) + up.rounding;
    if (std::abs(measured - predicted) <= allowed) return {};
    // A corner shows as two slopes, and a jump as a change that does not shrink with the step.
    const bool smooth =
        std::abs(up.measured.value + down.measured.value) <= allowed &&
        std::abs(up.measured.value - 2 * Step(variable, direction, gradient, 0.5).measured.value) <=
            2 * allowed;
    return {smooth ? Verdict::Kind::kDiffers : Verdict::Kind::kKink,
            " is " + std::to_string(predicted / kStep) + ", but differences give " +
                std::to_string(measured / kStep)};
  }

  Tensors cotangents_;
  Function function_;
  Tensors centre_;
};

void Nudge(Subject& subject, const OpRegistry& ops, uint32_t seed) {
  for (LoDTensor* variable : subject.Variables(ops)) {
    LoDTensor wide = variable->Cast(DType::kFloat64);
    const LoDTensor offsets = RandomTensor(DType::kFloat64, wide.dims(), seed += 1000);
    for (size_t i = 0; double& element : wide.data<double>()) {
      element = (std::isfinite(element) ? element : 1) + kNudge * offsets.data<double>()[i++];
    }
    *variable = wide.Cast(variable->dtype());
  }
}

// The case with only the outputs that a gradient can come from.
Subject SubjectOf(const OpCase& test, const OpDef& def) {
  Subject subject{test};
  if (def.grad == nullptr) {
    // Only the case can say how many tensors a list has, and which optional outputs exist.
    if (test.outputs.empty()) subject.test.outputs = {{def.outputs.at(0).name, {}}};
    return subject;
  }
  subject.test.outputs.clear();
  for (const SlotDef& slot : def.outputs) {
    if (std::ranges::count(def.grad->inputs, slot.name + "@GRAD", &SlotDef::name) == 0) continue;
    const auto named = std::ranges::count(test.outputs, slot.name, &SlotValue::slot);
    subject.test.outputs.insert(subject.test.outputs.end(), std::max<size_t>(named, 1),
                                {slot.name, {}});
  }
  return subject;
}

// Rounding errors are relative to the terms of a sum. The gradient's largest element serves as an
// estimate of those.
Tolerance ToleranceFor(const OpCase& test, DType dtype, const LoDTensor& wide) {
  if (test.gradient_tolerance) return *test.gradient_tolerance;
  double largest = 1;
  for (const double element : wide.data<double>()) largest = std::max(largest, std::abs(element));
  const Tolerance usual = DefaultTolerance(dtype);
  const Tolerance own = test.tolerance.value_or(kExact);
  return {std::max(2 * usual.relative, own.relative),
          std::max(2 * usual.absolute, own.absolute) * largest};
}

AssertionResult CheckGivenGradients(const OpCase& test, const OpRegistry& ops) {
  Subject subject = SubjectOf(test, ops.Get(test.type));
  subject.test.outputs.resize(1);
  const LoDTensor output = Function(subject, ops)().front();
  subject.cotangents = {{test.cotangent.value_or(
      Tabulate(output.dtype(), output.dims(), [](const Dims& /*index*/) { return 1; }))}};
  std::vector<Expectation> expected;
  expected.reserve(test.gradients.size());
  for (const SlotValue& gradient : test.gradients) {
    expected.push_back({gradient.slot + "@GRAD", gradient.tensor, test.gradient_tolerance});
  }
  Coverage::Global().gradients_checked.insert(test.type);
  Checker checker(subject, std::move(expected), ops);
  checker.RunInEveryWay();
  return checker.result();
}

// Checks the case in its own element type. `gradients` are the verified results in float64.
AssertionResult CheckOwnType(Subject subject, const Function& wide, const Tensors& gradients,
                             const OpRegistry& ops) {
  for (const OpDesc& op : wide.program().global_block().ops) {
    if (op.type.find("_grad") != std::string::npos)
      Coverage::Global().outputs_checked.insert(op.type);
  }
  Coverage::Global().gradients_checked.insert(subject.test.type);
  const std::vector<LoDTensor*> variables = subject.Variables(ops);
  std::vector<Expectation> expected;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const DType dtype = variables[i]->dtype();
    expected.push_back({"the gradient for " + wide.variables()[i], gradients[i].Cast(dtype),
                        ToleranceFor(subject.test, dtype, gradients[i])});
  }
  Checker checker(subject, std::move(expected), ops);
  if (subject.cotangents.size() == 1) {
    checker.RunInEveryWay();
  } else {
    // Higher orders are made of the same kernels.
    checker.Run("after a convolution, saved as binary", {.check_memory = true},
                {.after_convolution = true}, ProgramFormat::kBinary);
    for (const CUDAPlace place : DevicePlaces())
      checker.Run("on a device", {.threads = 1}, {}, {}, place);
  }
  return checker.result();
}

AssertionResult CheckAgainstDifferences(const OpCase& test, int order, const OpRegistry& ops) {
  Subject subject = SubjectOf(test, ops.Get(test.type));
  if (subject.Variables(ops).empty()) return AssertionSuccess();
  uint32_t seed = 100;
  for (int i = 0; i < order; ++i) {
    Tensors cotangents;
    for (const LoDTensor& result : Function(subject, ops)()) {
      if (!IsFloat(result)) return AssertionSuccess();
      cotangents.push_back(RandomTensor(result.dtype(), result.dims(), seed++));
    }
    subject.cotangents.push_back(std::move(cotangents));
  }

  Verdict verdict;
  Subject moved;
  for (uint32_t attempt = 0; attempt <= kNudges; ++attempt) {
    moved = subject;
    if (attempt > 0) Nudge(moved, ops, attempt);
    const Subject wide = Widened(moved, ops);
    Function function(wide, ops);
    const Tensors gradients = function();
    verdict = Differences(wide, ops).Judge(gradients);
    if (verdict.kind == Verdict::Kind::kAgrees)
      return CheckOwnType(moved, function, gradients, ops);
    if (verdict.kind == Verdict::Kind::kDiffers) break;
  }
  // Where the operator's result is not finite, there is no slope to check.
  moved.cotangents.clear();
  if (!std::ranges::all_of(Function(Widened(moved, ops), ops)(), IsFinite))
    return AssertionSuccess();
  return FailureOf(test) << "order " << order << " in float64: " << verdict.detail;
}

}  // namespace

AssertionResult CheckGradOfOrder(const OpCase& test, int order, const OpRegistry& ops) {
  try {
    if (!IsDifferentiable(ops.Get(test.type))) return FailureOf(test) << "it has no gradient";
    if (test.surrogate_gradient && test.gradients.empty())
      return FailureOf(test) << "a case with a surrogate gradient must give the expected gradients";
    if (order == 1 && !test.gradients.empty()) {
      if (AssertionResult given = CheckGivenGradients(test, ops); !given) return given;
      if (test.surrogate_gradient) return AssertionSuccess();
    }
    return CheckAgainstDifferences(test, order, ops);
  } catch (const std::exception& error) {
    return FailureOf(test) << "order " << order << ": threw: " << error.what();
  }
}

AssertionResult CheckGradRefused(const OpCase& test, const OpRegistry& ops) {
  const std::string failure = CheckGrad(test, ops).message();
  if (failure.find("no gradient") == std::string::npos)
    return FailureOf(test) << "expected its gradient to be refused. " << failure;
  Coverage::Global().gradients_checked.insert(test.type);
  return AssertionSuccess();
}

}  // namespace skiff::op_test
