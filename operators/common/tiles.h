#pragma once

#include <algorithm>
#include <cstdint>

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"
#include "skiff/threads.h"

namespace skiff::ops {

// Splits the plane at each position of a walk into rectangular tiles, which threads can share.
class Tiles {
 public:
  struct Tile {
    Walk::Offsets corner;
    int64_t position;  // of the tile's corner, if the planes were dense and consecutive
    int64_t rows, columns;
  };

  Tiles(const Walk& planes, Walk::Axis rows, Walk::Axis columns, int64_t tile_rows,
        int64_t tile_columns)
      : planes_(planes),
        rows_(rows),
        columns_(columns),
        tile_rows_(std::min(tile_rows, rows.size)),
        tile_columns_(std::min(tile_columns, columns.size)),
        across_(DivideUp(columns.size, tile_columns)),
        per_plane_(DivideUp(rows.size, tile_rows) * across_),
        count_(planes.count() * per_plane_) {}

  template <typename Function>
  void ForEach(Threads& threads, const Function& function) const {
    threads.ParallelFor(count_, tile_rows_ * tile_columns_ / 2 + 1,
                        [&](int64_t begin, int64_t end, int) { Visit(begin, end, function); });
  }

 private:
  // Advances from tile to tile with counters, because a division takes as long as a small tile.
  template <typename Function>
  void Visit(int64_t begin, int64_t end, const Function& function) const {
    int64_t plane = begin / per_plane_;
    int64_t row = begin % per_plane_ / across_ * tile_rows_;
    int64_t column = begin % across_ * tile_columns_;
    WalkCursor at(planes_, plane);
    for (int64_t i = begin; i < end; ++i) {
      function(Tile{{at.offsets().first + row * rows_.first + column * columns_.first,
                     at.offsets().second + row * rows_.second + column * columns_.second},
                    (plane * rows_.size + row) * columns_.size + column,
                    std::min(tile_rows_, rows_.size - row),
                    std::min(tile_columns_, columns_.size - column)});
      column += tile_columns_;
      if (column < columns_.size) continue;
      column = 0;
      row += tile_rows_;
      if (row < rows_.size) continue;
      row = 0;
      ++plane;
      at.Advance();
    }
  }

  Walk planes_;
  Walk::Axis rows_, columns_;
  int64_t tile_rows_, tile_columns_;
  int64_t across_, per_plane_, count_;  // in tiles
};

}  // namespace skiff::ops
