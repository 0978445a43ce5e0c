// A team is the group of threads that share one work item of a body, such as one row of a softmax.
//
// To use teams, a body takes a `Team` instead of the item's index, and defines `team_size()`. On
// the host a team is one thread, so the same body is the CPU's reference kernel. On a GPU a team is
// part of a warp or a whole block. Every member must make the same calls, and gets the same
// results. The order in which values are combined depends only on the team's size.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "operators/common/arithmetic.h"

namespace skiff::ops {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxTeamSize = 1024;

// Returns the team size for each row along an axis. Each thread gets at least a few elements, and
// there are no more threads than a GPU needs to be full. Rows that are interleaved in memory need
// fewer threads.
inline int TeamSizeFor(AroundAxis lines) {
  constexpr int64_t kMinElements = 4;
  const bool dense = lines.inner == 1;
  const int64_t enough_threads = dense ? 1 << 18 : 1 << 16;
  const int64_t wanted = std::max<int64_t>(
      enough_threads / std::max<int64_t>(lines.outer * lines.inner, 1), dense ? kWarpSize : 1);
  const auto size = std::min<int64_t>({wanted, DivideUp(lines.size, kMinElements), kMaxTeamSize});
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(size)));
}

// The base of a body whose work items are the rows along an axis.
struct LineTeams {
  AroundAxis lines;

  int team_size() const { return TeamSizeFor(lines); }
};

class Team {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): the host calls every body with an item's number.
  SKIFF_HOST_DEVICE Team(int64_t item) : item_(item) {}

  SKIFF_HOST_DEVICE int64_t item() const { return item_; }
  SKIFF_HOST_DEVICE bool is_leader() const { return rank() == 0; }

#ifdef __CUDA_ARCH__
  // The kernel places a team's members along x. The team's size is a power of two.
  __device__ int rank() const { return threadIdx.x; }
  __device__ int size() const { return blockDim.x; }
#else
  SKIFF_HOST_DEVICE int rank() const { return 0; }  // NOLINT(readability-convert-member-*)
  SKIFF_HOST_DEVICE int size() const { return 1; }  // NOLINT(readability-convert-member-*)
#endif

  // Calls `function(i)` for this member's share of [0, count). Adjacent members get adjacent
  // indices.
  template <typename Function>
  SKIFF_HOST_DEVICE void ForEach(int64_t count, Function function) const {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int64_t i = rank(); i < count; i += size()) function(i);
  }

  // Combines the values of all members. `combine` must be commutative.
  template <typename T, typename Combine>
  SKIFF_HOST_DEVICE T Reduce(T value, [[maybe_unused]] Combine combine) const {
#ifdef __CUDA_ARCH__
    value = ReduceInWarp(value, min(size(), kWarpSize), combine);
    if (size() <= kWarpSize) return value;
    const int warps = size() / kWarpSize;
    return ReduceInWarp(FromWarp(rank() % warps, value), warps, combine);
#else
    return value;
#endif
  }

  template <typename T>
  SKIFF_HOST_DEVICE T Sum(T value) const {
    return Reduce(value, [](T a, T b) { return a + b; });
  }

  // The sum of `term(i)` for i in [0, count).
  template <typename T = double, typename Term>
  SKIFF_HOST_DEVICE T Sum(int64_t count, Term term) const {
    T sum = 0;
    ForEach(count, [&](int64_t i) { sum += term(i); });
    return Sum(sum);
  }

  // Returns the greatest `term(i)` for i in [0, count), which must not be empty. It may skip a NaN.
  template <typename Term>
  SKIFF_HOST_DEVICE auto Max(int64_t count, Term term) const {
    auto maximum = term(0);
    const auto greater = [](auto a, auto b) { return b > a ? b : a; };
    ForEach(count, [&](int64_t i) { maximum = greater(maximum, term(i)); });
    return Reduce(maximum, greater);
  }

  // Returns the sum of the values of the lower-ranked members (an exclusive prefix sum).
  template <typename T>
  SKIFF_HOST_DEVICE T SumBefore([[maybe_unused]] T value) const {
    T before = 0;
#ifdef __CUDA_ARCH__
    // In each round, the upper half of a group of members learns the sum of the lower half.
    for (int half = 1; half < size(); half *= 2) {
      const T other =
          half < kWarpSize ? Exchange(value, half) : FromWarp((rank() ^ half) / kWarpSize, value);
      if ((rank() & half) != 0) before += other;
      value += other;
    }
#endif
    return before;
  }

  // Adds `value` to `*target` unless that is null. Members with the same target add in the order of
  // their ranks, and after all earlier calls. The team must be no larger than a warp.
  template <typename T>
  SKIFF_HOST_DEVICE void AddInOrder(T* target, T value) const {
#ifdef __CUDA_ARCH__
    const unsigned peers = __match_any_sync(Mask(), reinterpret_cast<uintptr_t>(target));
    const int turn = target == nullptr ? -1 : __popc(peers & ((1U << Lane()) - 1));
    for (int now = 0; __any_sync(Mask(), turn >= now); ++now) {
      if (turn == now) atomicAdd(target, value);  // Unlike +=, this does not wait for the memory.
      __syncwarp(Mask());
    }
#else
    if (target != nullptr) *target += value;
#endif
  }

  // Waits for all members, and makes what they have written visible to each other.
  SKIFF_HOST_DEVICE void Synchronize() const {
#ifdef __CUDA_ARCH__
    size() > kWarpSize ? __syncthreads() : __syncwarp(Mask());
#endif
  }

 private:
#ifdef __CUDA_ARCH__
  __device__ int Lane() const { return (threadIdx.y * size() + rank()) % kWarpSize; }

  // Returns the lane mask of the team's members in this thread's warp.
  __device__ unsigned Mask() const {
    return size() >= kWarpSize ? ~0U : ((1U << size()) - 1) << (Lane() - rank());
  }

  // Returns the value of the member whose rank is `rank() ^ distance`.
  template <typename T>
  __device__ T Exchange(T value, int distance) const {
    uint32_t words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    for (uint32_t& word : words) word = __shfl_xor_sync(Mask(), word, distance);
    memcpy(&value, words, sizeof(T));
    return value;
  }

  template <typename T, typename Combine>
  __device__ T ReduceInWarp(T value, int width, Combine combine) const {
    for (int half = 1; half < width; half *= 2) value = combine(value, Exchange(value, half));
    return value;
  }

  // The first thread of each warp publishes its value. Returns the value published by `warp`.
  template <typename T>
  __device__ T FromWarp(int warp, T value) const {
    __shared__ T values[kMaxTeamSize / kWarpSize];
    if (Lane() == 0) values[rank() / kWarpSize] = value;
    __syncthreads();
    value = values[warp];
    __syncthreads();
    return value;
  }
#endif

  int64_t item_;
};

}  // namespace skiff::ops
