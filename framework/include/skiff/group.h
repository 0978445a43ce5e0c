#pragma once

#include <cstdint>
#include <utility>

#include "skiff/dtype.h"

#pragma GCC visibility push(default)
namespace skiff {

// The processes, or ranks, that train one model together. `JoinMpi` in skiff/mpi.h gives one. All
// ranks must make the same collective calls in the same order, from one thread at a time.
class Group {
 public:
  struct Position {
    int rank = 0;
    int size = 1;
    int local_rank = 0;  // among the ranks on this machine
    int local_size = 1;
  };

  // Elements on the host, or with a `cudaStream_t`, on the calling thread's GPU.
  struct Buffer {
    void* data;
    int64_t count;
    DType dtype;
    void* stream = nullptr;
  };

  explicit Group(const Position& position) : position_(position) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  virtual ~Group() = default;

  int rank() const { return position_.rank; }
  int size() const { return position_.size; }
  const Position& position() const { return position_; }

  // The first and the end of this rank's part of `count` samples. Parts differ by at most one.
  std::pair<int64_t, int64_t> ShareOf(int64_t count) const {
    const auto start = [&](int64_t rank) { return (count * rank + size() - 1) / size(); };
    return {start(rank()), start(rank() + 1)};
  }

  // The collectives, which work in place. On a GPU, they are only queued.
  virtual void AllReduceSum(const Buffer& buffer) = 0;
  virtual void Broadcast(const Buffer& buffer, int root) = 0;

  // It is called repeatedly while a GPU runs the queued collectives. If they can never finish, it
  // cancels them and throws.
  virtual void CheckQueued() {}

 private:
  Position position_;
};

}  // namespace skiff
#pragma GCC visibility pop
