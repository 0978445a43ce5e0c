#pragma once

#include <list>

#include "executor/run/workspace.h"
#include "framework/fork.h"

namespace skiff {

// Lends each caller a workspace, and keeps as many as there have been concurrent callers.
// Workspaces are not tied to threads, so an application may start a thread for each request.
class WorkspacePool {
 public:
  class Loan {
   public:
    explicit Loan(WorkspacePool& pool);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Workspace& workspace() { return borrowed_.front(); }

   private:
    WorkspacePool& pool_;
    std::list<Workspace> borrowed_;  // Has one item, as splicing lists cannot throw.
  };

  WorkspacePool(const Options& options, Device* device) : options_(options), device_(device) {}

  void DropIdle();

 private:
  ForkSafeMutex mutex_;
  Options options_;
  Device* device_;
  std::list<Workspace> idle_;  // most recently used first, since its memory may still be cached
};

}  // namespace skiff
