// Turns a valid program and its inputs into the kinds of nonsense that crash frameworks.

#pragma once

#include <cstdint>
#include <string>

#include "skiff/op_test.h"
#include "skiff/options.h"

namespace skiff::op_test {

// What a run takes. All tensors are feeds.
struct Specimen {
  Program program;
  Feeds feeds;
  std::vector<std::string> fetches;
};

// Damages `specimen` in `rounds` seeded ways, each of which must give a result or throw `Error`.
// The environment can ask for more:
//
//   SKIFF_DAMAGE_ROUNDS  multiplies the rounds
//   SKIFF_DAMAGE_SEED    gives other ones
//   SKIFF_DAMAGE_DIR     gets each specimen, as a seed for fuzzing, and the round in hand as text
::testing::AssertionResult SurvivesDamage(const Specimen& specimen, int rounds,
                                          const OpRegistry& ops);

}  // namespace skiff::op_test
