#pragma once

#include <vector>

#include "executor/plan/plan.h"

namespace skiff {

// The buffers of a plan that is being built. It records when each buffer is used, and finally
// decides where each is stored. Time is counted in operators.
class BufferTable {
 public:
  // Adds a buffer whose storage is already decided.
  int Add(Plan::Buffer buffer);
  // Adds a buffer that is first written at the current time. It will lie in the arena or in an
  // output.
  int AddTemporary(int64_t bytes);
  // Drops a temporary that turned out not to be needed.
  void Discard(int buffer);

  void Touch(int buffer);
  void Tick() { ++now_; }

  // Lets `output` reuse the memory of `input`, if nothing uses `input` after the current time.
  void OfferOverwrite(int output, int input);

  // Makes a temporary the stage's output number `position`. Returns false if the `bytes` at
  // `address` are not a whole temporary, or if they already are an output.
  bool MakeOutput(Address address, int64_t bytes, int64_t position);

  bool IsInput(int buffer) const {
    return entries_[static_cast<size_t>(buffer)].buffer.storage == Plan::Buffer::Storage::kInput;
  }
  int64_t BytesOf(int buffer) const { return entries_[static_cast<size_t>(buffer)].buffer.bytes; }

  // Fills in the plan's buffers, overwrites and arena size. Without `reuse`, no two buffers share
  // memory.
  void Finish(bool reuse, Plan& plan);

 private:
  struct Entry {
    Plan::Buffer buffer;
    size_t first, last;
    size_t owner;  // its own index, or that of the earlier entry whose memory it reuses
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
