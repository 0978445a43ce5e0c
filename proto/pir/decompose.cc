// Most of these come only from Paddle's CUDA build. Its CPU build decomposes them as it exports.

#include "proto/pir/decompose.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

#include "framework/check.h"
#include "framework/paddle_attrs.h"

namespace skiff::pir {
namespace {

using Attrs = std::vector<AttrDesc>;

// Holds the operator to decompose, and emits the steps that replace it. Each step returns the name
// of its result.
class Steps {
 public:
  Steps(const Op& op, const Bindings& bindings, Writer& out)
      : op_(op), bindings_(bindings), out_(out) {}

  bool Has(size_t operand) const {
    return operand < op_.operands.size() && op_.operands[operand] != kAbsent;
  }
  const std::string& In(size_t operand) const { return bindings_.NameOf(OperandOf(op_, operand)); }
  DType TypeOf(const std::string& name) const { return out_.TypeOf(name); }
  const VarDesc& ResultType() const { return pir::TypeOf(op_); }

  template <typename T>
  T Attr(std::string_view name) {
    read_.push_back(name);
    return AttributeAs<T>(AttrOf(op_, name));
  }
  Ints IntsAttr(std::string_view name) {
    read_.push_back(name);
    return IntsOf(AttrOf(op_, name));
  }
  void Ignore(std::string_view name) { read_.push_back(name); }

  // The step's result is declared with the type and shape of `like`.
  std::string Apply(std::string type, std::vector<SlotDesc> inputs, Attrs attrs, VarDesc like,
                    std::string output = "Out") {
    std::string name = out_.Temporary(std::move(like));
    out_.Emit(
        {std::move(type), std::move(inputs), {{std::move(output), {name}}}, std::move(attrs)});
    return name;
  }
  std::string Unary(std::string type, const std::string& x, Attrs attrs = {}) {
    return Apply(std::move(type), {{"X", {x}}}, std::move(attrs), out_.Like(x));
  }
  std::string Binary(std::string type, const std::string& x, const std::string& y,
                     Attrs attrs = {}) {
    return Apply(std::move(type), {{"X", {x}}, {"Y", {y}}}, std::move(attrs), out_.Like(x));
  }
  std::string Cast(const std::string& x, DType dtype) {
    if (TypeOf(x) == dtype) return x;
    std::string name = out_.Temporary(out_.Like(x, dtype));
    out_.Cast(x, name);
    return name;
  }
  std::string FullLike(const std::string& x, float value) {
    return Unary("fill_any_like", x, {{"value", value}});
  }
  std::string Where(const std::string& condition, const std::string& x, const std::string& y) {
    return Apply("where", {{"Condition", {condition}}, {"X", {x}}, {"Y", {y}}}, {}, out_.Like(y));
  }
  // Empty `axes` reduce over all axes.
  std::string Reduce(std::string type, const std::string& x, const Ints& axes, bool keep_dim) {
    VarDesc like = keep_dim ? out_.Like(x) : OfType(TypeOf(x), ResultType().dims);
    std::ranges::fill(like.dims, -1);
    return Apply(std::move(type), {{"X", {x}}},
                 {{"dim", axes}, {"keep_dim", keep_dim}, {"reduce_all", axes.empty()}}, like);
  }
  std::string Numel(const std::string& x) {
    return Cast(Apply("size", {{"Input", {x}}}, {}, OfType(DType::kInt64)), DType::kFloat64);
  }
  int Rank(const std::string& x) const { return static_cast<int>(out_.Like(x).dims.size()); }

  void Give(const std::string& name, size_t result = 0) {
    const std::string& target = bindings_.NameOf(At(op_.results, result, "results").id);
    out_.Assign(Cast(name, TypeOf(target)), target);
  }

