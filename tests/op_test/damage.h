// Mutates a valid program and its inputs in the ways that typically crash frameworks.

#pragma once

#include <cstdint>
#include <string>

#include "skiff/op_test.h"
#include "skiff/options.h"

namespace skiff::op_test {

// A program with everything that is needed to run it. All its tensors are feeds.
struct Specimen {
  Program program;
  Feeds feeds;
  std::vector<std::string> fetches;
  // Set this if even the undamaged program may be refused, as one that is made from a schema may.
  bool may_be_invalid = false;
};

// Damages `specimen` in `rounds` seeded ways, each of which must give a result or throw `Error`.
// A case that is refused says nothing about the kernels, so more cases are drawn until `rounds` / 2
// of them have reached a kernel. The check fails if 50 times `rounds` cases are not enough for
// that.
//
// These environment variables change the search:
//
//   SKIFF_DAMAGE_ROUNDS  multiplies the rounds
//   SKIFF_DAMAGE_SEED    selects other random cases
//   SKIFF_DAMAGE_DIR     receives each specimen, as a seed for fuzzing, and the current case as
//   text
::testing::AssertionResult SurvivesDamage(const Specimen& specimen, int rounds,
                                          const OpRegistry& ops);

}  // namespace skiff::op_test
