#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "skiff/options.h"

namespace skiff::cli {

// Cuts whole inputs into batches. A sample is a sequence of an input with a LoD, and a row of any
// other. An input without a LoD that has a row for each row, or for each inner sequence, of one
// with a LoD is cut like that one.
class DataSet {
 public:
  // Without a seed, the samples keep their order.
  DataSet(const Feeds& inputs, int64_t batch_size, std::optional<uint32_t> seed);

  int64_t samples() const { return samples_; }
  uint64_t checksum() const { return checksum_; }  // of all elements and lengths
  int64_t steps_per_epoch() const { return (samples_ + batch_size_ - 1) / batch_size_; }

  // `step` counts from 0 through all epochs.
  int64_t BatchSize(int64_t step) const;
  // The samples from `first` to `end` of a batch. They depend on the seed, and on nothing else.
  Feeds Batch(int64_t step, int64_t first, int64_t end);

 private:
  struct Input {
    std::string name;
    LoDTensor tensor;
    LoD samples;  // how its rows form samples; empty if each is one
  };

  // The ways in which the rows of `input`, which has no LoD, can follow another input's LoD.
  std::vector<LoD> FindGroupings(const Input& input) const;
  void Shuffle(int64_t epoch);

  std::vector<Input> inputs_;
  int64_t samples_ = 0;
  uint64_t checksum_ = 0;
  int64_t batch_size_;
  std::optional<uint32_t> seed_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;  // of the samples in that epoch
};

}  // namespace skiff::cli
