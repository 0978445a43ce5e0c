// Operators that sort, search or count. Each is sequential by nature, and runs on the host.

#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterHistograms(OpRegistry& ops);
void RegisterOrderStatistics(OpRegistry& ops);
void RegisterRunningExtremes(OpRegistry& ops);
void RegisterSearchSorted(OpRegistry& ops);

inline void RegisterStatisticsFamily(OpRegistry& ops) {
  RegisterHistograms(ops);
  RegisterOrderStatistics(ops);
  RegisterRunningExtremes(ops);
  RegisterSearchSorted(ops);
}

}  // namespace skiff::ops
