#include "tests/op_test/trial.h"

#include <algorithm>

#include "framework/schema.h"
#include "skiff/backward.h"
#include "skiff/export.h"
#include "skiff/op_registry.h"
#include "tests/op_test/damage.h"

namespace skiff::op_test {
namespace {

void AddToSlot(std::vector<SlotDesc>& slots, const std::string& slot, const std::string& var) {
  const auto found = std::ranges::find(slots, slot, &SlotDesc::name);
  (found == slots.end() ? slots.emplace_back(SlotDesc{slot, {}}) : *found).vars.push_back(var);
}

bool IsImage(const LoDTensor& tensor) {
  return tensor.dtype() == DType::kFloat32 && tensor.rank() == 4 && tensor.numel() > 0;
}

bool GetsGradient(const OpDef& def, const SlotValue& input) {
  if (!IsFloat(input.tensor.dtype())) return false;
  if (def.grad != nullptr) return HasGradient(def, input.slot);
  return IsDifferentiable(def) && def.inputs[def.InputIndex(input.slot)].use == Use::kData;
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
  if (how.after_convolution && IsImage(tensor)) {
    return PassThroughConvolution(x, dims[1], trial.weights);
  }
  // Adding -0 keeps the sign of a zero.
  return how.as_temporaries && DTypeSet(kFloats).contains(tensor.dtype())
             ? layers::Scale(x, 1, -0.0f)
             : x;
}

}  // namespace

std::vector<LoDTensor*> Subject::Variables(const OpRegistry& ops) {
  std::vector<LoDTensor*> variables;
  for (SlotValue& input : test.inputs) {
    if (GetsGradient(ops.Get(test.type), input)) variables.push_back(&input.tensor);
  }
  for (std::vector<LoDTensor>& order : cotangents) {
    for (LoDTensor& cotangent : order) variables.push_back(&cotangent);
  }
  return variables;
}

Trial::Trial(const Subject& subject, const OpRegistry& ops, const Arrangement& how) {
  const OpCase& test = subject.test;
  program.Edit([&](ProgramDesc& desc) { desc.version = test.paddle_version; });
  Program startup;
  Builder net(program, startup, ops);
  OpDesc op{.type = test.type, .attrs = test.attrs};
  std::vector<Variable> varied;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const Variable input = AddInput(net, *this, test.inputs[i], i, how);
    AddToSlot(op.inputs, test.inputs[i].slot, input);
    if (GetsGradient(ops.Get(test.type), test.inputs[i])) varied.push_back(input);
  }
  for (const SlotValue& output : test.outputs) {
    fetches.push_back(output.slot + ".out." + std::to_string(fetches.size()));
    AddToSlot(op.outputs, output.slot, fetches.back());
  }
  if (fetches.empty()) {
    fetches.emplace_back("out");
    AddToSlot(op.outputs, ops.Get(test.type).outputs.at(0).name, fetches.back());
  }
  net.Append(std::move(op));

  for (const std::vector<LoDTensor>& order : subject.cotangents) {
    std::vector<Variable> targets;
    GradientOptions options{.allow_unused = true};
    for (size_t i = 0; i < order.size(); ++i) {
      targets.push_back(net.Var(fetches[i]));
      options.cotangents.push_back(
          AddInput(net, *this, {net.NewName("cotangent"), order[i]}, 0, how));
    }
    const std::vector<Variable> gradients = Gradients(targets, varied, options);
    fetches.assign(gradients.begin(), gradients.end());
    varied.insert(varied.end(), options.cotangents.begin(), options.cotangents.end());
  }
  variables.assign(varied.begin(), varied.end());
  for (const std::string& name : fetches) inferred.push_back(net.Var(name).meta());
}

