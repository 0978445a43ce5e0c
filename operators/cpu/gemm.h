#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

// Neighbouring columns of the right-hand matrix, packed as [depth, width] and filled out with
// zeros. A tile of the product keeps that width in registers.
struct Panel {
  int64_t first;   // column
  int64_t offset;  // in the packed matrix
  int columns;
  int vectors;
  int lanes;
  int tile_rows;  // a multiple of this wastes nothing

  int width() const { return vectors * lanes; }
};

inline constexpr int64_t kWidestPanel = 64;

// The panels that suit this CPU. A packed matrix is good for no other.
std::vector<Panel> SplitIntoPanels(int64_t depth, int64_t columns);

inline constexpr std::array<int64_t, 1> kOneRun = {0};

// Rows anywhere in memory. Each is the runs of `run` floats at `run_starts` from its pointer.
struct LeftMatrix {
  int64_t depth() const { return run * std::ssize(run_starts); }

  std::span<const float* const> rows;
  int64_t run = 0;
  std::span<const int64_t> run_starts = kOneRun;
};

struct RightMatrix {
  const float* data = nullptr;
  std::span<const Panel> panels;
  // Otherwise each panel asks for the memory after it, which is usually the next.
  bool is_cached = false;
};

// Computes the columns of left × right that the panels cover. `out` starts at column 0.
void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out);

}  // namespace skiff::ops::cpu
