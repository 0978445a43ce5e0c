// What the operators that reduce over axes share.

#pragma once

#include <vector>

#include "operators/common/reduce.h"
#include "operators/families.h"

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
  // By axis. A scalar has an axis 0 for `dim` to name.
  std::vector<bool> Reduced(const Operand& x) const;
  Reduction Resolve(const Operand& x) const;
  TensorMeta Result(const OpContext& ctx) const;
};

// An operator from X to Out, with its rule.
OpDefiner<Reduce> DefineReduce(OpRegistry& ops, const char* type, const char* summary,
                               const Reduce& fixed);

// Adds the attributes of the operators named reduce_something.
OpDefiner<Reduce> WithAxes(OpDefiner<Reduce> op);

}  // namespace skiff::ops
