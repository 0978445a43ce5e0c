#include "executor/plan/buffer_table.h"

#include <algorithm>

#include "executor/plan/arena.h"

namespace skiff {

using Storage = Plan::Buffer::Storage;

int BufferTable::Add(Plan::Buffer buffer) {
  entries_.push_back({buffer, now_, now_, entries_.size()});
  return static_cast<int>(entries_.size()) - 1;
}

int BufferTable::AddTemporary(int64_t bytes) {
  return Add({.storage = Storage::kArena, .bytes = bytes});
}

void BufferTable::Discard(int buffer) { entries_[static_cast<size_t>(buffer)].buffer.bytes = 0; }

void BufferTable::Touch(int buffer) {
  Entry& entry = entries_[static_cast<size_t>(buffer)];
  entry.last = now_;
  entry.buffer.used = true;
}

void BufferTable::OfferOverwrite(int output, int input) {
  offers_.push_back({static_cast<size_t>(output), static_cast<size_t>(input)});
}

bool BufferTable::MakeOutput(Address address, int64_t bytes, int64_t position) {
  Plan::Buffer& buffer = entries_[static_cast<size_t>(address.buffer)].buffer;
  if (buffer.storage != Storage::kArena || address.offset != 0 || buffer.bytes != bytes)
    return false;
  buffer = {Storage::kOutput, position, bytes};
  return true;
}

void BufferTable::AcceptOffers() {
  for (const Offer& offer : offers_) {
    Entry& output = entries_[offer.output];
    const size_t owner = entries_[offer.input].owner;
    Entry& memory = entries_[owner];
    const bool free = memory.buffer.storage == Storage::kArena && memory.last == output.first;
    if (!free || output.owner != offer.output || memory.buffer.bytes != output.buffer.bytes)
      continue;
    output.owner = owner;
    memory.buffer = output.buffer;  // which may be an output of the stage
    memory.last = output.last;
  }
}

// Whether a stage's input may be overwritten is known only at run time, so the plan just lists
// these offers.
std::vector<Plan::Overwrite> BufferTable::OffersOnInputs() const {
  std::vector<Plan::Overwrite> overwrites;
  for (const Offer& offer : offers_) {
    const Entry& output = entries_[offer.output];
    const Entry& input = entries_[offer.input];
    if (input.buffer.storage != Storage::kInput || input.last != output.first ||
        output.buffer.storage != Storage::kOutput || output.owner != offer.output ||
        output.buffer.bytes != input.buffer.bytes)
      continue;
    const Plan::Overwrite next{static_cast<size_t>(output.buffer.position),
                               static_cast<size_t>(input.buffer.position)};
    const auto conflicts = [&](const Plan::Overwrite& other) {
      return other.output == next.output || other.input == next.input;
    };
    if (std::ranges::none_of(overwrites, conflicts)) overwrites.push_back(next);
  }
  return overwrites;
}

void BufferTable::Finish(bool reuse, Plan& plan) {
  if (reuse) {
    AcceptOffers();
    plan.overwrites = OffersOnInputs();
  }

  std::vector<Plan::Buffer*> temporaries;
  std::vector<Lifetime> lifetimes;
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.buffer.storage != Storage::kArena || entry.owner != i) continue;
    temporaries.push_back(&entry.buffer);
    lifetimes.push_back({entry.buffer.bytes, entry.first, reuse ? entry.last : now_});
  }
  const ArenaLayout layout = LayOutArena(lifetimes);
  for (size_t i = 0; i < temporaries.size(); ++i) temporaries[i]->position = layout.offsets[i];

  plan.arena_bytes = layout.bytes;
  plan.buffers.reserve(entries_.size());
  for (const Entry& entry : entries_) plan.buffers.push_back(entries_[entry.owner].buffer);
}

}  // namespace skiff
