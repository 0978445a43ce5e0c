// Index arithmetic in 32 bits. A GPU has no integer division instruction, and one 64-bit division
// can cost more than the rest of a thread's work.

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"

namespace skiff::ops {

// Whether an int can index this many elements, even after rounding up to whole tiles.
constexpr bool IsNarrow(int64_t count) { return count <= int64_t{1} << 30; }

// Divides by multiplying with a rounded-up reciprocal, which is exact below 2³¹.
class Divisor {
 public:
  struct Result {
    int quotient, remainder;
  };

  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(static_cast<int>(std::bit_width(static_cast<uint32_t>(value - 1)))),
        multiplier_(static_cast<uint32_t>((((int64_t{1} << shift_) - value) << 32) / value + 1)) {}

  SKIFF_HOST_DEVICE int value() const { return value_; }

  SKIFF_HOST_DEVICE Result Split(int64_t dividend) const {
    const auto n = static_cast<uint32_t>(dividend);
    const auto high = static_cast<uint32_t>(uint64_t{n} * multiplier_ >> 32);
    const auto quotient = static_cast<int>((high + n) >> shift_);
    return {quotient, static_cast<int>(n) - quotient * value_};
  }

 private:
  int value_ = 1;
  int shift_ = 0;
  uint32_t multiplier_ = 1;
};

// Rows of `length` elements, split into packs that are numbered consecutively across all rows.
class PackedRows {
 public:
  struct Place {
    int row, column;
    int left;  // the elements from there to the end of the row
  };

  PackedRows(int64_t length, int pack)
      : packs_(DivideUp(length, pack)), length_(static_cast<int>(length)), pack_(pack) {}

  int64_t packs() const { return packs_.value(); }  // in a row
  SKIFF_HOST_DEVICE int length() const { return length_; }

  SKIFF_HOST_DEVICE Place Locate(int64_t i) const {
    const auto [row, index] = packs_.Split(i);
    return {row, index * pack_, length_ - index * pack_};
  }

 private:
  Divisor packs_;
  int length_, pack_;
};

// Maps work items to packs of channels in an array of [images, down, across, channels].
struct ChannelPacks {
  struct Item {
    int n, y, x, channel;
    int left;  // the channels from there on
    int offset;
  };

  PackedRows channels;
  Divisor across, down;

  SKIFF_HOST_DEVICE Item Locate(int64_t i) const {
    const auto [pixel, channel, left] = channels.Locate(i);
    const auto [line, x] = across.Split(pixel);
    const auto [n, y] = down.Split(line);
    return {n, y, x, channel, left, pixel * channels.length() + channel};
  }
};

// A `Walk` with 32-bit arithmetic, for a walk that passes `Fits`.
class NarrowWalk {
 public:
  struct Offsets {
    int first = 0;
    int second = 0;
  };

  static bool Fits(const Walk& walk) {
    int64_t first = 0;
    int64_t second = 0;
    for (int i = 0; i < walk.rank; ++i) {
      first += (walk.axes[i].size - 1) * std::abs(walk.axes[i].first);
      second += (walk.axes[i].size - 1) * std::abs(walk.axes[i].second);
    }
    return walk.count() > 0 && IsNarrow(walk.count()) && IsNarrow(first) && IsNarrow(second);
  }

  explicit NarrowWalk(const Walk& walk) : rank_(walk.rank) {
    for (int i = 0; i < rank_; ++i) {
      const auto [size, first, second] = walk.axes[i];
      axes_[i] = {Divisor(size), static_cast<int>(first), static_cast<int>(second)};
    }
  }

  SKIFF_HOST_DEVICE Offsets At(int position) const {
    Offsets offsets;
    for (int i = rank_ - 1; i >= 0; --i) {
      const auto [rest, index] = axes_[i].size.Split(position);
      position = rest;
      offsets.first += index * axes_[i].first;
      offsets.second += index * axes_[i].second;
    }
    return offsets;
  }

 private:
  struct Axis {
    Divisor size;
    int first = 0;
    int second = 0;
  };

  int rank_;
  std::array<Axis, kMaxRank> axes_{};
};

}  // namespace skiff::ops
