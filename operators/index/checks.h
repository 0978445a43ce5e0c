

#pragma once

#include <cstdint>
#include <optional>

#include "framework/check.h"
#include "operators/index/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Emits the check that each of `indices` is in [0, limit), or is `none`.
inline void CheckIndices(Emitter& emit, const Operand& indices, int64_t limit,
                         std::optional<int64_t> none = {}) {
  const IsIndexBody body{limit, none.has_value(), none.value_or(0)};
  emit.Check(kIndices, indices.numel(), body, indices,
             Format("{} holds a value outside [0, {})", indices, limit));
}

}  // namespace skiff::ops
