#include "skiff/op_test.h"

#include <algorithm>
#include <set>
#include <utility>

#include "skiff/op_registry.h"
#include "skiff/skiff.h"

namespace skiff::op_test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

std::set<std::string>& CheckedTypes() {
  static std::set<std::string> types;
  return types;
}

// How a case is put into a program.
struct Arrangement {
  size_t feeds = SIZE_MAX;  // The inputs after the first so many are weights.
  bool after_convolution = false;
  // Extents to declare as unknown, given the input's position and the axis.
  std::function<bool(size_t, size_t)> hidden{};
};

struct Trial {
  Program program;
  Scope weights;
  Feeds feeds;
  std::vector<std::string> fetches;
  std::vector<std::optional<TensorMeta>> inferred;  // for each of the fetches
};

void AddToSlot(std::vector<SlotDesc>& slots, const std::string& slot, const std::string& var) {
  const auto found = std::ranges::find(slots, slot, &SlotDesc::name);
  (found == slots.end() ? slots.emplace_back(SlotDesc{slot, {}}) : *found).vars.push_back(var);
}

bool IsImage(const LoDTensor& tensor) {
  return tensor.dtype() == DType::kFloat32 && tensor.rank() == 4 && tensor.numel() > 0;
}

// A depthwise convolution with ones, which changes no element.
Variable PassThroughConvolution(const Variable& x, int64_t channels, Scope& weights) {
  const Dims dims = {channels, 1, 1, 1};
  const Variable ones = x.builder().Parameter(x.name() + ".ones", dims);
  weights.Set(ones, Tabulate(DType::kFloat32, dims, [](const Dims& /*index*/) { return 1; }));
  return layers::Conv2d(x, ones, {.groups = static_cast<int>(channels)});
}

Variable AddInput(Builder& net, Trial& trial, const SlotValue& input, size_t position,
                  const Arrangement& how) {
  const LoDTensor& tensor = input.tensor;
  const std::string name = input.slot + "." + std::to_string(position);
  // A parameter cannot declare a LoD.
  if (position >= how.feeds && tensor.lod().empty()) {
    trial.weights.Set(name, tensor);
    return net.Parameter(name, tensor.dims(), {.dtype = tensor.dtype()});
  }
  Dims dims = tensor.dims();
  for (size_t axis = 0; how.hidden && axis < dims.size(); ++axis) {
    if (how.hidden(position, axis)) dims[axis] = -1;
  }
  trial.feeds.emplace(name, tensor);
  Variable x = net.Data(name, dims, {.dtype = tensor.dtype(), .lod_level = tensor.lod().levels()});
  if (how.after_convolution && IsImage(tensor))
    return PassThroughConvolution(x, dims[1], trial.weights);
  return x;
}

Trial Arrange(const OpCase& test, const OpRegistry& ops, const Arrangement& how) {
  Trial trial;
  trial.program.Edit([&](ProgramDesc& desc) { desc.version = test.paddle_version; });
  Program startup;
  Builder net(trial.program, startup, ops);
  OpDesc op{.type = test.type, .attrs = test.attrs};
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    AddToSlot(op.inputs, test.inputs[i].slot, AddInput(net, trial, test.inputs[i], i, how));
  }
  for (const SlotValue& output : test.outputs) {
    trial.fetches.push_back(output.slot + ".out." + std::to_string(trial.fetches.size()));
    AddToSlot(op.outputs, output.slot, trial.fetches.back());
  }
  const std::vector<Variable> outputs = net.Append(std::move(op));
  if (trial.fetches.empty()) trial.fetches.push_back(outputs.front());
  for (const std::string& name : trial.fetches) trial.inferred.push_back(net.Var(name).meta());
  return trial;
}

// Keeps the first failure among several ways of checking one case.
class Checker {
 public:
  Checker(const OpCase& test, const OpRegistry& ops) : test_(test), ops_(ops) {}

  // Runs the case twice, the second time from the cached plan.
  void Run(const std::string& way, Options options, const Arrangement& how = {},
           std::optional<ProgramFormat> saved_as = {}) {
    Attempt(way, [&] {
      Trial trial = Arrange(test_, ops_, how);
      if (saved_as) trial.program = ParseProgram(SerializeProgram(trial.program, *saved_as));
      options.ops = &ops_;
      Executor executor(CPUPlace{}, trial.weights, options);
      for (const char* run : {"", " (second run)"}) {
        const std::vector<LoDTensor> got = executor.Run(trial.program, trial.feeds, trial.fetches);
        for (size_t i = 0; i < got.size(); ++i) {
          const AssertionResult near = Near(got[i], test_.outputs[i].tensor, test_.tolerance);
          if (!near) Report(way + run, test_.outputs[i].slot + ": " + near.message());
        }
      }
    });
  }

  void Infer(const std::string& way, const Arrangement& how) {
    Attempt(way, [&] {
      const Trial trial = Arrange(test_, ops_, how);
      for (size_t i = 0; i < test_.outputs.size(); ++i) {
        const std::optional<TensorMeta>& inferred = trial.inferred[i];
        const TensorMeta expected = test_.outputs[i].tensor.meta();
        if (inferred &&
            (inferred->dtype != expected.dtype || !MayBeEqual(inferred->shape, expected.shape))) {
          Report(way, test_.outputs[i].slot + " is inferred as " + ToString(*inferred) +
                          ", expected " + ToString(expected));
        }
      }
    });
  }

  AssertionResult result() const { return result_; }

 private:
  void Attempt(const std::string& way, const std::function<void()>& check) {
    try {
      if (result_) check();
    } catch (const std::exception& error) {
      Report(way, std::string("threw: ") + error.what());
    }
  }

  void Report(const std::string& way, const std::string& problem) {
    if (!result_) return;
    result_ = AssertionFailure() << test_.type << " of";
    for (const SlotValue& input : test_.inputs)
      result_ << " " << input.slot << "=" << ToString(input.tensor.meta());
    result_ << ", " << way << ": " << problem;
  }

  const OpCase& test_;
  const OpRegistry& ops_;
  AssertionResult result_ = AssertionSuccess();
};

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
  Checker checker(test, ops);

  Options reference = Options::Reference();
  reference.check_memory = true;
  checker.Run("reference", reference);
  ForEachInstructionSet([&](const std::string& name) {
    checker.Run("tuned for " + name,
                {.threads = 1, .passes = Passes::None(), .check_memory = true});
    checker.Run("after a convolution, with weights, tuned for " + name, {.check_memory = true},
                {.feeds = 1, .after_convolution = true});
  });
  checker.Run("after a convolution, saved as binary", {}, {.after_convolution = true},
              ProgramFormat::kBinary);
  checker.Run("with every input a weight, saved as text", {}, {.feeds = 0}, ProgramFormat::kText);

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
  for (auto [options, how] :
       {std::pair(Options::Reference(), Arrangement{}), std::pair(Options{}, hidden)}) {
    try {
      Trial trial = Arrange(test, ops, how);
      options.ops = &ops;
      Executor(CPUPlace{}, trial.weights, options).Run(trial.program, trial.feeds, trial.fetches);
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
  ::testing::AddGlobalTestEnvironment(new CoverageCheck(ops.Types()));
}

}  // namespace skiff::op_test
