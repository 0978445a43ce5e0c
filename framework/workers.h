// The threads behind `Threads`. They belong to one pool for the whole process, so callers that run
// at the same time do not multiply them. A child of fork() starts a pool of its own, and never
// touches its parent's. Libraries such as oneTBB and OpenMP cannot be restarted in that way.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "framework/team.h"

namespace skiff {

// One caller's claim on the pool.
class Workers {
 public:
  // `count` includes the caller.
  explicit Workers(int count) : count_(count) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // Calls `function`. Between the loops in it, the threads do not leave for another caller.
  void Enter(const std::function<void()>& function);

  // As `Team::Share`, with the threads that the pool can spare.
  void Share(int64_t items, int64_t grain, const Team::Task& task);

 private:
  class Pool;
  struct Client;

  Client& CurrentClient();
  void AbandonIfInherited();

  int count_;
  std::shared_ptr<Client> client_;
};

}  // namespace skiff