  void RefuseUnreadAttrs() const {
    for (const AttrDesc& attr : op_.attrs) {
      if (std::ranges::count(read_, attr.name) == 0 && !IsInertAttr(attr.name))
        Fail(ErrorKind::kUnsupported, "unknown attribute {}", attr.name);
    }
  }

 private:
  const Op& op_;
  const Bindings& bindings_;
  Writer& out_;
  std::vector<std::string_view> read_;
};

void Shape64(Steps& s) {
  s.Give(s.Apply("shape", {{"Input", {s.In(0)}}}, {}, OfType(DType::kInt32, s.ResultType().dims)));
}

// `range` has one type for its operands and its result.
void Arange(Steps& s) {
  s.Ignore("dtype");
  DType common = s.ResultType().dtype;
  for (size_t i = 0; i < 3; ++i) {
    if (s.TypeOf(s.In(i)) != s.ResultType().dtype) common = DType::kFloat64;
  }
  std::vector<SlotDesc> bounds;
  for (const char* slot : {"Start", "End", "Step"})
    bounds.push_back({slot, {s.Cast(s.In(bounds.size()), common)}});
  s.Give(s.Apply("range", bounds, {}, OfType(common, s.ResultType().dims)));
}

// As arange, but the end is included: there are ⌊(end - start) / step + 1⌋ values. Paddle works
// that out in float32 if the result is, which decides whether a fractional step reaches the end.
void InclusiveRange(Steps& s) {
  s.Ignore("dtype");
  const std::string start = s.Cast(s.In(0), DType::kFloat64);
  const std::string step = s.Cast(s.In(2), DType::kFloat64);
  const auto operand = [&](size_t i) {
    const bool is_float32 = s.ResultType().dtype == DType::kFloat32;
    return s.Cast(s.In(i), is_float32 ? DType::kFloat32 : DType::kFloat64);
  };
  const std::string span = s.Binary("elementwise_sub", operand(1), operand(0));
  const std::string steps = s.Binary("elementwise_div", span, operand(2));
  const std::string count =
      s.Cast(s.Unary("floor", s.Unary("scale", steps, {{"bias", 1.0f}})), DType::kFloat64);
  const std::string places = s.Apply(
      "range",
      {{"Start", {s.FullLike(count, 0)}}, {"End", {count}}, {"Step", {s.FullLike(count, 1)}}}, {},
      OfType(DType::kFloat64, s.ResultType().dims));
  s.Give(s.Binary("elementwise_add", s.Binary("elementwise_mul", places, step), start));
}

// `where` broadcasts nothing, so each operand is added to zeros of the result's shape. They are
// negative zeros, whose addition changes no number.
void MaskedFill(Steps& s) {
  const auto spread = [&](const std::string& name, const std::string& zeros) {
    return s.Apply("elementwise_add", {{"X", {zeros}}, {"Y", {s.Cast(name, s.TypeOf(zeros))}}}, {},
                   s.ResultType());
  };
  const std::string mask = spread(s.In(1), s.FullLike(s.In(0), 0));
  const std::string zeros = s.FullLike(mask, -0.0f);
  s.Give(s.Where(s.Cast(mask, DType::kBool), spread(s.In(2), zeros), spread(s.In(0), zeros)));
}

void TruncatedDivision(Steps& s) {
  s.Give(s.Unary("trunc", s.Apply("elementwise_div", {{"X", {s.In(0)}}, {"Y", {s.In(1)}}}, {},
                                  s.ResultType())));
}

void Linear(Steps& s) {
  const std::string product =
      s.Apply("matmul_v2", {{"X", {s.In(0)}}, {"Y", {s.In(1)}}},
              {{"trans_y", s.Attr<bool>("transpose_weight")}}, s.ResultType());
  s.Give(s.Binary("elementwise_add", product, s.In(2)));
}

void ConvWithBias(Steps& s, const char* type) {
  const auto layout = s.Attr<std::string>("data_format");
  Attrs attrs = {{"data_format", layout},
                 {"groups", Saturate<int32_t>(static_cast<double>(s.Attr<int64_t>("groups")))},
                 {"padding_algorithm", s.Attr<std::string>("padding_algorithm")}};
  for (const char* list : {"dilations", "paddings", "strides"})
    attrs.push_back({list, s.IntsAttr(list)});
  const std::string product =
      s.Apply(type, {{"Input", {s.In(0)}}, {"Filter", {s.In(1)}}}, attrs, s.ResultType(), "Output");
  const Attrs channels = {{"axis", layout.ends_with('C') ? -1 : 1}};
  s.Give(s.Has(2) ? s.Binary("elementwise_add", product, s.In(2), channels) : product);
}

// Casts float16 to float32, in which sums are computed.
std::string Widened(Steps& s, const std::string& x) {
  return IsHalf(s.TypeOf(x)) ? s.Cast(x, DType::kFloat32) : x;
}

// Σ (x - mean)² / max(n - correction, 0).
std::string Variance(Steps& s) {
  s.Ignore("unbiased");  // Paddle has turned it into the correction.
  const std::string x = Widened(s, s.In(0));
  const Ints axes = s.IntsAttr("axis");
  const std::string centred =
      s.Binary("elementwise_sub", x, s.Reduce("reduce_mean", x, axes, /*keep_dim=*/true));
  const std::string sum =
      s.Reduce("reduce_sum", s.Unary("square", centred), axes, s.Attr<bool>("keepdim"));
  const std::string n = s.Binary("elementwise_div", s.Numel(x), s.Numel(sum));
  const std::string freedom =
      s.Unary("relu", s.Unary("scale", n, {{"bias", -s.Attr<float>("correction")}}));
  return s.Binary("elementwise_div", sum, s.Cast(freedom, s.TypeOf(x)));
}

void NanSum(Steps& s) {
  s.Ignore("dtype");  // It is the type of the result.
  std::string x = s.In(0);
  if (IsFloat(s.TypeOf(x))) {
    const std::string is_nan =
        s.Apply("isnan_v2", {{"X", {x}}}, {}, OfType(DType::kBool, Dims(s.Rank(x), -1)));
    x = s.Where(is_nan, s.FullLike(x, 0), x);
  }
  s.Give(s.Reduce("reduce_sum", s.Cast(x, s.ResultType().dtype), s.IntsAttr("axis"),
                  s.Attr<bool>("keepdim")));
}

void ExtremeWithIndex(Steps& s, const std::string& extreme) {
  const auto axis = s.Attr<int64_t>("dim");
  const bool flatten = s.Attr<bool>("flatten");
  const bool keep_dim = s.Attr<bool>("keepdim");
  const Ints axes = flatten ? Ints() : Ints{Saturate<int32_t>(static_cast<double>(axis))};
  s.Give(s.Reduce("reduce_" + extreme, s.In(0), axes, keep_dim));
  s.Give(s.Apply("arg_" + extreme, {{"X", {s.In(0)}}},
                 {{"axis", axis}, {"flatten", flatten}, {"keepdims", keep_dim}},
                 OfType(DType::kInt64, s.ResultType().dims)),
         1);
}

void RmsNorm(Steps& s) {
  const std::string x = Widened(s, s.In(0));
  Ints axes(s.IntsAttr("normalized_shape").size());
  std::iota(axes.begin(), axes.end(), -static_cast<int32_t>(axes.size()));
  const std::string mean = s.Reduce("reduce_mean", s.Unary("square", x), axes, /*keep_dim=*/true);
  const std::string inverse =
      s.Unary("rsqrt", s.Unary("scale", mean, {{"bias", s.Attr<float>("epsilon")}}));
  const std::string y = s.Binary("elementwise_mul", x, inverse);
  s.Give(s.Has(1) ? s.Binary("elementwise_mul", y, Widened(s, s.In(1))) : y);
}

// softmax(scale × Q Kᵀ + bias) V, of operands that are [batch, tokens, heads, depth].
void Attention(Steps& s) {
  for (size_t operand = 4; operand < 8; ++operand) {
    if (s.Has(operand)) Fail(ErrorKind::kUnsupported, "packed sequences are not supported");
  }
  if (const bool is_test = s.Attr<bool>("is_test"); s.Attr<double>("dropout_p") != 0 && !is_test)
    Fail(ErrorKind::kUnsupported, "attribute dropout_p is not supported unless is_test is true");
  const VarDesc any = OfType(s.ResultType().dtype, Dims(4, -1));
  const auto swap_heads = [&](const std::string& x) {
    return s.Apply("transpose2", {{"X", {x}}}, {{"axis", Ints{0, 2, 1, 3}}}, any);
  };
  const std::string query = swap_heads(s.In(0));
  std::string scores = s.Binary("matmul_v2", query, swap_heads(s.In(1)), {{"trans_y", true}});
  if (const auto scale = s.Attr<float>("scale"); scale >= 0) {
    scores = s.Unary("scale", scores, {{"scale", scale}});
  } else {  // The scale defaults to 1 / √depth.
    const std::string shape =
        s.Apply("shape", {{"Input", {query}}}, {}, OfType(DType::kInt32, {4}));
    const std::string depth = s.Apply("slice", {{"Input", {shape}}},
                                      {{"axes", Ints{0}}, {"starts", Ints{3}}, {"ends", Ints{4}}},
                                      OfType(DType::kInt32, {1}));
    scores = s.Binary("elementwise_mul", scores, s.Unary("rsqrt", s.Cast(depth, any.dtype)));
  }
  if (s.Has(3)) scores = s.Binary("elementwise_add", scores, s.In(3));
  if (s.Attr<bool>("causal")) {
    const std::string hidden = s.FullLike(scores, std::numeric_limits<float>::lowest());
    scores = s.Binary("elementwise_add", scores,
                      s.Unary("tril_triu", hidden, {{"diagonal", 1}, {"lower", false}}));
  }
  const std::string weights = s.Unary("softmax", scores);
  s.Give(swap_heads(s.Binary("matmul_v2", weights, swap_heads(s.In(2)))));
}

struct Decomposition {
  std::string_view name;
  void (*write)(Steps&);
};

constexpr auto kDecompositions = std::to_array<Decomposition>({
    {"pd_op.arange", Arange},
    {"pd_op.depthwise_conv2d_bias", [](Steps& s) { ConvWithBias(s, "depthwise_conv2d"); }},
    {"pd_op.depthwise_conv3d_bias", [](Steps& s) { ConvWithBias(s, "conv3d"); }},
    {"pd_op.linear_v2", Linear},
    {"pd_op.masked_fill", MaskedFill},
    {"pd_op.max_with_index", [](Steps& s) { ExtremeWithIndex(s, "max"); }},
    {"pd_op.memory_efficient_attention", Attention},
    {"pd_op.min_with_index", [](Steps& s) { ExtremeWithIndex(s, "min"); }},
    {"pd_op.nansum", NanSum},
    {"pd_op.range_v2", InclusiveRange},
    {"pd_op.rms_norm", RmsNorm},
    {"pd_op.shape64", Shape64},
    {"pd_op.std", [](Steps& s) { s.Give(s.Unary("sqrt", Variance(s))); }},
    {"pd_op.trunc_divide", TruncatedDivision},
    {"pd_op.var", [](Steps& s) { s.Give(Variance(s)); }},
});

}  // namespace

bool Decompose(const Op& op, const Bindings& bindings, Writer& out) {
  const auto* found = std::ranges::find(kDecompositions, op.name, &Decomposition::name);
  if (found == kDecompositions.end()) return false;
  Steps steps(op, bindings, out);
  found->write(steps);
  steps.RefuseUnreadAttrs();
  return true;
}

}  // namespace skiff::pir
