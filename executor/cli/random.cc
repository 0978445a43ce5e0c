#include "random.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "framework/check.h"

namespace skiff::cli {
namespace {

struct Interval {
  double low;
  double high;
};

// `floats` is the interval for floating-point types.
LoDTensor Uniform(const VarDesc& var, const Dims& dims, Interval floats, uint32_t seed) {
  std::vector<uint32_t> key = {seed};
  for (const char c : var.name) key.push_back(static_cast<uint8_t>(c));
  std::seed_seq sequence(key.begin(), key.end());
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937 engine(sequence);

  LoDTensor tensor(var.dtype, dims);
  Visit(kTensorTypes, var.dtype, [&]<typename T> {
    for (T& value : tensor.data<T>()) {
      if constexpr (std::is_integral_v<T>) {
        value = static_cast<T>(engine() % (std::is_same_v<T, uint8_t> ? 256 : 2));
      } else {
        const double unit = static_cast<double>(engine()) * 0x1p-32;
        value = static_cast<T>(floats.low + unit * (floats.high - floats.low));
      }
    }
  });
  return tensor;
}

// The first operator to read a variable, which tells what the variable is for.
struct Reader {
  std::string_view type;
  std::string_view slot;
  std::string_view result;  // its output Y, if it has one
};

std::map<std::string_view, Reader> FirstReaders(const Program& program) {
  std::map<std::string_view, Reader> readers;
  for (const BlockDesc& block : program.desc().blocks) {
    for (const OpDesc& op : block.ops) {
      const std::string_view result =
          op.Output("Y").empty() ? std::string_view() : op.Output("Y")[0];
      for (const SlotDesc& slot : op.inputs) {
        for (const std::string& name : slot.vars)
          readers.insert({name, {op.type, slot.name, result}});
      }
    }
  }
  return readers;
}

Interval IntervalOf(const Dims& dims, Reader reader, Reader next) {
  if (reader.slot == "Variance") return {0.5, 1.5};
  // Small factors at the end of each residual block offset the growth along a chain of them.
  if (reader.slot == "Scale" && next.type == "elementwise_add") return {0.2, 0.4};
  if (reader.slot == "Scale" || reader.type == "elementwise_mul" ||
      reader.type == "elementwise_div") {
    return {0.5, 1};
  }
  if (dims.size() < 2) return {-0.1, 0.1};

  // He's initialisation: a variance of 2 / fan-in. Matrices and the filters of transposed
  // convolutions have their outputs on axis 1, and other filters on axis 0.
  const int64_t outputs = dims[dims.size() == 2 || reader.type.ends_with("_transpose") ? 1 : 0];
  const int64_t fan_in = std::max<int64_t>(Numel(dims) / std::max<int64_t>(outputs, 1), 1);
  const double bound = std::sqrt(6 / static_cast<double>(fan_in));
  return {-bound, bound};
}

}  // namespace

LoDTensor RandomInput(const VarDesc& var, const Dims& dims, const ValueOptions& options) {
  options.limit.Check("its shape", (Dim(Numel(dims)) * SizeOf(var.dtype)).value());
  return Uniform(var, dims, {0, 1}, options.seed);
}

void FillAbsentWeights(const Program& program, Scope& weights, const ValueOptions& options) {
  std::map<std::string_view, Reader> readers = FirstReaders(program);
  Dim bytes = 0;
  for (const VarDesc& var : program.Weights()) {
    if (weights.Find(var.name) != nullptr) continue;
    Within(fmt::format("random values for the weight \"{}\"", var.name), [&] {
      bytes = bytes + Dim(std::max<int64_t>(Numel(var.dims), 0)) * SizeOf(var.dtype);
      options.limit.Check("the random weights so far", bytes.value());
      const Reader reader = readers[var.name];
      const Interval interval = IntervalOf(var.dims, reader, readers[reader.result]);
      weights.Set(var.name, Uniform(var, var.dims, interval, options.seed));
    });
  }
}

}  // namespace skiff::cli
