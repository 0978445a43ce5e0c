// Sharing the lines along an axis between the CPU's threads.

#pragma once

#include <algorithm>

#include "operators/common/arithmetic.h"
#include "skiff/threads.h"

namespace skiff::ops {

// Calls `function(line, count)` for stretches of lines that a vectorised kernel can take together:
// consecutive rows if the axis is the last one, and otherwise neighbouring columns.
template <typename Function>
void ForEachStretchOfLines(Threads& threads, AroundAxis lines, int64_t line_cost,
                           const Function& function) {
  const int64_t neighbours = lines.inner == 1 ? lines.outer : lines.inner;
  threads.ParallelFor(lines.outer * lines.inner, line_cost, [&](int64_t line, int64_t end, int) {
    while (line < end) {
      const int64_t count = std::min(neighbours - line % neighbours, end - line);
      function(line, count);
      line += count;
    }
  });
}

}  // namespace skiff::ops
