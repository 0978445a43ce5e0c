// A program against the C++ API of skiff 0.1. Its argument is a prefix to write files under.

#include <skiff/analysis.h>
#include <skiff/op_registry.h>
#include <skiff/skiff.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <source_location>
#include <stdexcept>

namespace {

namespace layers = skiff::layers;
using skiff::LoDTensor;
using skiff::Variable;

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::logic_error("line " + std::to_string(where.line()) + " does not hold");
}

bool Is(const LoDTensor& tensor, const std::vector<float>& values) {
  return std::ranges::equal(tensor.data<float>(), values,
                            [](float a, float b) { return std::abs(a - b) < 1e-5f; });
}

skiff::Feeds One() { return {{"x", LoDTensor::From<float>({1, 1}, {1})}}; }

void RunAStoredModel() {
  const skiff::Model model = skiff::Model::Load(
      "line", {.place = skiff::CPUPlace{},
               .execution = {.threads = 1, .memory_limit = 1 << 20, .loop_limit = 10, .seed = 1}});
  Expect(model.inputs()[0].name == "x" && model.outputs()[0].dims.size() == 2);
  std::vector<float> x = {2, 3};
  const LoDTensor y(skiff::DType::kFloat32, {2});
  std::vector<skiff::OpTiming> profile;
  model.Run({{"x", LoDTensor::Borrow(skiff::DType::kFloat32, {2, 1}, x.data())}},
            {.into = {{model.outputs()[0].name, y}},
             .deadline = std::chrono::steady_clock::now() + std::chrono::hours(1),
             .profile = &profile});
  Expect(Is(y, {2, 3}) && !profile.empty());
  model.ReleaseMemory();
  try {
    model.Run({});
    Expect(false);
  } catch (const skiff::Error& error) {
    Expect(error.kind() == skiff::ErrorKind::kNotFound);
  }

  const skiff::ModelFiles files = skiff::FindModel("line/inference");
  const skiff::Program program = skiff::LoadProgram(files.program);
  const std::string bytes =
      skiff::SerializeWeights(program, skiff::LoadWeights(program, files.weights));
  Expect(Is(skiff::ParseWeights(program, bytes).Get("w"), {1}) &&
         skiff::UnsupportedOps(program).empty());
}

void ResumeAStoredRun(const std::string& prefix) {
  const skiff::Program main = skiff::LoadProgram("main.pdmodel");
  skiff::Trainer trainer(main, skiff::LoadProgram("startup.pbtxt"), "loss");
  trainer.Restore(skiff::LoadCheckpoint("checkpoint.skiff"));
  Expect(std::abs(trainer.Step(One()).loss - 2.56) < 1e-5 && trainer.steps() == 2);
  skiff::SaveCheckpoint(trainer.Snapshot(), prefix + ".skiff");
  Expect(skiff::Export(main, {"y"}, trainer.scope(), prefix).empty());
  Expect(Is(skiff::Model::Load(prefix).Run(One())[0], {2.08f}));
}

void BuildAndDifferentiate() {
  skiff::Program main;
  skiff::Program startup;
  skiff::Builder net(main, startup);
  const Variable x = net.Data("x", {-1, 1}, {.dtype = skiff::DType::kFloat32, .lod_level = 1});
  const Variable y = skiff::nn::Fc(x * x, 1, {.name = "fc", .initializer = skiff::ConstantInit(3)});
  const Variable slope = skiff::Gradients({layers::ReduceSum(y)}, {x})[0];
  skiff::Adam(skiff::CosineDecay(0.5f, 10), {.clip_global_norm = 100}).Minimize(layers::Mean(y));
  skiff::Executor executor(skiff::CPUPlace{}, skiff::Options::Reference());
  executor.Run(startup);
  const auto got = executor.Run(
      main, {{"x", LoDTensor::From<float>({2, 1}, {1, 2}).WithLengths({1, 1})}}, {y, slope});
  Expect(Is(got[0], {3, 12}) && got[0].lod().levels() == 1 && Is(got[1], {6, 12}));
  Expect(Is(executor.scope().Get("fc.w_0"), {2.5f}));  // Adam's first step is its rate.
}

struct Shift {
  float by = 0;

  template <typename T>
  void operator()(int64_t i, const T* x, T* out) const {
    out[i] = x[i] + by;
  }
};

void DefineAnOperator() {
  skiff::OpRegistry ops = skiff::BuiltinOps();
  ops.Define<Shift>("shift", "Adds a number.")
      .Types(skiff::kFloats)
      .In("X")
      .Out("Out")
      .Attr("by", &Shift::by, 1, skiff::AtLeast(0))
      .Infer([](const Shift&, skiff::InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel([](const Shift& attrs, skiff::Emitter& emit) {
        emit.Map(skiff::kFloats, emit.In("X").numel(), attrs, emit.In("X"), emit.Out("Out"));
      })
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Recipe([](const Shift&, skiff::Recipe& r) { r.Output("X@GRAD", r.In("Out@GRAD")); });
  skiff::Program main;
  skiff::Program startup;
  skiff::Builder net(main, startup, ops);
  const Variable x = net.Data("x", {-1, 1});
  const Variable y =
      net.Append({.type = "shift", .inputs = {{"X", {x}}}, .attrs = {{"by", 2.0f}}})[0];
  const Variable slope = skiff::Gradients({y * y}, {x})[0];
  const auto got = skiff::Executor(skiff::CPUPlace{}, {.ops = &ops}).Run(main, One(), {y, slope});
  Expect(Is(got[0], {3}) && Is(got[1], {6}));
}

}  // namespace

int main(int argc, char** argv) try {
  Expect(argc == 2);
  RunAStoredModel();
  ResumeAStoredRun(argv[1]);
  BuildAndDifferentiate();
  DefineAnOperator();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
