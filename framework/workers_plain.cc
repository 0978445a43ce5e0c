#include <future>
#include <vector>

#include "framework/workers.h"

namespace skiff {
namespace {

// Starts new threads for each step. That is slow, but ThreadSanitizer understands all of its
// synchronisation.
class PlainWorkers final : public Workers {
 public:
  explicit PlainWorkers(int count) : count_(count) {}

  void Enter(const std::function<void()>& function) override { function(); }

  void Share(int64_t items, int64_t /*grain*/, const Task& task) override {
    std::vector<std::future<void>> parts;
    for (int worker = 0; worker < count_; ++worker) {
      const int64_t begin = items * worker / count_;
      const int64_t end = items * (worker + 1) / count_;
      if (begin < end) parts.push_back(std::async(std::launch::async, task, begin, end, worker));
    }
    for (std::future<void>& part : parts) part.get();
  }

 private:
  int count_;
};

}  // namespace

std::unique_ptr<Workers> Workers::Start(int count) { return std::make_unique<PlainWorkers>(count); }

}  // namespace skiff
