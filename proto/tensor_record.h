// One saved tensor. A variable's own file is one record, and a combined file is several.

#pragma once

#include <cstdint>
#include <istream>
#include <ostream>
#include <span>

#include "skiff/tensor.h"

namespace skiff {

// Reads records straight into tensors. No size in a record is trusted beyond the bytes that remain.
class RecordReader {
 public:
  // The stream must be seekable.
  explicit RecordReader(std::istream& stream);

  LoDTensor Read();
  int64_t remaining() const { return remaining_; }

 private:
  void RequireBytes(uint64_t count) const;
  void ReadBytes(std::span<std::byte> bytes);
  template <typename T>
  T ReadNumber();
  void ReadVersion();
  LoD ReadLoD();

  std::istream& stream_;
  int64_t remaining_ = 0;
};

void WriteRecord(const LoDTensor& tensor, std::ostream& stream);

}  // namespace skiff
