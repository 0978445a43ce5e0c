// The programs that several ranks run to train as one process would on all their samples.

#pragma once

#include <string>

#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff {

// The new input, float64[1]: 1, or 0 on a rank whose batch only stands in for an empty one.
inline constexpr const char* kTakesPart = "data_parallel.takes_part";
// The loss of all the ranks' samples.
inline constexpr const char* kGlobalLoss = "data_parallel.loss";
// Declared only if the loss adds several means: how far a rank's shares of them differ.
inline constexpr const char* kShareGap = "data_parallel.share_gap";

// Throws unless the value of `kShareGap` lets one weight for each rank serve all the means.
void RequireEqualShares(double gap, const std::string& loss);

// `main` with each parameter's gradient weighted and summed over the ranks, before anything clips
// or applies it.
Program WithSummedGradients(const Program& main, const std::string& loss);

// A program that gives all ranks rank 0's values of the variables in `scope`.
Program Broadcasting(const Scope& scope);

}  // namespace skiff
