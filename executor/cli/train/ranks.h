#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "skiff/group.h"
#include "skiff/model.h"

namespace skiff::cli {

// The ranks on a machine use consecutive GPUs, starting at `first`. If only one is visible, a
// scheduler has given each task its own, and every rank uses `first`.
inline CUDAPlace GpuOfRank(CUDAPlace first, int local_rank, int visible) {
  return visible == 1 ? first : CUDAPlace{first.device + local_rank};
}

// The processes of one run: those that mpirun started, or else this one.
class Ranks {
 public:
  // Throws if several processes were started but cannot communicate.
  Ranks();

  // Whether this is rank 0, which prints and saves.
  bool is_root() const { return group_ == nullptr || group_->rank() == 0; }
  bool is_alone() const { return group_ == nullptr; }

  // Gives this rank its GPU, its share of the machine's CPUs, and the group.
  void Assign(ModelOptions& options) const;

  // These three are collective: every rank must call them, in the same order.
  std::string Broadcast(std::string own) const;  // returns rank 0's
  std::vector<int64_t> Gather(int64_t own) const;
  void RequireSame(const std::string& what, const std::string& value) const;

  // Returns `work()`. An error that occurs on all ranks is reported only once, by rank 0.
  template <typename Work>
  auto Do(const Work& work) const {
    try {
      return work();
    } catch (const std::exception& error) {
      if (is_root()) throw;
      FailAfterRoot(error);
    }
  }

 private:
  [[noreturn]] void FailAfterRoot(const std::exception& error) const;

  Group* group_ = nullptr;
};

}  // namespace skiff::cli
