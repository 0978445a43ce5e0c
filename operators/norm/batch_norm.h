#pragma once

#include "operators/common/image.h"
#include "skiff/emitter.h"
#include "skiff/recipe.h"

namespace skiff::ops {

struct BatchNorm {
  float epsilon, momentum;
  Layout layout;
  bool is_test, use_global_stats, trainable_statistics;

  // Whether it normalises with Mean and Variance, in place of the batch's own statistics.
  bool IsFixed() const { return use_global_stats || (is_test && !trainable_statistics); }
  int ChannelAxis(const Operand& x) const { return layout == Layout::kNCHW ? 1 : x.rank() - 1; }
};

// The kernel and the recipe of batch_norm_grad. `tuned` may be true only where the kernels in
// channels.h apply.
void EmitBatchNormGrad(const BatchNorm& attrs, Emitter& emit, bool tuned);
void BatchNormGrad(const BatchNorm& attrs, Recipe& r);

}  // namespace skiff::ops
