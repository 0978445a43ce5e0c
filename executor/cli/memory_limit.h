#pragma once

#include <cstdint>
#include <string_view>

namespace skiff::cli {

// Bounds the inputs and weights that a command creates itself: random values and pictures.
struct MemoryLimit {
  // The limit that the user gave. Zero selects a default, which never exceeds the usable memory.
  int64_t bytes = 0;
  // For training, the default is all of the usable memory.
  bool for_training = false;

  // Throws if `needed` bytes exceed the limit. If the values are decoded from a file, the default
  // grows with `file_bytes`.
  void Check(std::string_view what, int64_t needed, int64_t file_bytes = 0) const;
};

}  // namespace skiff::cli
