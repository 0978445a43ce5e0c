// Helpers for lists of boxes whose length depends on data, and for assigning their rows to images.

#pragma once

#include <vector>

#include "skiff/op_context.h"
#include "skiff/op_def.h"

namespace skiff::ops {

// The slot options for a vector of box counts per image, which newer Paddle uses instead of a LoD.
inline constexpr SlotOptions kCounts{.rank = 1, .types = Types<int32_t>{}, .optional = true};
inline constexpr SlotOptions kCountsList{
    .rank = 1, .types = Types<int32_t>{}, .optional = true, .list = true};

// For a shape rule: the metadata of an unknown number of rows, grouped by image.
inline TensorMeta RowsByImage(DType dtype, Dim columns) {
  return {dtype, {Dim(), columns}, LoD::Unknown(1)};
}

// Returns the first row of each image, followed by the number of rows. They come from `counts` if
// it is present, and otherwise from the LoD.
LoD::Level ImageOffsets(const Operand& rows, const Operand& counts);

// Converts such offsets back into int32 counts.
LoDTensor CountsOf(const LoD::Level& offsets);

template <typename T>
LoDTensor RowsOf(const std::vector<T>& values, int64_t columns, const LoD::Level& offsets) {
  return LoDTensor::From({offsets.back(), columns}, values).WithLoD(LoD::FromOffsets({offsets}));
}

}  // namespace skiff::ops
