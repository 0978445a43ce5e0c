// Selections whose length depends on the data: where_index, masked_select, unique and
// unique_consecutive.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "operators/elementwise/broadcast.h"
#include "operators/index/family.h"

namespace skiff::ops {
namespace {

void InferWhereIndex(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kInt64, {Dim(), ctx.In("Condition").rank()}});
}

void ComputeWhereIndex(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const LoDTensor condition = ctx.In("Condition").value->Cast(DType::kBool);
  const std::span<const bool> holds = condition.data<bool>();
  const Dims strides = RowMajorStrides(condition.dims());
  Dims coordinates;
  for (int64_t i = 0; i < condition.numel(); ++i) {
    for (int axis = 0; holds[i] && axis < condition.rank(); ++axis) {
      coordinates.push_back(i / strides[axis] % condition.dims()[axis]);
    }
  }
  ctx.Output("Out",
             LoDTensor::From({std::ranges::count(holds, true), condition.rank()}, coordinates));
}

// The runs of `run` elements of `x` that begin at `starts`.
LoDTensor Collect(const LoDTensor& x, const Dims& starts, int64_t run, const Dims& dims) {
  LoDTensor out(x.dtype(), dims);
  const int64_t size = SizeOf(x.dtype());
  auto to = out.bytes().begin();
  for (const int64_t start : starts)
    to = std::copy_n(x.bytes().begin() + start * size, run * size, to);
  return out;
}

void InferMaskedSelect(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Y", {BroadcastMeta(ctx.In("X"), ctx.In("Mask"), -1).dtype, {Dim()}});
}

void ComputeMaskedSelect(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const Walk walk = WalkOverBoth(ctx.In("X"), ctx.In("Mask"), -1);
  const std::span<const bool> mask = ctx.In("Mask").value->data<bool>();
  Dims chosen;
  for (int64_t i = 0, count = walk.count(); i < count; ++i) {
    const Walk::Offsets at = walk.At(i);
    if (mask[at.second]) chosen.push_back(at.first);
  }
  ctx.Output("Y", Collect(*ctx.In("X").value, chosen, 1, {std::ssize(chosen)}));
}

void MaskedSelectGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  const Term everywhere =
      FullLike(x, 1).Then("cast", {{"out_dtype", static_cast<int>(DType::kBool)}});
  const Term mask = r.Apply("logical_and", {{"X", r.In("Mask")}, {"Y", everywhere}});
  const Term full = r.Apply("scatter_nd_add",
                            {{"X", r.Apply("expand_as_v2", {{"X", FullLike(x, 0)}, {"Y", mask}})},
                             {"Index", r.Apply("where_index", {{"Condition", mask}})},
                             {"Updates", r.In("Y@GRAD")}});
  r.Output("X@GRAD", r.Apply("expand_as_v2_grad", {{"X", x}, {"Y", mask}, {"Out@GRAD", full}}));
}

struct Unique {
  Dims axis;
  int64_t dtype;
  bool is_sorted;
  bool consecutive;  // Only neighbours are merged.
};

// Returns null if the operator compares single elements instead of slices.
std::optional<int> AxisOf(const Unique& attrs, const Operand& x) {
  Require(attrs.axis.size() <= 1, "axis is {}, expected one value or none", attrs.axis);
  if (attrs.axis.empty()) return std::nullopt;
  return NormalizeAxis("axis", attrs.axis[0], x.rank());
}

void InferUnique(const Unique& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::optional<int> axis = AxisOf(attrs, x);
  const auto dtype = static_cast<DType>(attrs.dtype);
  Shape shape = axis ? x.shape : Shape(1);
  shape[static_cast<size_t>(axis.value_or(0))] = {};
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("Index", {dtype, {axis ? x.dim(*axis) : Numel(x.shape)}});
  ctx.Output("Counts", {dtype, {Dim()}});
  if (!attrs.consecutive) ctx.Output("Indices", {dtype, {Dim()}});
}

// The lexicographic order of the slices along an axis. NaN is above every number.
std::function<bool(int64_t, int64_t)> OrderOfSlices(const LoDTensor& x, AroundAxis slices) {
  std::function<bool(int64_t, int64_t)> less;
  Visit(kNumbers, x.dtype(), [&]<typename T>() {
    less = [slices, items = x.data<T>()](int64_t i, int64_t j) {
      for (int64_t k = 0; k < slices.outer * slices.inner; ++k) {
        const int64_t first = k / slices.inner * slices.size * slices.inner + k % slices.inner;
        const Arithmetic<T> a = items[first + i * slices.inner];
        const Arithmetic<T> b = items[first + j * slices.inner];
        if (a < b || b < a) return a < b;
        if (std::isnan(a) != std::isnan(b)) return std::isnan(b);
      }
      return false;
    };
  });
  return less;
}

