// Helpers for the operators that reduce over axes.

#pragma once

#include <vector>

#include "operators/common/definition.h"
#include "operators/common/reduce.h"

namespace skiff::ops {

struct Reduce {
  enum class Kind : uint8_t {
    kSum,
    kMean,
    kProduct,
    kMaximum,
    kMinimum,
    kLogSumExp,
    kNorm,
  };

  Kind kind = Kind::kSum;
  Dims dim{};
  bool keep_dim = false;
  bool reduce_all = false;
  int64_t out_dtype = -1;
  // For the norms.
  std::optional<int64_t> axis{};  // in place of `dim`
  float order = 2;
  float epsilon = 0;

  Dims Axes() const { return axis ? Dims{*axis} : dim; }
  // Returns whether each axis is reduced. For a scalar, `dim` may name axis 0.
  std::vector<bool> Reduced(const Operand& x) const;
  Reduction Resolve(const Operand& x) const;
  TensorMeta Result(const OpContext& ctx) const;
};

// The type of a sum of elements of `dtype`, unless the program names one.
DType SumType(DType dtype, const OpContext& ctx);

// Declares a reduction from X to Out, with its shape rule.
OpDefiner<Reduce> DefineReduce(OpRegistry& ops, const char* type, const char* summary,
                               const Reduce& fixed);

// Adds the attributes of the operators named reduce_something.
OpDefiner<Reduce> WithAxes(OpDefiner<Reduce> op);

}  // namespace skiff::ops
