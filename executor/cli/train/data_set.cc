#include "train/data_set.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <utility>

#include "fail.h"
#include "text.h"

namespace skiff::cli {
namespace {

int64_t CountSamples(const LoDTensor& tensor, const LoD& lod) {
  return lod.empty() ? tensor.dims().front() : std::ssize(lod.offsets().front()) - 1;
}

// The first row of each sample, and the end of the last.
LoD::Level RowOffsets(const LoD& lod) {
  LoD::Level rows = lod.offsets().front();
  for (const LoD::Level& level : std::span(lod.offsets()).subspan(1)) {
    for (int64_t& row : rows) row = level[static_cast<size_t>(row)];
  }
  return rows;
}

// Whether the rows form the same samples in every reading: as `groupings` say, and with
// `row_for_each`, as one row for each sample.
bool ReadingsAgree(const std::vector<LoD>& groupings, bool row_for_each) {
  if (groupings.empty()) return true;
  LoD::Level first = RowOffsets(groupings.front());
  if (row_for_each) std::iota(first.begin(), first.end(), 0);
  return std::ranges::all_of(groupings, [&](const LoD& lod) { return RowOffsets(lod) == first; });
}

// Takes eight bytes at a time, so that gigabytes do not hold up the start.
void AddToChecksum(std::span<const std::byte> bytes, uint64_t& checksum) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof(word), bytes.size() - at));
    checksum = (std::rotl(checksum, 29) ^ word) * 0x9E3779B97F4A7C15 + 1;
  }
}

// The `chosen` samples of `tensor`, which `grouping` forms from its rows.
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

DataSet::DataSet(const Feeds& inputs, int64_t batch_size, std::optional<uint32_t> seed)
    : batch_size_(batch_size), seed_(seed) {
  if (batch_size < 1) Fail("--batch_size is {}, expected at least 1", batch_size);
  if (inputs.empty()) Fail("train needs data, as NAME=FILE.npy for each input");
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
    if (!ReadingsAgree(groupings, /*row_for_each=*/count == samples_)) {
      Fail(
          "the {1} of input \"{0}\" can be divided among the {2} in more than one way; give "
          "{0}:lod= with the number of rows in each, such as 1,1,1",
          input.name, Count(count, "row"), Count(samples_, "sequence"));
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
  return std::min(batch_size_, samples_ - step % steps_per_epoch() * batch_size_);
}

Feeds DataSet::Batch(int64_t step, int64_t first, int64_t end) {
  if (step / steps_per_epoch() != epoch_) Shuffle(step / steps_per_epoch());
  const auto start = order_.begin() + step % steps_per_epoch() * batch_size_;
  const std::span chosen(start + first, start + end);
  Feeds batch;
  for (const Input& input : inputs_)
    batch[input.name] = Gather(input.tensor, input.samples, chosen);
  return batch;
}

// Fisher and Yates's method, written out because std::shuffle differs between standard libraries.
void DataSet::Shuffle(int64_t epoch) {
  epoch_ = epoch;
  order_.resize(static_cast<size_t>(samples_));
  std::iota(order_.begin(), order_.end(), 0);
  if (!seed_) return;
  std::seed_seq seeds{*seed_, static_cast<uint32_t>(epoch)};
  std::mt19937_64 random(seeds);
  for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random() % i]);
}

}  // namespace skiff::cli
