#include "executor/train/loss_form.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "executor/train/op_kinds.h"
#include "framework/attr_or.h"

namespace skiff {
namespace {

using Kind = LossForm::Kind;

bool ReducesBatch(const BlockDesc& block, const OpDesc& op) {
  if (IsOneOf(op, {"mean", "squared_l2_norm"})) return true;
  if (AttrOr(op, "reduce_all", false)) return true;
  const Dims axes = AttrOr<Dims>(op, "dim");
  const VarDesc* x = block.FindVar(op.Input("X").front());
  const int64_t first_from_end = x != nullptr ? -std::ssize(x->dims) : 0;
  return axes.empty() || std::ranges::count(axes, 0) + std::ranges::count(axes, first_from_end) > 0;
}

// A constant may be added to a mean, because the ranks' shares add up to 1. Added to a sum, it
// would be counted once for each rank.
LossForm FormOfSum(const std::vector<LossForm>& terms) {
  const auto count = [&](Kind kind) { return std::ranges::count(terms, kind, &LossForm::kind); };
  if (count(Kind::kSum) == std::ssize(terms)) return {Kind::kSum};
  if (count(Kind::kSum) + count(Kind::kMixed) > 0) return {Kind::kMixed};
  if (count(Kind::kOther) > 0) return {Kind::kOther};
  LossForm sum{std::ranges::max_element(terms, {}, &LossForm::kind)->kind};
  for (const LossForm& term : terms) {
    for (const LossForm::Divisor& divisor : term.divisors) {
      if (std::ranges::count(sum.divisors, divisor) == 0) sum.divisors.push_back(divisor);
    }
  }
  return sum;
}

bool IsLinear(const OpDesc& op) {
  return IsOneOf(op, {"assign", "cast", "mean", "reduce_mean", "reduce_sum", "reshape2", "scale",
                      "squeeze2", "unsqueeze2"});
}

// For an operator that reads values of single samples. They may be divided by a sum over the batch
// before they are added up, as in SSD's loss. Any other use of the whole batch differs by rank.
LossForm FormOfSamples(const BlockDesc& block, const OpDesc& op,
                       const std::vector<LossForm>& forms) {
  const LossForm& x = forms.front();
  const auto is_plain = [](const LossForm& form) {
    return form.kind <= Kind::kPerSample && form.divisors.empty();
  };
  if (op.Input("X").size() == 1 &&
      IsOneOf(op, {"mean", "reduce_mean", "reduce_sum", "squared_l2_norm"}) &&
      ReducesBatch(block, op)) {
    if (!is_plain(x))
      return op.type == "reduce_sum" ? LossForm{Kind::kMean, x.divisors} : LossForm{Kind::kOther};
    return op.type.ends_with("mean")
               ? LossForm{Kind::kMean, {{op.Input("X").front(), /*is_value=*/false}}}
               : LossForm{Kind::kSum};
  }
  if (std::ranges::all_of(forms, is_plain)) return {Kind::kPerSample};
  if (op.type == "elementwise_div" && is_plain(x) && forms.back().kind == Kind::kSum &&
      !op.Input("Y").empty())
    return {Kind::kPerSample, {{op.Input("Y").front(), /*is_value=*/true}}};
  const bool scales = IsLinear(op) || IsOneOf(op, {"elementwise_div", "elementwise_mul"});
  const bool keeps_divisor = scales && x.kind == Kind::kPerSample &&
                             AttrOr(op, "bias", 0.0f) == 0 &&
                             std::all_of(forms.begin() + 1, forms.end(), is_plain);
  return keeps_divisor ? x : LossForm{Kind::kOther};
}

// `forms` has the form of each input, with X first. At least one of them depends on the batch.
LossForm FormOfResult(const BlockDesc& block, const OpDesc& op,
                      const std::vector<LossForm>& forms) {
  const LossForm& x = forms.front();
  const LossForm& y = forms.back();
  const bool divides = op.type == "elementwise_div" && op.Input("Y").size() == 1;
  if (divides && x.kind == Kind::kSum && y.kind != Kind::kConstant)
    return {Kind::kMean, {{op.Input("Y").front(), /*is_value=*/true}}};
  if (IsOneOf(op, {"fill_any_like", "shape"}) && x.kind != Kind::kPerSample) return {};
  if (std::ranges::count(forms, Kind::kPerSample, &LossForm::kind) > 0)
    return FormOfSamples(block, op, forms);
  if (IsOneOf(op, {"elementwise_add", "elementwise_sub", "sum"})) return FormOfSum(forms);
  if (op.type == "elementwise_mul" && x.kind == Kind::kConstant) return y;
  if ((divides || op.type == "elementwise_mul") && y.kind == Kind::kConstant) return x;
  return IsLinear(op) && x.kind != Kind::kConstant ? x : LossForm{Kind::kOther};
}

}  // namespace

LossForm FormOf(const Program& program, const std::string& loss) {
  std::unordered_map<std::string, LossForm> known;
  for (const VarDesc& input : program.Inputs()) known[input.name] = {Kind::kPerSample};
  for (const OpDesc& op : program.global_block().ops) {
    if (op.IsFeedOrFetch()) continue;
    std::vector<LossForm> forms;
    for (const SlotDesc& slot : op.inputs) {
      for (const std::string& name : slot.vars)
        forms.insert(slot.name == "X" ? forms.begin() : forms.end(), known[name]);
    }
    const bool is_constant =
        std::ranges::count(forms, Kind::kConstant, &LossForm::kind) == std::ssize(forms);
    const LossForm form =
        is_constant ? LossForm{} : FormOfResult(program.global_block(), op, forms);
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) {
        if (name == loss) return form;
        known[name] = form;
      }
    }
  }
  return {};
}

}  // namespace skiff