void Checker::RunInEveryWay() {
  Options reference = Options::Reference();
  reference.check_memory = true;
  Run("reference", reference);
  ForEachInstructionSet([&](const std::string& name) {
    Run("tuned for " + name, {.threads = 1, .passes = Passes::None(), .check_memory = true});
    Run("after a convolution, with weights, tuned for " + name, {.check_memory = true},
        {.feeds = 1, .after_convolution = true});
  });
  auto reusing = Passes::None();
  reusing.reuse_memory = true;
  Run("in the memory of its inputs", {.threads = 1, .passes = reusing}, {.as_temporaries = true});
  Run("after a convolution, saved as binary", {}, {.after_convolution = true},
      ProgramFormat::kBinary);
  Run("with every input a weight, saved as text", {}, {.feeds = 0}, ProgramFormat::kText);
  RunOnDevices();
  Attempt("damaged", [&] {
    constexpr int kRounds = 4;
    const Trial trial(subject_, ops_);
    const auto survives =
        SurvivesDamage({trial.program, trial.feeds, trial.fetches}, kRounds, ops_);
    if (!survives) Report("damaged", survives.message());
  });
}

void Checker::RunOnDevices() {
  for (const CUDAPlace place : DevicePlaces()) {
    const std::string on = place == TestPlace() ? " on the test device" : " on the GPU";
    Run("reference" + on,
        {.threads = 1, .passes = Passes::None(), .tuned_kernels = false, .check_memory = true}, {},
        {}, place);
    Run("tuned" + on, {.threads = 1, .check_memory = true}, {}, {}, place);
    Run("after a convolution, with weights," + on, {.threads = 1},
        {.feeds = 1, .after_convolution = true}, {}, place);
  }
}

std::vector<CUDAPlace> DevicePlaces() {
  if (WhyNoGpu()) return {TestPlace()};
  return {TestPlace(), CUDAPlace{0}};
}

void Checker::Run(const std::string& way, Options options, const Arrangement& how,
                  std::optional<ProgramFormat> saved_as, Place place) {
  Attempt(way, [&] {
    Trial trial(subject_, ops_, how);
    if (saved_as == ProgramFormat::kBinary) AddDefaultAttrs(trial.program);  // as an export does
    if (saved_as) trial.program = ParseProgram(SerializeProgram(trial.program, *saved_as));
    options.ops = &ops_;
    Executor executor(place, trial.weights, options);
    for (const char* run : {"", " (second run)"}) {
      executor.Reseed(options.seed);
      const std::vector<LoDTensor> got = executor.Run(trial.program, trial.feeds, trial.fetches);
      for (size_t i = 0; i < expected_.size(); ++i) {
        const auto near = Near(got.at(i), expected_[i].tensor, expected_[i].tolerance);
        if (!near) Report(way + run, expected_[i].name + ": " + near.message());
      }
    }
  });
}

void Checker::Infer(const std::string& way, const Arrangement& how) {
  Attempt(way, [&] {
    const Trial trial(subject_, ops_, how);
    for (size_t i = 0; i < expected_.size(); ++i) {
      const std::optional<TensorMeta>& inferred = trial.inferred[i];
      const TensorMeta expected = expected_[i].tensor.meta();
      if (inferred &&
          (inferred->dtype != expected.dtype || !MayBeEqual(inferred->shape, expected.shape))) {
        Report(way, expected_[i].name + " is inferred as " + ToString(*inferred) + ", expected " +
                        ToString(expected));
      }
    }
  });
}

void Checker::Attempt(const std::string& way, const std::function<void()>& check) {
  try {
    if (result_) check();
  } catch (const std::exception& error) {
    Report(way, std::string("threw: ") + error.what());
  }
}

void Checker::Report(const std::string& way, const std::string& problem) {
  if (result_) result_ = FailureOf(subject_.test) << way << ": " << problem;
}

::testing::AssertionResult FailureOf(const OpCase& test) {
  ::testing::AssertionResult failure = ::testing::AssertionFailure() << test.type << " of";
  for (const SlotValue& input : test.inputs) {
    failure << " " << input.slot << "=" << ToString(input.tensor.meta());
  }
  return failure << ", ";
}

}  // namespace skiff::op_test
