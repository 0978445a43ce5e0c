#include "framework/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>

namespace skiff {
namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

// A fixed set needs no registry, and is large enough that busy models seldom share a lock.
constinit std::array<Stripe, 32> stripes;
constinit std::atomic<size_t> next_stripe = 0;
constinit uint64_t fork_depth = 0;

void LockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void UnlockStripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

void StartChild() {
  ++fork_depth;
  UnlockStripes();
}

// This runs when the library is loaded, because a fork could interrupt a later registration.
[[gnu::constructor]] void WatchForks() { pthread_atfork(LockStripes, UnlockStripes, StartChild); }

}  // namespace

uint64_t ForkDepth() { return fork_depth; }

ForkSafeMutex::ForkSafeMutex() : mutex_(stripes[next_stripe++ % stripes.size()].mutex) {}

}  // namespace skiff
