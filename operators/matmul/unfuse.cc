#include "operators/matmul/unfuse.h"

#include <limits>
#include <string>
#include <utility>

#include "operators/common/fused_attrs.h"

namespace skiff::ops {
namespace {

constexpr int64_t kToTheEnd = std::numeric_limits<int32_t>::max();

Term FusedReshape(const Term& x, const std::string& slot) {
  const auto shape = AttrOr<Dims>(x.recipe().op(), "fused_reshape_" + slot);
  return shape.empty() ? x : x.Then("reshape2", {{"shape", shape}});
}

Term FusedTranspose(const Term& x, const std::string& slot) {
  const auto order = AttrOr<Dims>(x.recipe().op(), "fused_transpose_" + slot);
  return order.empty() ? x : x.Then("transpose2", {{"axis", order}});
}

// The extents of the axes [first, end) of `x`, which may count from the end.
Term ExtentsOf(const Term& x, int64_t first, int64_t end) {
  Recipe& r = x.recipe();
  return r.Apply("slice", {{"Input", r.Apply("shape", {{"Input", x}})}},
                 {{"axes", Dims{0}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
}

// `x` with its last `count` axes replaced by axes of these extents.
Term ReshapeLastAxes(const Term& x, int64_t count, const std::vector<Term>& extents) {
  std::vector<Recipe::Argument> parts = {{"X", ExtentsOf(x, 0, -count)}};
  for (const Term& extent : extents) parts.push_back({"X", extent});
  return x.recipe().Apply("reshape2", {{"X", x}, {"Shape", x.recipe().Apply("concat", parts)}});
}

// The columns of X are split into heads of k columns each. Y is split too: by rows if it has as
// many as X has columns, and by columns if it has k rows. The products stand side by side. Both
// forms are one sum, with the heads as a × b: Y's rows are a × k, and its columns b × n.
Term ProductOfHeads(const MatMul& attrs, const Term& x, const Term& y, int64_t heads) {
  const auto rows_and_columns = [](const Term& matrices, bool transposed) {
    const Term first = ExtentsOf(matrices, -2, -1);
    const Term second = ExtentsOf(matrices, -1, kToTheEnd);
    return transposed ? std::pair(second, first) : std::pair(first, second);
  };
  const auto [m, x_columns] = rows_and_columns(x, attrs.transpose_x);
  const auto [y_rows, y_columns] = rows_and_columns(y, attrs.transpose_y);
  const Term count = FullLike(m, static_cast<float>(heads));
  const Term k = x_columns / count;
  const Term a = y_rows / k;
  const Term b = count / a;
  const Term n = y_columns / b;
  using Terms = std::vector<Term>;
  const Term left =
      ReshapeLastAxes(x, 2, attrs.transpose_x ? Terms{a, b, k, m} : Terms{m, a, b, k});
  const Term right =
      ReshapeLastAxes(y, 2, attrs.transpose_y ? Terms{b, n, a, k} : Terms{a, k, b, n});
  const std::string equation = Format("...{},...{}->...mabn", attrs.transpose_x ? "abkm" : "mabk",
                                      attrs.transpose_y ? "bnak" : "akbn");
  const Term products = x.recipe().Apply("einsum", {{"Operands", left}, {"Operands", right}},
                                         {{"equation", equation}});
  return ReshapeLastAxes(products, 3, {count * n}) * attrs.alpha;
}

}  // namespace

void UnfuseMatMul(const MatMul& attrs, Recipe& r) {
  const auto heads = AttrOr<int64_t>(r.op(), "head_number", 1);
  Require(heads >= 1 && heads < (1 << 24), "attribute head_number is {}, expected from 1 to 2²⁴",
          heads);
  const Term x = FusedTranspose(FusedReshape(r.In("X"), "X"), "X");
  const Term y = FusedTranspose(FusedReshape(r.In("Y"), "Y"), "Y");
  const std::vector<Recipe::Argument> factors = {{"X", x}, {"Y", y}};
  const Term product = heads > 1 ? ProductOfHeads(attrs, x, y, heads)
                                 : r.Apply(r.op().type, factors, UnfusedAttrs(r.op()));
  r.Output("Out", FusedReshape(FusedTranspose(product, "Out"), "Out"));
}

}  // namespace skiff::ops
