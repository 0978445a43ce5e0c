#include "operators/detection/images.h"

#include "framework/check.h"

namespace skiff::ops {

LoD::Level ImageOffsets(const Operand& rows, const Operand& counts) {
  if (!counts) {
    Require(!rows.lod.empty(),
            "{} has no LoD, expected a LoD or an input with the box count of each image", rows);
    return rows.lod.offsets().back();
  }
  LoD::Level offsets = {0};
  for (const int32_t count : counts.value->data<int32_t>()) {
    Require(count >= 0, "{} holds the negative count {}", counts, count);
    offsets.push_back(offsets.back() + count);
  }
  Require(offsets.back() == rows.size(0), "{} adds up to {}, but {} has {} rows", counts,
          offsets.back(), rows, rows.size(0));
  return offsets;
}

LoDTensor CountsOf(const LoD::Level& offsets) {
  const LoD::Level lengths = LoD::FromOffsets({offsets}).lengths().front();
  return LoDTensor::From({std::ssize(lengths)}, lengths).Cast(DType::kInt32);
}

}  // namespace skiff::ops
