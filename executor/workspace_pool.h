#pragma once

#include <list>

#include "executor/workspace.h"
#include "framework/fork.h"

namespace skiff {

// Lends each caller a workspace, and keeps as many as there were callers at once. They belong to no
// thread, so a host may start a thread for each request.
class WorkspacePool {
 public:
  class Loan {
   public:
    explicit Loan(WorkspacePool& pool);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Workspace& workspace() { return held_.front(); }

   private:
    WorkspacePool& pool_;
    std::list<Workspace> held_;  // One. Moving it between lists cannot throw.
  };

  WorkspacePool(const Options& options, Device* device) : options_(options), device_(device) {}

  void DropIdle();

 private:
  ForkSafeMutex mutex_;
  Options options_;
  Device* device_;
  std::list<Workspace> idle_;  // the latest first, whose memory is likeliest to be in a cache
};

}  // namespace skiff