void ComputeUnique(const Unique& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::optional<int> axis = AxisOf(attrs, x);
  const AroundAxis slices = axis ? Around(x, *axis) : AroundAxis{1, x.numel(), 1};
  const auto less = OrderOfSlices(*x.value, slices);
  Dims order(static_cast<size_t>(slices.size));
  std::iota(order.begin(), order.end(), 0);
  if (!attrs.consecutive) std::ranges::stable_sort(order, less);

  Dims firsts;                  // the first slice of each group of equal slices
  Dims first_of(order.size());  // for each slice
  for (const int64_t i : order) {
    if (firsts.empty() || less(firsts.back(), i) || less(i, firsts.back())) firsts.push_back(i);
    first_of[i] = firsts.back();
  }
  if (!attrs.is_sorted) std::ranges::sort(firsts);
  Dims places(order.size());
  Dims counts(firsts.size());
  for (int64_t place = 0; const int64_t first : firsts) places[first] = place++;
  for (int64_t i = 0; i < slices.size; ++i) ++counts[places[i] = places[first_of[i]]];

  Dims starts;
  for (int64_t row = 0; row < slices.outer && slices.inner > 0; ++row) {
    for (const int64_t first : firsts) starts.push_back((row * slices.size + first) * slices.inner);
  }
  Dims dims = axis ? x.sizes() : Dims(1);
  dims[static_cast<size_t>(axis.value_or(0))] = std::ssize(firsts);
  ctx.Output("Out", Collect(*x.value, starts, slices.inner, dims));
  const auto output = [&](const char* slot, const Dims& values) {
    ctx.Output(slot,
               LoDTensor::From({std::ssize(values)}, values).Cast(static_cast<DType>(attrs.dtype)));
  };
  output("Index", places);
  output("Counts", counts);
  if (!attrs.consecutive) output("Indices", firsts);
}

constexpr SlotOptions kPlaces{.types = kIndices, .optional = true};

OpDefiner<Unique> DefineUnique(OpRegistry& ops, const char* type, const char* summary,
                               bool consecutive) {
  Unique fixed{};
  fixed.consecutive = consecutive;
  return ops.Define<Unique>(type, summary, fixed)
      .Types(kNumbers)
      .In("X")
      .Out("Out")
      .Out("Index", kPlaces)
      .Attr("axis", &Unique::axis, {})
      .Attr("dtype", &Unique::dtype, static_cast<int64_t>(DType::kInt64), Between(2, 3))
      .Ignore("return_inverse")
      .Ignore("return_counts")
      .Infer(InferUnique)
      .Compute(ComputeUnique);
}

}  // namespace

void RegisterSelections(OpRegistry& ops) {
  ops.Define("where_index", "The coordinates of the elements that are not zero, one in each row.")
      .In("Condition")
      .Out("Out", {.types = Types<int64_t>{}})
      .Infer(InferWhereIndex)
      .Compute(ComputeWhereIndex);

  ops.Define("masked_select",
             "The elements of X where Mask holds, as a vector. Both are broadcast.")
      .In("X")
      .In("Mask", {.types = Types<bool>{}})
      .Out("Y")
      .Infer(InferMaskedSelect)
      .Compute(ComputeMaskedSelect)
      .Grad({.of = {"X"}, .reads = {"Mask"}, .shapes = {"X"}})
      .Recipe(MaskedSelectGrad);

  DefineUnique(ops, "unique",
               "The distinct elements of X, or slices along axis: sorted, or in the order in "
               "which they first occur. Indices has where that is, Counts how often, and "
               "Index the place in Out of each item of X.",
               /*consecutive=*/false)
      .Out("Indices", kPlaces)
      .Out("Counts", kPlaces)
      .Attr("is_sorted", &Unique::is_sorted, false)
      .Ignore("return_index");
  DefineUnique(ops, "unique_consecutive", "As unique, but it merges only equal neighbours.",
               /*consecutive=*/true)
      .Out("Counts", kPlaces);
}

}  // namespace skiff::ops
