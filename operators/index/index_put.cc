// index_put, which is Python's x[indices] = value. A separate operator finds the elements' offsets,
// so that put_along_axis can do the writing and provide the gradients.

#include <algorithm>

#include "operators/common/walk.h"
#include "operators/index/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

// The offsets into X that one index selects, in a shape that broadcasts with the other indices.
struct IndexOffsets {
  Dims shape, offsets;
};

// The shape of x[indices], with at least one axis.
Shape IndexedShape(const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape shape(1, 1);
  int axis = 0;
  for (const Operand& index : ctx.InList("Indices")) {
    const bool is_mask = index.dtype == DType::kBool;
    const int axes = is_mask ? index.rank() : 1;
    Require(axis + axes <= x.rank(), "{} has the shape {}, with too few axes for {}", x, x.shape,
            index);
    if (is_mask) RequireShape(index, Shape(x.shape.begin() + axis, x.shape.begin() + axis + axes));
    axis += axes;
    const Shape own = is_mask ? Shape(1) : index.shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
  }
  std::ranges::fill(shape, Dim());
  shape.insert(shape.end(), x.shape.begin() + axis, x.shape.end());
  return shape;
}

// Advances `axis` past the axes that the index covers.
IndexOffsets OffsetsOf(const Operand& x, const Operand& index, int& axis) {
  IndexOffsets result{index.sizes(), {}};
  if (index.dtype == DType::kBool) {
    axis += index.rank();
    const int64_t stride = x.numel(axis, x.rank());
    for (int64_t i = 0; const bool holds : index.value->data<bool>()) {
      if (holds) result.offsets.push_back(i * stride);
      ++i;
    }
    result.shape = {std::ssize(result.offsets)};
    return result;
  }
  const int64_t extent = x.size(axis++);
  const int64_t stride = x.numel(axis, x.rank());
  const LoDTensor wide = index.value->Cast(DType::kInt64);
  for (const int64_t i : wide.data<int64_t>()) {
    Require(i >= -extent && i < extent, "{} holds {}, but its axis has the extent {}", index, i,
            extent);
    result.offsets.push_back((i < 0 ? i + extent : i) * stride);
  }
  return result;
}

IndexOffsets BroadcastSum(IndexOffsets a, IndexOffsets b) {
  const size_t rank = std::max(a.shape.size(), b.shape.size());
  for (Dims* shape : {&a.shape, &b.shape}) shape->insert(shape->begin(), rank - shape->size(), 1);
  IndexOffsets sum;
  for (size_t k = 0; k < rank; ++k) {
    Require(a.shape[k] == b.shape[k] || a.shape[k] == 1 || b.shape[k] == 1,
            "the indices have the shapes {} and {}, which do not broadcast", a.shape, b.shape);
    sum.shape.push_back(a.shape[k] == 1 ? b.shape[k] : a.shape[k]);
  }
  sum.offsets.resize(Numel(sum.shape));
  const Dims strides = RowMajorStrides(sum.shape);
  for (const IndexOffsets* part : {&a, &b}) {
    const Dims own = RowMajorStrides(part->shape);
    for (int64_t i = 0; i < std::ssize(sum.offsets); ++i) {
      int64_t at = 0;
      for (size_t k = 0; k < rank; ++k) at += i / strides[k] % part->shape[k] * own[k];
      sum.offsets[i] += part->offsets[at];
    }
  }
  return sum;
}

void ComputeIndexOffsets(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  IndexOffsets starts{{1}, {0}};
  int axis = 0;
  for (const Operand& index : ctx.InList("Indices"))
    starts = BroadcastSum(std::move(starts), OffsetsOf(x, index, axis));
  const int64_t run = x.numel(axis, x.rank());
  while (axis < x.rank()) starts.shape.push_back(x.size(axis++));
  LoDTensor out(DType::kInt64, starts.shape);
  auto to = out.data<int64_t>().begin();
  for (const int64_t start : starts.offsets) {
    for (int64_t i = 0; i < run; ++i) *to++ = start + i;
  }
  ctx.Output("Out", std::move(out));
}

struct IndexPut {
  bool accumulate;
};

void IndexPutRecipe(const IndexPut& attrs, Recipe& r) {
  const Term x = r.In("x");
  std::vector<Recipe::Argument> inputs = {{"X", x}};
  for (const Term& index : r.InList("indices")) inputs.push_back({"Indices", index});
  const Term offsets = r.Apply("index_offsets", inputs);
  const Term values = r.Apply(
      "expand_v2", {{"X", r.In("value")}, {"Shape", r.Apply("shape", {{"Input", offsets}})}});
  const auto flat = [](const Term& term) {
    return term.Then("flatten_contiguous_range", {{"start_axis", 0}, {"stop_axis", -1}});
  };
  const Term result = r.Apply(
      "put_along_axis", {{"Input", flat(x)}, {"Index", flat(offsets)}, {"Value", flat(values)}},
      {{"Axis", 0}, {"Reduce", attrs.accumulate ? "add" : "assign"}});
  r.Output("out", ReshapeLike(result, x));
}

}  // namespace

void RegisterIndexPut(OpRegistry& ops) {
  constexpr SlotOptions kIndexList{.types = Types<bool, int32_t, int64_t>{}, .list = true};
  ops.Define("index_offsets",
             "Where in X, counted in elements, each element of NumPy's X[Indices] lies.")
      .In("X", {.use = Use::kShape})
      .In("Indices", kIndexList)
      .Out("Out", {.types = Types<int64_t>{}})
      .Infer([](const NoAttrs& /*attrs*/, InferContext& ctx) {
        ctx.Output("Out", {DType::kInt64, IndexedShape(ctx)});
      })
      .Compute(ComputeIndexOffsets);

  ops.Define<IndexPut>("index_put",
                       "x after NumPy's x[indices] = value, or with accumulate +=, where repeated "
                       "indices all count. An index holds integers, or is a mask.")
      .In("x")
      .In("indices", kIndexList)
      .In("value")
      .Out("out")
      .Attr("accumulate", &IndexPut::accumulate, false)
      .Infer([](const IndexPut& /*attrs*/, InferContext& ctx) {
        ctx.Output("out", {ctx.In("x").dtype, ctx.In("x").shape});
      })
      .Recipe(IndexPutRecipe);
}

}  // namespace skiff::ops
