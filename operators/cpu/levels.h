// Rounding floats to the levels of a quantised model.

#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

// The level of x is x × factor, clamped to [lowest, highest] and rounded.
struct Levels {
  float factor, lowest, highest;
  bool ties_to_even;  // or else away from zero
};

// Writes each element's level times `step`. NaN stays NaN. `out` may be `x`.
void RoundToLevels(const Levels& levels, float step, const float* x, float* out, int64_t count);

// Rows of floats, and the rows of whole words that their levels go to.
struct LevelRows {
  const float* x;
  float* words;
  int64_t rows, length, words_per_row;
};

// Stores the levels as the int8 kernel reads them, which `Int8Format` describes. The rest of a
// row's last word is unspecified. Returns false if an element is NaN, which has no level.
bool StoreLevels(const Levels& levels, const LevelRows& rows);

}  // namespace skiff::ops::cpu
