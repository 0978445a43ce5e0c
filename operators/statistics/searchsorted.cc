#include <algorithm>

#include "operators/statistics/family.h"
#include "operators/statistics/keys.h"

namespace skiff::ops {
namespace {

struct SearchSorted {
  bool out_int32, right;

  DType dtype() const { return out_int32 ? DType::kInt32 : DType::kInt64; }
};

void InferSearchSorted(const SearchSorted& attrs, InferContext& ctx) {
  const Operand& sorted = ctx.In("SortedSequence");
  const Operand& values = ctx.In("Values");
  Require(sorted.rank() > 0, "{} is a scalar, expected rank 1 or more", sorted);
  if (sorted.rank() > 1) {
    Shape rows = sorted.shape;
    rows.back() = {};
    RequireShape(values, rows);
  }
  ctx.Output("Out", {attrs.dtype(), values.shape});
}

void ComputeSearchSorted(const SearchSorted& attrs, ComputeContext& ctx) {
  const Operand& sorted = ctx.In("SortedSequence");
  const Operand& values = ctx.In("Values");
  const std::vector<Key> boundaries = KeysOf(sorted);
  const int64_t length = sorted.size(-1);
  Dims places;
  for (const Key key : KeysOf(values)) {
    const int64_t row = sorted.rank() == 1 ? 0 : std::ssize(places) / values.size(-1);
    // This is written out because the standard searches are undefined if the row is not sorted.
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const Key boundary = boundaries[row * length + middle];
      if (attrs.right ? !IsBelow(key, boundary) : IsBelow(boundary, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    places.push_back(low);
  }
  ctx.Output("Out", LoDTensor::From(values.sizes(), places).Cast(attrs.dtype()));
}

}  // namespace

void RegisterSearchSorted(OpRegistry& ops) {
  ops.Define<SearchSorted>("searchsorted",
                           "For each of Values, the number of elements below it in its row of "
                           "SortedSequence, or in the only one. With right, equal ones count too.")
      .In("SortedSequence", {.types = kNumbers})
      .In("Values", {.types = kNumbers})
      .Out("Out", {.types = kIndices})
      .Attr("out_int32", &SearchSorted::out_int32, false)
      .Attr("right", &SearchSorted::right, false)
      .Infer(InferSearchSorted)
      .Compute(ComputeSearchSorted);
}

}  // namespace skiff::ops
