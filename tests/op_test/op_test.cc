#include "skiff/op_test.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "skiff/op_registry.h"
#include "tests/op_test/trial.h"

namespace skiff::op_test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

class CoverageCheck : public ::testing::Environment {
 public:
  explicit CoverageCheck(OpRegistry ops) : ops_(std::move(ops)) {}

  void TearDown() override {
    const ::testing::UnitTest& tests = *::testing::UnitTest::GetInstance();
    if (tests.test_to_run_count() + tests.disabled_test_count() < tests.total_test_count()) return;
    for (const std::string& gap : Coverage::Global().Gaps(ops_)) ADD_FAILURE() << gap;
  }

 private:
  OpRegistry ops_;
};

AssertionResult RunsByItsMethod(const OpCase& test, const OpRegistry& ops) {
  const Trial trial({test}, ops, {.feeds = 1});
  Options options{.passes = Passes::None(), .ops = &ops};
  options.passes.pack_weights = true;
  std::vector<OpTiming> profile;
  Model(trial.program, trial.weights, {.fetches = trial.fetches, .execution = options})
      .Run(trial.feeds, {.profile = &profile});
  const auto timing = std::ranges::find(profile, test.type, &OpTiming::type);
  const std::string method = timing != profile.end() ? timing->method : "";
  if (method == test.method) return AssertionSuccess();
  return FailureOf(test) << "expected the method " << test.method << ", but "
                         << (method.empty() ? "no tuned kernel" : method) << " ran";
}

// Whether it is only a recipe, through which no gradient passes.
bool IsConstantRecipe(const OpDef& def) {
  if (def.grad != nullptr || def.backward) return false;
  const bool takes_floats =
      def.types.contains(DType::kFloat32) || def.types.contains(DType::kFloat64);
  return !takes_floats || (def.is_constant && def.is_constant(def.default_attrs));
}

}  // namespace

Coverage& Coverage::Global() {
  static Coverage coverage;
  return coverage;
}

std::vector<std::string> Coverage::Gaps(const OpRegistry& ops) const {
  std::vector<std::string> gaps;
  for (const std::string& type : ops.Types()) {
    const OpDef& def = ops.Get(type);
    if (def.control) continue;
    if (!outputs_checked.contains(type)) gaps.push_back("the operator " + type + " has no case");
    // The gradient of a gradient operator is its forward operator's second order.
    if (def.forward == nullptr && IsDifferentiable(def) && !IsConstantRecipe(def) &&
        !gradients_checked.contains(type))
      gaps.push_back("no case checks the gradient of the operator " + type);
  }
  return gaps;
}

bool IsDifferentiable(const OpDef& def) {
  return def.grad != nullptr || (def.forward == nullptr && (def.backward || def.recipe));
}

AssertionResult CheckOutput(const OpCase& test, const OpRegistry& ops) {
  if (test.outputs.empty()) return AssertionFailure() << "the case expects no output";
  Coverage::Global().outputs_checked.insert(test.type);
  const Subject subject{test};
  std::vector<Expectation> expected;
  expected.reserve(test.outputs.size());
  for (const SlotValue& output : test.outputs) {
    expected.push_back({output.slot, output.tensor, test.tolerance});
  }
  Checker checker(subject, std::move(expected), ops);
  checker.RunInEveryWay();

  checker.Infer("with every dim hidden",
                {.hidden = [](size_t /*input*/, size_t /*axis*/) { return true; }});
  checker.Infer("with no dim hidden", {});
  for (size_t input = 0; input < test.inputs.size(); ++input) {
    for (size_t axis = 0; axis < test.inputs[input].tensor.dims().size(); ++axis) {
      checker.Infer(
          "with dim " + std::to_string(axis) + " of " + test.inputs[input].slot + " hidden",
          {.hidden = [=](size_t i, size_t a) { return i == input && a == axis; }});
    }
  }
  return checker.result() && !test.method.empty() ? RunsByItsMethod(test, ops) : checker.result();
}

AssertionResult CheckRefused(const OpCase& test, ErrorKind kind, std::string_view fragment,
                             const OpRegistry& ops) {
  // With the dims hidden from the builder, the error can only come at run time.
  const Arrangement hidden{.hidden = [](size_t /*input*/, size_t /*axis*/) { return true; }};
  std::vector<std::tuple<Place, Options, Arrangement>> ways = {
      {CPUPlace{}, Options::Reference(), {}}, {CPUPlace{}, {}, hidden}};
  for (const CUDAPlace place : DevicePlaces()) ways.emplace_back(place, Options{}, hidden);
  for (auto& [place, options, how] : ways) {
    try {
      Trial trial({test}, ops, how);
      options.ops = &ops;
      Executor(place, trial.weights, options).Run(trial.program, trial.feeds, trial.fetches);
      return AssertionFailure() << test.type << " accepted the case";
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (error.kind() != kind || !message.starts_with(test.type) ||
          message.find(fragment) == std::string_view::npos) {
        return AssertionFailure() << "expected kind " << static_cast<int>(kind) << " and \""
                                  << fragment << "\", but got kind "
                                  << static_cast<int>(error.kind()) << ": " << message;
      }
    }
  }
  return AssertionSuccess();
}

void RequireCasesForAll(const OpRegistry& ops) {
  ::testing::AddGlobalTestEnvironment(new CoverageCheck(ops));
}

}  // namespace skiff::op_test
