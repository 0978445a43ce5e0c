#include "executor/run/workspace_pool.h"

namespace skiff {

WorkspacePool::Loan::Loan(WorkspacePool& pool) : pool_(pool) {
  const std::scoped_lock lock(pool.mutex_);
  if (pool.idle_.empty()) {
    borrowed_.emplace_back(pool.options_, pool.device_);
    ++pool.options_.seed;  // so that callers do not draw the same numbers
  } else {
    borrowed_.splice(borrowed_.begin(), pool.idle_, pool.idle_.begin());
  }
}

WorkspacePool::Loan::~Loan() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.begin(), borrowed_);
}

void WorkspacePool::DropIdle() {
  std::list<Workspace> dropped;  // after the lock is released
  const std::scoped_lock lock(mutex_);
  dropped.swap(idle_);
}

}  // namespace skiff
