#include "operators/common/terms.h"

#include <charconv>
#include <memory>

#include "framework/check.h"

namespace skiff::ops {

Term CastTo(const Term& x, DType dtype) {
  return x.Then("cast", {{"out_dtype", static_cast<int32_t>(dtype)}});
}

// The gradient of a cast converts back to the type of its input.
Term CastLike(const Term& x, const Term& like) {
  constexpr DType kWidest = DType::kFloat64;
  return x.recipe().Apply("cast_grad", {{"X", like}, {"Out@GRAD", x}},
                          {{"out_dtype", static_cast<int32_t>(kWidest)}});
}

Term RequireLike(const Term& x, const Term& like) {
  return x.recipe().Apply("assign_grad", {{"X", like}, {"Out@GRAD", x}});
}

Term Filled(const Term& like, double value) {
  return like.Then("fill_any_like", {{"value", value}});
}

Term Filled(const Term& like, double value, DType dtype) {
  return like.Then("fill_any_like", {{"value", value}, {"dtype", static_cast<int32_t>(dtype)}});
}

Term Select(const Term& condition, const Term& x, const Term& y) {
  return condition.recipe().Apply("where", {{"Condition", condition}, {"X", x}, {"Y", y}});
}

Term CommonShape(std::initializer_list<Term> terms) {
  Term sum;
  for (const Term& term : terms) sum = sum + Filled(term, 0, DType::kUint8);
  return sum;
}

Term ExpandLike(const Term& x, const Term& like) {
  return x.recipe().Apply("expand_as_v2", {{"X", x}, {"Y", like}});
}

Term SumLike(const Term& x, const Term& like) {
  return x.recipe().Apply("expand_as_v2_grad", {{"X", like}, {"Y", x}, {"Out@GRAD", x}});
}

Term Flattened(const Term& x) {
  return x.Then("flatten_contiguous_range", {{"start_axis", 0}, {"stop_axis", -1}});
}

Term SumAlong(const Term& x, int64_t axis) {
  return x.Then("reduce_sum", {{"dim", Dims{axis}}, {"keep_dim", true}});
}

Term SumOfAll(const Term& x) { return x.Then("reduce_sum", {{"reduce_all", true}}); }

Term WithoutWrapping(const Term& indices) {
  const Term wide = CastTo(indices, DType::kInt64);
  return Select(Combine("less_than", wide, Filled(wide, 0)), Filled(wide, -0x1p62), wide);
}

double NumberIn(const OpDesc& op, std::string_view name, double fallback) {
  const Attribute* value = op.FindAttr(name);
  if (value == nullptr) return fallback;
  if (const auto* text = std::get_if<std::string>(value)) {
    double number = 0;
    const char* last = std::to_address(text->end());
    const auto [end, error] = std::from_chars(text->data(), last, number);
    Require(error == std::errc() && end == last, "{} is \"{}\", expected a number", name, *text);
    return number;
  }
  if (std::holds_alternative<int32_t>(*value) || std::holds_alternative<int64_t>(*value))
    return static_cast<double>(AttributeAs<int64_t>(*value));
  return Within(Format("attribute {}", name), [&] { return AttributeAs<double>(*value); });
}

}  // namespace skiff::ops
