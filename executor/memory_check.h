#pragma once

#include <span>
#include <vector>

#include "executor/plan.h"

namespace skiff {

// `Options::check_memory`, for one run. It moves every buffer into memory of its own between guard
// bytes. Guards and unwritten memory hold 0xFF, which is NaN in every float type, so that reading
// them spoils a result.
class MemoryCheck {
 public:
  // Redirects `pointers`, which has an entry for each of the plan's buffers.
  MemoryCheck(const Plan& plan, std::span<std::byte*> pointers);

  // Checks the guards and the inputs, and delivers the outputs.
  void Finish() const;

 private:
  struct Copy {
    Plan::Buffer::Home home;
    std::span<std::byte> original;
    LoDTensor guarded;
  };

  std::vector<Copy> copies_;
};

}  // namespace skiff
