// New tensors that are recipes around other fills: fill_any, logspace, tril_indices and
// triu_indices.

#include "operators/common/terms.h"
#include "operators/tensor/arguments.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

struct FillAny {
  double value;
};

struct Logspace {
  int64_t dtype;
};

// As in Paddle, the bounds and the base are first rounded to the type of the result.
void LogspaceRecipe(const Logspace& attrs, Recipe& r) {
  const DType dtype = DTypeFrom("dtype", attrs.dtype);
  const auto wide = [&](const char* slot) {
    return CastTo(CastTo(r.In(slot), dtype), DType::kFloat64);
  };
  const Term exponents =
      r.Apply("linspace", {{"Start", wide("Start")}, {"Stop", wide("Stop")}, {"Num", r.In("Num")}});
  const Term base = wide("Base").Then("reshape2", {{"shape", Dims{1}}});
  r.Output("Out", CastTo(Combine("elementwise_pow", base, exponents), dtype));
}

struct TriangleIndices {
  bool lower;
  int64_t rows = 0, columns = 0, offset = 0, dtype = 0;
};

void TriangleIndicesRecipe(const TriangleIndices& attrs, Recipe& r) {
  const Term ones = r.Apply("fill_constant", {},
                            {{"shape", Dims{attrs.rows, attrs.columns}},
                             {"dtype", static_cast<int32_t>(DType::kBool)},
                             {"value", 1.0f}});
  const Term triangle =
      ones.Then("tril_triu", {{"diagonal", attrs.offset}, {"lower", attrs.lower}});
  const Term pairs = r.Apply("where_index", {{"Condition", triangle}});
  r.Output("out", CastTo(pairs.Then("transpose2", {{"axis", Dims{1, 0}}}),
                         static_cast<DType>(attrs.dtype)));
}

void DefineTriangleIndices(OpRegistry& ops, const char* type, const char* summary, bool lower) {
  ops.Define<TriangleIndices>(type, summary, {lower})
      .Out("out", {.types = kIndices})
      .Attr(lower ? "rows" : "row", &TriangleIndices::rows, 0, AtLeast(0))
      .Attr(lower ? "cols" : "col", &TriangleIndices::columns, 0, AtLeast(0))
      .Attr("offset", &TriangleIndices::offset, 0)
      .Attr("dtype", &TriangleIndices::dtype, static_cast<int64_t>(DType::kInt64), Between(2, 3))
      .ConstantIf([](const TriangleIndices&) { return true; })
      .Infer([](const TriangleIndices& attrs, InferContext& ctx) {
        ctx.Output("out", {static_cast<DType>(attrs.dtype), {2, Dim()}});
      })
      .Recipe(TriangleIndicesRecipe);
}

}  // namespace

void RegisterDerivedFills(OpRegistry& ops) {
  ops.Define<FillAny>("fill_any", "X, with every element set to value.")
      .In("X", {.use = Use::kShape})
      .Out("Out")
      .Attr("value", &FillAny::value, 0)
      .OrVariable()
      .ConstantIf([](const FillAny&) { return true; })
      .Infer(InferLikeX)
      .Recipe([](const FillAny&, Recipe& r) {
        r.Output("Out", r.Apply("fill_any_like", {{"X", r.In("X")}}, r.op().attrs));
      });

  constexpr SlotOptions kNumber{.types = kNumbers};
  ops.Define<Logspace>("logspace", "Base to the power of each value of linspace.")
      .In("Start", kNumber)
      .In("Stop", kNumber)
      .In("Num", {.types = kIndices, .use = Use::kValues})
      .In("Base", kNumber)
      .Out("Out", kNumber)
      .Attr("dtype", &Logspace::dtype, static_cast<int64_t>(DType::kFloat32), Between(0, 63))
      .ConstantIf([](const Logspace&) { return true; })
      .Infer([](const Logspace& attrs, InferContext& ctx) {
        ctx.Output("Out", {DTypeFrom("dtype", attrs.dtype), {IntFrom(ctx, "Num", 0)}});
      })
      .Recipe(LogspaceRecipe);

  DefineTriangleIndices(ops, "tril_indices",
                        "The rows, and then the columns, of a matrix's elements on and below "
                        "diagonal offset.",
                        /*lower=*/true);
  DefineTriangleIndices(ops, "triu_indices", "As tril_indices, but on and above it.",
                        /*lower=*/false);
}

}  // namespace skiff::ops
