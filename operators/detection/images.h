// Lists of boxes whose length depends on data, and which rows belong to which image.

#pragma once

#include <vector>

#include "skiff/op_context.h"
#include "skiff/op_def.h"

namespace skiff::ops {

// For a vector with a count for each image, which newer Paddle has in place of a LoD.
inline constexpr SlotOptions kCounts{.rank = 1, .types = Types<int32_t>{}, .optional = true};
inline constexpr SlotOptions kCountsList{
    .rank = 1, .types = Types<int32_t>{}, .optional = true, .list = true};

// For a rule: any number of rows, grouped by image.
inline TensorMeta RowsByImage(DType dtype, Dim columns) {
  return {dtype, {Dim(), columns}, LoD::Unknown(1)};
}

// Each image's first row and then the number of rows: from `counts` if present, else from the LoD.
LoD::Level ImageOffsets(const Operand& rows, const Operand& counts);

// The reverse, as int32.
LoDTensor CountsOf(const LoD::Level& offsets);

template <typename T>
LoDTensor RowsOf(const std::vector<T>& values, int64_t columns, const LoD::Level& offsets) {
  return LoDTensor::From({offsets.back(), columns}, values).WithLoD(LoD::FromOffsets({offsets}));
}

}  // namespace skiff::ops
