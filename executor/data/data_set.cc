#include "skiff/data/data_set.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <utility>

#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::data {
namespace {

int64_t CountSamples(const LoDTensor& tensor, const LoD& lod) {
  return lod.empty() ? tensor.dims().front() : std::ssize(lod.offsets().front()) - 1;
}

// Returns the first row of each sample, followed by the total number of rows.
LoD::Level RowOffsets(const LoD& lod) {
  LoD::Level rows = lod.offsets().front();
  for (const LoD::Level& level : std::span(lod.offsets()).subspan(1)) {
    for (int64_t& row : rows) row = level[static_cast<size_t>(row)];
  }
  return rows;
}

// Whether all `groupings` divide the rows into the same samples. With `row_for_each`, they must
// also agree with the grouping that gives each sample one row.
bool GroupingsAgree(const std::vector<LoD>& groupings, bool row_for_each) {
  if (groupings.empty()) return true;
  LoD::Level first = RowOffsets(groupings.front());
  if (row_for_each) std::iota(first.begin(), first.end(), 0);
  return std::ranges::all_of(groupings, [&](const LoD& lod) { return RowOffsets(lod) == first; });
}

// It hashes eight bytes at a time, so that a data set of gigabytes does not delay the first step.
void AddToChecksum(std::span<const std::byte> bytes, uint64_t& checksum) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof(word), bytes.size() - at));
    checksum = (std::rotl(checksum, 29) ^ word) * 0x9E3779B97F4A7C15 + 1;
  }
}

// Copies the `chosen` samples of `tensor`. `grouping` says which rows belong to each sample.
LoDTensor Gather(const LoDTensor& tensor, const LoD& grouping, std::span<const int64_t> chosen) {
  std::vector<LoD::Level> lengths(grouping.offsets().size());
  std::vector<std::pair<int64_t, int64_t>> ranges;  // of rows
  Dims dims = tensor.dims();
  dims.front() = 0;
  for (const int64_t sample : chosen) {
    auto first = static_cast<size_t>(sample);
    size_t last = first + 1;
    for (size_t level = 0; level < lengths.size(); ++level) {
      const LoD::Level& offsets = grouping.offsets()[level];
      for (size_t i = first; i < last; ++i) lengths[level].push_back(offsets[i + 1] - offsets[i]);
      first = static_cast<size_t>(offsets[first]);
      last = static_cast<size_t>(offsets[last]);
    }
    ranges.emplace_back(first, last);
    dims.front() += ranges.back().second - ranges.back().first;
  }

  LoDTensor batch(tensor.dtype(), dims);
  const int64_t row_bytes = Numel(std::span(dims).subspan(1)) * SizeOf(tensor.dtype());
  const auto from = tensor.bytes().begin();
  auto to = batch.bytes().begin();
  for (const auto& [first, last] : ranges) {
    to = std::copy(from + first * row_bytes, from + last * row_bytes, to);
  }
  return tensor.lod().empty() ? batch : batch.WithLoD(LoD::FromLengths(lengths));
}

}  // namespace

DataSet::DataSet(const Feeds& inputs, const DataSetOptions& options) : options_(options) {
  Require(options.batch_size >= 1, "DataSetOptions::batch_size is {}, expected at least 1",
          options.batch_size);
  Require(!inputs.empty(), "a data set needs at least one input");
  for (const auto& [name, tensor] : inputs) {
    if (tensor.rank() == 0) Fail("input \"{}\" is a scalar, and cannot be cut into batches", name);
    inputs_.push_back({name, tensor, tensor.lod()});
    AddToChecksum(tensor.bytes(), checksum_);
    for (const LoD::Level& level : tensor.lod().offsets()) {
      AddToChecksum(std::as_bytes(std::span(level)), checksum_);
    }
  }
  const auto sequences =
      std::ranges::find_if(inputs_, [](const Input& input) { return !input.samples.empty(); });
  const Input leader = sequences != inputs_.end() ? *sequences : inputs_.front();
  samples_ = CountSamples(leader.tensor, leader.samples);
  if (samples_ == 0) Fail("input \"{}\" has no samples", leader.name);

  for (Input& input : inputs_) {
    const int64_t count = CountSamples(input.tensor, input.samples);
    const std::vector<LoD> groupings =
        input.samples.empty() ? FindGroupings(input) : std::vector<LoD>();
    if (!GroupingsAgree(groupings, /*row_for_each=*/count == samples_)) {
      throw AmbiguousRowsError(
          input.name, Format("the {} of input \"{}\" can be divided among the {} in more than one "
                             "way, so it needs a LoD",
                             Count(count, "row"), input.name, Count(samples_, "sequence")));
    }
    if (count == samples_) continue;
    if (groupings.empty()) {
      Fail(R"(input "{}" has {}, but input "{}" has {})", input.name,
           Count(count, input.samples.empty() ? "row" : "sequence"), leader.name,
           Count(samples_, leader.samples.empty() ? "row" : "sequence"));
    }
    input.samples = groupings.front();
  }
}

std::vector<LoD> DataSet::FindGroupings(const Input& input) const {
  std::vector<LoD> groupings;
  for (const Input& other : inputs_) {
    std::vector<LoD::Level> lengths = other.tensor.lod().lengths();
    for (; !lengths.empty(); lengths.pop_back()) {
      if (std::reduce(lengths.back().begin(), lengths.back().end()) == input.tensor.dims().front())
        groupings.push_back(LoD::FromLengths(lengths));
    }
  }
  return groupings;
}

int64_t DataSet::BatchSize(int64_t step) const {
  return std::min(options_.batch_size, samples_ - step % steps_per_epoch() * options_.batch_size);
}

Feeds DataSet::Batch(int64_t step, int64_t first, int64_t end) {
  Require(step >= 0 && first >= 0 && first <= end && end <= BatchSize(step),
          "step {} has no samples from {} to {}", step, first, end);
  if (step / steps_per_epoch() != epoch_) Shuffle(step / steps_per_epoch());
  const auto start = order_.begin() + step % steps_per_epoch() * options_.batch_size;
  const std::span chosen(start + first, start + end);
  Feeds batch;
  for (const Input& input : inputs_)
    batch[input.name] = Gather(input.tensor, input.samples, chosen);
  return batch;
}

// The Fisher-Yates shuffle is written out because std::shuffle differs between standard libraries.
void DataSet::Shuffle(int64_t epoch) {
  epoch_ = epoch;
  order_.resize(static_cast<size_t>(samples_));
  std::iota(order_.begin(), order_.end(), 0);
  if (!options_.shuffle) return;
  std::seed_seq seeds{options_.seed, static_cast<uint32_t>(epoch)};
  std::mt19937_64 random(seeds);
  for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random() % i]);
}

}  // namespace skiff::data
