#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "executor/serve/request_queue.h"
#include "skiff/model.h"

namespace skiff::serve {

// Runs requests of the same shapes as one batch. It never waits for requests to arrive: one that
// finds others in the queue lets them prepare their feeds, and whichever gets a worker first then
// runs them all. Each size of batch is first tried on made-up neighbours, and used only if it is
// faster and changes no bit. It is thread-safe, and serves one model.
class Batcher {
 public:
  explicit Batcher(int64_t max_batch) : max_batch_(max_batch) {}

  std::vector<LoDTensor> Run(const Model& model, const Feeds& feeds, Turn& turn);

 private:
  using Outputs = std::vector<LoDTensor>;

  enum class Verdict : uint8_t { kOnTrial, kGood, kBad };

  struct Job {
    Feeds feeds;
    std::promise<std::optional<Outputs>> outputs{};  // null if it must run alone after all
  };

  // The requests with one set of shapes.
  struct Group {
    std::map<int64_t, Verdict> verdicts;  // by the size of the batch, a power of two
    std::vector<std::shared_ptr<Job>> pending;
  };

  // Returns the group that the job now waits in, or null if it should run at once.
  Group* Enlist(const std::shared_ptr<Job>& job, const RequestQueue& queue);
  // Whether no other request had taken the job.
  bool Withdraw(Group& group, const std::shared_ptr<Job>& job);
  // Takes the jobs that join `job`. It may run a trial first.
  std::vector<std::shared_ptr<Job>> Gather(const Model& model, Group& group, const Job& job,
                                           const Turn& turn);

  const int64_t max_batch_;
  std::mutex mutex_;
  std::map<std::string, Group> groups_;
};

}  // namespace skiff::serve
