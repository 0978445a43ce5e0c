#pragma once

#include <span>
#include <vector>

#include "executor/plan/plan.h"

namespace skiff {

// Implements `Options::check_memory` for one run of a plan. It moves every buffer into an
// allocation of its own, between guard bytes. Guards and unwritten memory hold 0xFF, which is NaN
// in every float type, so reading them shows in the result.
class MemoryCheck {
 public:
  // Redirects `pointers`, which has an entry for each of the plan's buffers.
  MemoryCheck(const Plan& plan, std::span<std::byte*> pointers);

  // Checks that the guards and the inputs are unchanged, and copies the outputs back.
  void Finish() const;

 private:
  struct Copy {
    Plan::Buffer::Storage storage;
    std::span<std::byte> original;
    LoDTensor guarded;
  };

  std::vector<Copy> copies_;
};

}  // namespace skiff
