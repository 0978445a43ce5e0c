#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "skiff/error.h"
#include "skiff/options.h"

#pragma GCC visibility push(default)
namespace skiff::data {

struct DataSetOptions {
  // The number of samples in a batch. The last batch of an epoch has the remainder.
  int64_t batch_size = 32;
  // Whether each epoch visits the samples in a new random order, which `seed` determines.
  bool shuffle = true;
  uint32_t seed = 0;
};

// Thrown if the rows of an input without a LoD can be assigned to the samples in several ways.
class AmbiguousRowsError : public Error {
 public:
  AmbiguousRowsError(std::string input, const std::string& message)
      : Error(ErrorKind::kValue, message), input_(std::move(input)) {}

  // The name of the input that needs a LoD.
  const std::string& input() const { return input_; }

 private:
  std::string input_;
};

// Cuts inputs that are held in memory into batches. A sample is one sequence of an input with a
// LoD, or one row of an input without. If an input without a LoD has a row for each row, or for
// each inner sequence, of an input with a LoD, it is cut in the same way as that input.
//
// It shares the elements of `inputs`, which must not change while it is in use. Only one thread at
// a time may call `Batch`.
class DataSet {
 public:
  explicit DataSet(const Feeds& inputs, const DataSetOptions& options = {});

  int64_t samples() const { return samples_; }
  // A hash of all elements and sequence lengths, for noticing that the data has changed.
  uint64_t checksum() const { return checksum_; }
  int64_t steps_per_epoch() const { return (samples_ - 1) / options_.batch_size + 1; }

  // The number of samples in the batch of `step`, which counts from 0 across all epochs.
  int64_t BatchSize(int64_t step) const;
  // Returns a copy of the batch of `step`. It does not depend on earlier calls, so a resumed run
  // gets the same batches as an uninterrupted one.
  Feeds Batch(int64_t step) { return Batch(step, 0, BatchSize(step)); }
  // Returns only the samples [first, end) of that batch, such as one rank's share.
  Feeds Batch(int64_t step, int64_t first, int64_t end);

 private:
  struct Input {
    std::string name;
    LoDTensor tensor;
    LoD samples;  // groups the rows into samples; empty if each row is a sample
  };

  // Returns the ways in which the rows of `input`, which has no LoD, fit another input's LoD.
  std::vector<LoD> FindGroupings(const Input& input) const;
  void Shuffle(int64_t epoch);

  DataSetOptions options_;
  std::vector<Input> inputs_;
  int64_t samples_ = 0;
  uint64_t checksum_ = 0;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;  // of the samples in `epoch_`
};

}  // namespace skiff::data
#pragma GCC visibility pop
