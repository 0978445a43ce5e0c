#include "framework/workers.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "framework/fork.h"
#include "framework/spin.h"

namespace skiff {

struct Workers::Client {
  Client(Pool& owner, int count)
      : team(count), pool(owner), seats(count), vacancies(count - 1), taken(count) {}

  Team team;
  Pool& pool;
  const int seats;
  const uint64_t fork_depth = ForkDepth();
  std::atomic<bool> entered = false;
  // The pool changes these under its lock.
  std::atomic<bool> queued = false;
  std::atomic<int> vacancies;
  std::vector<bool> taken;  // by seat
};

class Workers::Pool {
 public:
  // This process's pool. It is never destroyed, since its threads never end.
  static Pool& Current() {
    static constinit std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool != nullptr && pool->fork_depth_ == ForkDepth()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  // Asks for threads to fill the client's vacant seats, and does not wait for them.
  void Request(const std::shared_ptr<Client>& client) {
    {
      const std::scoped_lock lock(mutex_);
      if (client->queued || client->vacancies == 0) return;
      queue_.push_back(client);
      client->queued = has_requests_ = true;
      StartThreads(client->seats - 1);
    }
    requested_.notify_all();
  }

  void Withdraw(const std::shared_ptr<Client>& client) {
    const std::scoped_lock lock(mutex_);
    queue_.remove(client);
    client->queued = false;
    has_requests_ = !queue_.empty();
  }

 private:
  void StartThreads(int count) try {
    for (; threads_ < count; ++threads_) std::thread(&Pool::Work, this).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system has no thread to give, so the caller does those parts itself.
  }

  void Work() {
    // The thread that started this one may have been pinned to one CPU.
    if (cpu_set_t cpus; sched_getaffinity(getpid(), sizeof(cpus), &cpus) == 0)
      sched_setaffinity(0, sizeof(cpus), &cpus);
    std::unique_lock lock(mutex_);
    while (true) {
      requested_.wait(lock, [this] { return !queue_.empty(); });
      const std::shared_ptr<Client> client = queue_.front();
      const auto seat = std::find(client->taken.begin() + 1, client->taken.end(), false);
      *seat = true;
      if (--client->vacancies == 0) {
        queue_.pop_front();
        client->queued = false;
        has_requests_ = !queue_.empty();
      }
      lock.unlock();
      Serve(*client, static_cast<int>(seat - client->taken.begin()));
      lock.lock();
      *seat = false;
      ++client->vacancies;
    }
  }

  // Returns when the client has had no loop for a while, or has finished and another one waits.
  void Serve(Client& client, int seat) const {
    uint64_t last_loop = 0;
    for (bool helped = true; helped;) {
      SpinUntil([&] {
        helped = client.team.Help(seat, last_loop);
        return helped || (has_requests_ && !client.entered);
      });
    }
  }

  const uint64_t fork_depth_ = ForkDepth();
  std::atomic<bool> has_requests_ = false;
  std::mutex mutex_;
  std::condition_variable requested_;
  std::list<std::shared_ptr<Client>> queue_;  // each has a vacant seat
  int threads_ = 0;
};

Workers::~Workers() {
  AbandonIfInherited();
  if (client_ != nullptr && client_->queued) client_->pool.Withdraw(client_);
}

// The parent's threads may have been using the client, so a child cannot even destroy it.
void Workers::AbandonIfInherited() {
  if (client_ != nullptr && client_->fork_depth != ForkDepth()) std::construct_at(&client_);
}

Workers::Client& Workers::CurrentClient() {
  AbandonIfInherited();
  if (client_ == nullptr) client_ = std::make_shared<Client>(Pool::Current(), count_);
  return *client_;
}

void Workers::Enter(const std::function<void()>& function) {
  Client& client = CurrentClient();
  const auto leave = [](Client* left) { left->entered.store(false, std::memory_order_relaxed); };
  const std::unique_ptr<Client, decltype(leave)> scope(&client);
  client.entered.store(true, std::memory_order_relaxed);
  function();
}

void Workers::Share(int64_t items, int64_t grain, const Team::Task& task) {
  Client& client = CurrentClient();
  if (!client.entered) {
    Enter([&] { Share(items, grain, task); });
    return;
  }
  if (!client.queued && client.vacancies > 0) client.pool.Request(client_);
  client.team.Share(items, grain, task);
}

}  // namespace skiff
