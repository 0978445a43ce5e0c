// How the tuned kernels share out their work. Sequences do not depend on each other, so a thread
// takes a group of them through all their steps, and never waits.

#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "operators/cpu/gemm/driver.h"
#include "operators/recurrent/packed_weight.h"

namespace skiff::ops {

class TrackGroups {
 public:
  // Distributes the tracks round-robin, so that the groups have similar work and each stays sorted.
  // No group has more tracks than a `RowTable` holds.
  TrackGroups(const std::vector<Track>& tracks, int64_t workers, const PackedWeight& weight,
              int64_t scratch_per_track) {
    constexpr int64_t kMultiplyAddsPerCycle = 16;
    const int64_t count = std::ssize(tracks);
    groups_.resize(std::min(count, workers * DivideUp(count, workers * kBlockRows)));
    for (size_t i = 0; const Track& track : LongestFirst(tracks)) {
      groups_[i++ % groups_.size()].push_back(track);
    }
    for (const Track& track : groups_.front()) {
      cost_ += track.length * weight.size() / kMultiplyAddsPerCycle;
      scratch_size_ += scratch_per_track;
    }
  }

  Operand EmitScratch(Emitter& emit) const {
    return emit.Scratch(DType::kFloat32, {emit.workers(), scratch_size_});
  }

  // Calls `scan(tracks, its own part of scratch)` for each group.
  template <typename Function>
  void ForEach(Threads& threads, float* scratch, const Function& scan) const {
    threads.ParallelFor(std::ssize(groups_), cost_, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) scan(groups_[i], scratch + worker * scratch_size_);
    });
  }

 private:
  std::vector<std::vector<Track>> groups_;
  int64_t cost_ = 0, scratch_size_ = 0;  // of the largest group
};

}  // namespace skiff::ops
