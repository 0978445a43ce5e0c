#include "skiff/op_test.h"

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
  explicit CoverageCheck(std::vector<std::string> types) : types_(std::move(types)) {}

  void TearDown() override {
    const ::testing::UnitTest& tests = *::testing::UnitTest::GetInstance();
    if (tests.test_to_run_count() + tests.disabled_test_count() < tests.total_test_count()) return;
    for (const std::string& type : types_) {
      EXPECT_TRUE(CheckedTypes().contains(type)) << "the operator " << type << " has no case";
    }
  }

 private:
  std::vector<std::string> types_;
};

}  // namespace

AssertionResult CheckOutput(const OpCase& test, const OpRegistry& ops) {
  if (test.outputs.empty()) return AssertionFailure() << "the case expects no output";
  CheckedTypes().insert(test.type);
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
  return checker.result();
}

AssertionResult CheckRefused(const OpCase& test, ErrorKind kind, std::string_view fragment,
                             const OpRegistry& ops) {
  // With the dims hidden, the refusal has to wait for the run.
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
  std::vector<std::string> types = ops.Types();
  std::erase_if(types, [&](const std::string& type) { return ops.Get(type).control; });
  ::testing::AddGlobalTestEnvironment(new CoverageCheck(std::move(types)));
}

}  // namespace skiff::op_test
