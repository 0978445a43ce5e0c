#include "tests/fuzz/exercise.h"

#include <algorithm>

#include "skiff/analysis.h"
#include "skiff/skiff.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    skiff::fuzz::Fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const skiff::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is an answer
  }
  return 0;
}

namespace skiff::fuzz {
namespace {

LoDTensor Invent(const VarDesc& var) {
  Dims dims = var.dims;
  for (int64_t& extent : dims) extent = extent < 0 ? 2 : extent;
  if (Numel(dims) > 4096) throw Error(ErrorKind::kMemory, "too large to invent");
  LoDTensor tensor(var.dtype, dims);
  Visit(kAllTypes, var.dtype, [&]<typename T>() {
    int i = 0;
    for (T& value : tensor.data<T>()) value = Saturate<T>(++i % 5 * 0.7);
  });
  if (var.lod_level <= 0 || dims.empty()) return tensor;
  std::vector<LoD::Level> lengths = {{dims[0] / 2, dims[0] - dims[0] / 2}};
  if (var.lod_level > 1) lengths.insert(lengths.begin(), {1, 1});
  return tensor.WithLoD(LoD::FromLengths(lengths));
}

}  // namespace

void Exercise(const Program& program, size_t variant) {
  Options options = variant % 3 == 0 ? Options::Reference() : Options{};
  options.threads = 1;
  options.check_memory = true;
  options.memory_limit = 1 << 18;
  options.loop_limit = 20;
  Scope weights;
  for (const VarDesc& var : program.Weights()) weights.Set(var.name, Invent(var));
  Feeds feeds;
  for (const VarDesc& var : program.Inputs()) feeds[var.name] = Invent(var);
  Model(program, weights, {.execution = options}).Run(feeds);

  // What the other commands do with a program.
  if (variant % 4 != 0) return;
  CountFlops(program, {});
  ParseProgram(SerializeProgram(ForInference(program, program.Outputs())));
  Program main = ForTraining(program);
  Program startup;
  Builder builder(main, startup);
  Sgd(1).Minimize(layers::Mean(builder.Var(program.Outputs().front())));
}

}  // namespace skiff::fuzz
