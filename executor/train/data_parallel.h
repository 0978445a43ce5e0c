// Rewrites a training program so that several ranks compute the same step as one process would on
// all their samples.

#pragma once

#include <string>

#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff {

// A new input of type float64[1]. It is 1, or 0 if the rank's share of the batch is empty and it
// runs on placeholder samples.
inline constexpr const char* kTakesPart = "data_parallel.takes_part";
// The loss of all the ranks' samples.
inline constexpr const char* kGlobalLoss = "data_parallel.loss";
// How much a rank's shares of the loss's means differ. It is declared only if there are several.
inline constexpr const char* kShareGap = "data_parallel.share_gap";

// Throws unless the value of `kShareGap` lets one weight for each rank serve all the means.
void RequireEqualShares(double gap, const std::string& loss);

// Returns `main` with each parameter's gradient weighted and summed over the ranks, before anything
// clips or applies it.
Program WithSummedGradients(const Program& main, const std::string& loss);

// Returns a program that gives all ranks rank 0's values of the variables in `scope`.
Program Broadcasting(const Scope& scope);

}  // namespace skiff
