#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "skiff/group.h"
#include "skiff/model.h"

namespace skiff::cli {

// The processes of one run: those that mpirun started, or else this one.
class Ranks {
 public:
  // Refuses to be one of several processes that cannot reach each other.
  Ranks();

  // Whether this is the one that prints and saves.
  bool leads() const { return group_ == nullptr || group_->rank() == 0; }
  bool is_alone() const { return group_ == nullptr; }

  // Gives this rank its GPU, its share of the machine's CPUs, and the group.
  void Assign(ModelOptions& options) const;
  std::pair<int64_t, int64_t> ShareOf(int64_t count) const;

  // These four are collective.
  std::string Broadcast(std::string own) const;  // returns rank 0's
  std::vector<int64_t> Gather(int64_t own) const;
  bool Any(bool own) const;
  void RequireSame(const std::string& what, const std::string& value) const;

  // Returns `work()`. An error that all ranks meet is reported once, by the first.
  template <typename Work>
  auto Do(const Work& work) const {
    try {
      return work();
    } catch (const std::exception& error) {
      if (leads()) throw;
      GiveUp(error);
    }
  }

 private:
  [[noreturn]] void GiveUp(const std::exception& error) const;

  Group* group_ = nullptr;
};

}  // namespace skiff::cli
