#include "skiff/recipe.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "skiff/op_registry.h"

namespace skiff {

Recipe& Term::recipe() const {
  Require(recipe_ != nullptr, "an input that its recipe needs is missing");
  return *recipe_;
}

Term Term::Then(const std::string& type, std::vector<AttrDesc> attrs) const {
  return recipe().Apply(type, {{"X", *this}}, std::move(attrs));
}

Term Combine(const std::string& type, const Term& x, const Term& y, int axis) {
  return x.recipe().Apply(type, {{"X", x}, {"Y", y}}, {{"axis", axis}});
}

Term operator+(const Term& x, const Term& y) {
  if (x && y) return Combine("elementwise_add", x, y);
  return x ? x : y;
}

Term operator-(const Term& x, const Term& y) {
  return x && y ? Combine("elementwise_sub", x, y) : x + -y;
}

Term operator*(const Term& x, const Term& y) {
  return x && y ? Combine("elementwise_mul", x, y) : Term();
}

Term operator/(const Term& x, const Term& y) { return x ? Combine("elementwise_div", x, y) : x; }

Term operator-(const Term& x) { return x * -1; }

Term operator*(const Term& x, float factor) {
  return x && factor != 1 ? x.Then("scale", {{"scale", factor}}) : x;
}

Term operator+(const Term& x, float shift) { return x.Then("scale", {{"bias", shift}}); }

Term operator-(float minuend, const Term& x) {
  return x.Then("scale", {{"scale", -1.0f}, {"bias", minuend}});
}

Term FullLike(const Term& x, float value) { return x.Then("fill_any_like", {{"value", value}}); }

Term Recipe::In(std::string_view slot) {
  const std::vector<Term> terms = InList(slot);
  return terms.empty() ? Term() : terms.front();
}

std::vector<Term> Recipe::InList(std::string_view slot) {
  std::vector<Term> terms;
  for (const std::string& name : op_.Input(slot)) {
    terms.push_back(name == kNoVariable ? Term() : Term(*this, name));
  }
  return terms;
}

Term Recipe::Apply(const std::string& type, const std::vector<Argument>& inputs,
                   std::vector<AttrDesc> attrs, std::string_view output) {
  const OpDef& def = registry_.Get(type);
  OpDesc step{.type = type, .attrs = std::move(attrs)};
  for (const auto& [slot, term] : inputs) {
    if (!term) continue;
    if (step.Input(slot).empty()) step.inputs.push_back({slot, {}});
    std::ranges::find(step.inputs, slot, &SlotDesc::name)->vars.push_back(term.name());
  }
  const SlotDef& wanted = def.outputs.at(output.empty() ? 0 : def.OutputIndex(output));
  for (const SlotDef& slot : def.outputs) {
    if (&slot == &wanted || !slot.optional) step.outputs.push_back({slot.name, {new_name_()}});
  }
  return {*this, steps_.emplace_back(std::move(step)).Output(wanted.name).front()};
}

Term Recipe::Reapply(const std::string& type, std::vector<Argument> changed,
                     std::string_view output) {
  for (const SlotDef& slot : registry_.Get(type).inputs) {
    if (slot.use == Use::kNone || std::ranges::count(changed, slot.name, &Argument::slot) > 0) {
      continue;
    }
    for (const Term& term : InList(slot.name)) changed.push_back({slot.name, term});
  }
  return Apply(type, changed, op_.attrs, output);
}

void Recipe::Output(const std::string& slot, const Term& term) { results_[slot].push_back(term); }

const Term* Recipe::Result(std::string_view slot, size_t position) const {
  const auto found = results_.find(slot);
  if (found == results_.end() || position >= found->second.size()) return nullptr;
  return &found->second[position];
}

}  // namespace skiff
