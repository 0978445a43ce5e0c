// The layer functions and the C++ operators for arithmetic and reductions.

#include "framework/check.h"
#include "operators/layers/append.h"
#include "skiff/layers.h"

namespace skiff::layers {
namespace {

Variable Reduce(const char* type, const Variable& x, const Ints& axes, bool keep_dim) {
  return Unary(type, x, {{"dim", axes}, {"keep_dim", keep_dim}, {"reduce_all", axes.empty()}});
}

}  // namespace

Variable MatMul(const Variable& x, const Variable& y, MatMulOptions options) {
  return Binary("matmul_v2", x, y,
                {{"trans_x", options.transpose_x}, {"trans_y", options.transpose_y}});
}

Variable Add(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_add", x, y, {{"axis", axis}});
}

Variable Subtract(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_sub", x, y, {{"axis", axis}});
}

Variable Multiply(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_mul", x, y, {{"axis", axis}});
}

Variable Divide(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_div", x, y, {{"axis", axis}});
}

Variable Scale(const Variable& x, float scale, float bias) {
  return Unary("scale", x, {{"scale", scale}, {"bias", bias}});
}

Variable Maximum(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_max", x, y, {{"axis", axis}});
}

Variable Minimum(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_min", x, y, {{"axis", axis}});
}

Variable Pow(const Variable& x, const Variable& y, int axis) {
  return Binary("elementwise_pow", x, y, {{"axis", axis}});
}

Variable Pow(const Variable& x, float exponent) { return Unary("pow", x, {{"factor", exponent}}); }

Variable Clip(const Variable& x, float low, float high) {
  return Unary("clip", x, {{"min", low}, {"max", high}});
}

Variable Sum(const std::vector<Variable>& terms) {
  Require(!terms.empty(), "sum: expected at least one term");
  Inputs inputs;
  for (const Variable& term : terms) inputs.emplace_back("X", term);
  return Append(terms.front().builder(), "sum", inputs, {});
}

Variable Abs(const Variable& x) { return Unary("abs", x); }

Variable Floor(const Variable& x) { return Unary("floor", x); }

Variable Square(const Variable& x) { return Unary("square", x); }

Variable Sqrt(const Variable& x) { return Unary("sqrt", x); }

Variable Rsqrt(const Variable& x) { return Unary("rsqrt", x); }

Variable Exp(const Variable& x) { return Unary("exp", x); }

Variable Log(const Variable& x) { return Unary("log", x); }

Variable Sin(const Variable& x) { return Unary("sin", x); }

Variable Cos(const Variable& x) { return Unary("cos", x); }

Variable Tanh(const Variable& x) { return Unary("tanh", x); }

Variable Mean(const Variable& x) { return Unary("mean", x); }

Variable ReduceSum(const Variable& x, const Ints& axes, bool keep_dim) {
  return Reduce("reduce_sum", x, axes, keep_dim);
}

Variable ReduceMean(const Variable& x, const Ints& axes, bool keep_dim) {
  return Reduce("reduce_mean", x, axes, keep_dim);
}

TopKResult TopK(const Variable& x, int k, int axis) {
  Builder& builder = x.builder();
  const std::string indices = builder.NewName("top_k_v2", ".tmp_1");
  const Variable values =
      Append(builder, "top_k_v2", {{"X", x}}, {{"k", k}, {"axis", axis}}, {{"Indices", {indices}}});
  return {values, builder.Var(indices)};
}

}  // namespace skiff::layers

namespace skiff {

Variable operator-(const Variable& x) { return layers::Scale(x, -1); }

Variable operator+(const Variable& x, const Variable& y) { return layers::Add(x, y); }
Variable operator+(const Variable& x, float y) { return layers::Scale(x, 1, y); }
Variable operator+(float x, const Variable& y) { return y + x; }

Variable operator-(const Variable& x, const Variable& y) { return layers::Subtract(x, y); }
Variable operator-(const Variable& x, float y) { return x + -y; }
Variable operator-(float x, const Variable& y) { return layers::Scale(y, -1, x); }

Variable operator*(const Variable& x, const Variable& y) { return layers::Multiply(x, y); }
Variable operator*(const Variable& x, float y) { return layers::Scale(x, y); }
Variable operator*(float x, const Variable& y) { return y * x; }

Variable operator/(const Variable& x, const Variable& y) { return layers::Divide(x, y); }
Variable operator/(const Variable& x, float y) { return x / layers::FillLike(x, y); }
Variable operator/(float x, const Variable& y) { return layers::FillLike(y, x) / y; }

}  // namespace skiff
