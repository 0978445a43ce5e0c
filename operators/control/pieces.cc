#include "operators/control/pieces.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"

namespace skiff::ops {

int64_t CountPieces(const LoDTensor& tensor, int level) {
  const LoD& lod = tensor.lod();
  Require(tensor.rank() > 0 && level <= lod.levels(), "a tensor of {} has no LoD level {}",
          tensor.meta(), level);
  return level == lod.levels() ? tensor.dims()[0] : std::ssize(lod.offsets()[level]) - 1;
}

LoDTensor JoinPieces(std::span<const Piece> pieces, const LoDTensor& like, int level,
                     std::vector<LoD::Level> outer) {
  CountPieces(like, level);
  const int depth = like.lod().levels() - level;
  const size_t first_own = outer.size();
  outer.resize(first_own + depth);
  Dims dims = like.dims();
  dims[0] = 0;
  const auto row = std::span(dims).subspan(1);
  const int64_t row_bytes = Numel(row) * SizeOf(like.dtype());

  std::vector<std::span<const std::byte>> runs;
  for (const auto& [tensor, from, index] : pieces) {
    const int64_t count = CountPieces(*tensor, from);
    Require(index >= 0 && index < count,
            "a tensor has {} rows or sequences, so the index {} is out of range", count, index);
    Require(tensor->dtype() == like.dtype() && tensor->lod().levels() - from == depth &&
                std::ranges::equal(std::span(tensor->dims()).subspan(1), row),
            "the parts of {} and of {} differ in type, row shape or LoD depth", tensor->meta(),
            like.meta());
    int64_t begin = index;
    int64_t end = index + 1;
    for (int k = 0; k < depth; ++k) {
      const LoD::Level& offsets = tensor->lod().offsets()[from + k];
      for (int64_t i = begin; i < end; ++i)
        outer[first_own + k].push_back(offsets[i + 1] - offsets[i]);
      begin = offsets[begin];
      end = offsets[end];
    }
    runs.push_back(tensor->bytes().subspan(begin * row_bytes, (end - begin) * row_bytes));
    dims[0] += end - begin;
  }

  LoDTensor joined(like.dtype(), dims);
  auto to = joined.bytes().begin();
  for (const std::span<const std::byte> run : runs) to = std::ranges::copy(run, to).out;
  return joined.WithLoD(LoD::FromLengths(outer));
}

}  // namespace skiff::ops
