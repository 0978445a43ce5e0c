#pragma once

#include <vector>

#include "executor/plan.h"

namespace skiff {

// The buffers of a plan in the making. It records who uses each, and at the end decides where each
// one lives. Time is counted in operators.
class BufferTable {
 public:
  // A buffer whose home is fixed.
  int Add(Plan::Buffer buffer);
  // One that the arena or an output will hold, first written at the current time.
  int AddTemporary(int64_t bytes);
  // For a temporary that turned out not to be needed.
  void Discard(int buffer);

  void Touch(int buffer);
  void Tick() { ++now_; }

  // Lets `output` take the place of `input`, if nothing uses that after the current time.
  void OfferOverwrite(int output, int input);

  // Makes a temporary the stage's output `position`. Returns false if the `bytes` at `address` are
  // not a whole temporary, or that is an output already.
  bool MakeOutput(Address address, int64_t bytes, int64_t position);

  bool IsInput(int buffer) const {
    return entries_[static_cast<size_t>(buffer)].buffer.home == Plan::Buffer::Home::kInput;
  }
  int64_t BytesOf(int buffer) const { return entries_[static_cast<size_t>(buffer)].buffer.bytes; }

  // Fills in the plan's buffers, overwrites and arena size. Without `reuse`, no two buffers share
  // memory.
  void Finish(bool reuse, Plan& plan);

 private:
  struct Entry {
    Plan::Buffer buffer;
    size_t first, last;
    size_t owner;  // itself, or the earlier entry whose memory it takes over
  };
  struct Offer {
    size_t output, input;
  };

  void AcceptOffers();
  std::vector<Plan::Overwrite> OffersOnInputs() const;

  std::vector<Entry> entries_;
  std::vector<Offer> offers_;
  size_t now_ = 0;
};

}  // namespace skiff
