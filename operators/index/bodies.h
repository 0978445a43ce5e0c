#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/team.h"
#include "skiff/dtype.h"

namespace skiff::ops {

inline constexpr Types<float, double, int32_t, int64_t> kComparable;

// Checks that an index is in [0, limit), or is the special value that means "none".
struct IsIndexBody {
  int64_t limit;
  bool has_none;
  int64_t none;

  template <typename Index>
  SKIFF_HOST_DEVICE bool operator()(int64_t i, const Index* indices) const {
    return (indices[i] >= 0 && indices[i] < limit) || (has_none && indices[i] == none);
  }
};

struct Embedding {
  int64_t ids, rows, width;
  int64_t padding_id;
};

// A quantised table holds integers.
inline constexpr Types<float, double, int32_t> kEmbeddingTypes;

struct LookupBody : Embedding {
  template <typename T, typename Id>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* table, const Id* id) const {
    const int64_t row = id[i / width];
    out[i] = row == padding_id ? 0 : table[row * width + i % width];
  }
};

// Handles one column of the table, so that every sum is in the order of the ids.
struct LookupGradBody : Embedding {
  template <typename T, typename Id>
  SKIFF_HOST_DEVICE void operator()(int64_t column, T* d_table, const T* d_out,
                                    const Id* id) const {
    for (int64_t row = 0; row < rows; ++row) d_table[row * width + column] = 0;
    for (int64_t i = 0; i < ids; ++i) {
      if (id[i] != padding_id) d_table[id[i] * width + column] += d_out[i * width + column];
    }
  }
};

// The rows along an axis, from each of which `k` elements are selected.
struct Selection {
  AroundAxis lines;
  int64_t k;
  bool largest;

  // These return the offset of element j of a row, in the input and in the output.
  SKIFF_HOST_DEVICE int64_t In(int64_t line, int64_t j) const {
    return (line / lines.inner * lines.size + j) * lines.inner + line % lines.inner;
  }
  SKIFF_HOST_DEVICE int64_t Out(int64_t line, int64_t j) const {
    return (line / lines.inner * k + j) * lines.inner + line % lines.inner;
  }

  // A total order on the positions in the row that starts at `x`. NaN is above every number, and
  // the earlier of two equal elements comes first.
  template <typename T>
  SKIFF_HOST_DEVICE bool Precedes(const T* x, int64_t i, int64_t j) const {
    const auto above = [](T a, T b) {
      if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(a)) return !std::isnan(b);
      }
      return a > b;
    };
    const T first = x[i * lines.inner];
    const T second = x[j * lines.inner];
    if (above(first, second)) return largest;
    return above(second, first) ? !largest : i < j;
  }
};

// Handles one row. Each selected element is the next in order after the previous one.
struct TopKBody : Selection {
  int team_size() const { return TeamSizeFor(lines); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, T* out, int64_t* indices) const {
    const int64_t line = team.item();
    x += In(line, 0);
    const auto earlier = [&](int64_t a, int64_t b) {  // -1 stands for none
      return a < 0 || (b >= 0 && Precedes(x, b, a)) ? b : a;
    };
    int64_t previous = -1;
    for (int64_t j = 0; j < k; ++j) {
      int64_t best = -1;
      team.ForEach(lines.size, [&](int64_t i) {
        if (previous < 0 || Precedes(x, previous, i)) best = earlier(best, i);
      });
      previous = team.Reduce(best, earlier);
      if (!team.is_leader()) continue;
      out[Out(line, j)] = x[previous * lines.inner];
      indices[Out(line, j)] = previous;
    }
  }
};

// Handles one element, whose rank is the number of elements that precede it. That is more work than
// a sort, but a GPU has a thread for each element.
struct RankBody : Selection {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out, int64_t* indices) const {
    const int64_t line = i / lines.size;
    const int64_t own = i % lines.size;
    x += In(line, 0);
    int64_t place = 0;
    for (int64_t j = 0; j < lines.size && place < k; ++j) place += Precedes(x, j, own) ? 1 : 0;
    if (place == k) return;
    out[Out(line, place)] = x[own * lines.inner];
    indices[Out(line, place)] = own;
  }
};

// Scatters the selected elements of one row back to their positions, among zeros.
struct PutBackBody : Selection {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* x, const T* chosen,
                                    const int64_t* indices) const {
    for (int64_t j = 0; j < lines.size; ++j) x[In(line, j)] = 0;
    for (int64_t j = 0; j < k; ++j) x[In(line, indices[Out(line, j)])] += chosen[Out(line, j)];
  }
};

// The adjoint of `PutBackBody`.
struct TakeBody : Selection {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* chosen, const T* x,
                                    const int64_t* indices) const {
    for (int64_t j = 0; j < k; ++j) chosen[Out(line, j)] = x[In(line, indices[Out(line, j)])];
  }
};

}  // namespace skiff::ops
