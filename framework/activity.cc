#include "framework/activity.h"

#include <algorithm>
#include <utility>

#include "framework/schema.h"

namespace skiff {
namespace {

// Whether a gradient can pass through a slot. An unknown slot is assumed to pass one.
bool PassesGradient(const OpDef* def, std::vector<SlotDef> OpDef::* side, const std::string& name) {
  const SlotDef* slot = def == nullptr ? nullptr : FindSlot(def->*side, name);
  if (slot == nullptr) return true;
  if (side == &OpDef::outputs && slot->state) return false;
  return slot->use == Use::kData && def->TypesOf(*slot).contains(DType::kFloat32);
}

auto DeclarationsOf(const Tape& tape, const Activity::Values& values) {
  auto declarations = std::make_shared<std::unordered_set<const VarDesc*>>();
  for (const std::string& value : values) declarations->insert(tape.Declared(value));
  return declarations;
}

}  // namespace

Activity::Activity(Tape& tape, const OpRegistry& ops, const Values& inputs, const Values& targets)
    : Activity(tape, ops, DeclarationsOf(tape, inputs)) {
  active_.insert(inputs.begin(), inputs.end());
  while (SpreadForward()) continue;
  for (const std::string& target : targets) Need(target);
  while (SpreadBackward()) continue;
}

Activity::Activity(Tape& tape, const OpRegistry& ops,
                   std::shared_ptr<const Declarations> unstoppable)
    : tape_(tape), ops_(ops), unstoppable_(std::move(unstoppable)) {
  for (const auto& [position, nested] : tape.nested())
    inner_[position].reset(new Activity(*nested.tape, ops, unstoppable_));
}

const std::string* Activity::ObstacleTo(const std::string& value) const {
  const auto found = obstacles_.find(value);
  return found == obstacles_.end() ? nullptr : &found->second;
}

void Activity::ForEachWanted(const OpDesc& op,
                             const std::function<void(const SlotDesc&, size_t)>& function) const {
  const OpDef* def = ops_.Find(op.type);
  for (const SlotDesc& slot : op.inputs) {
    for (size_t i = 0; i < slot.vars.size(); ++i) {
      if (IsActive(slot.vars[i]) && PassesGradient(def, &OpDef::inputs, slot.name))
        function(slot, i);
    }
  }
}

bool Activity::HasWanted(const OpDesc& op) const {
  bool any = false;
  ForEachWanted(op, [&](const SlotDesc& /*slot*/, size_t /*position*/) { any = true; });
  return any;
}

void Activity::Activate(const OpDesc& op) {
  const OpDef* def = ops_.Find(op.type);
  const bool wanted = HasWanted(op);
  std::string obstacle;
  for (const std::string_view name : op.Reads()) {
    if (const std::string* found = ObstacleTo(std::string(name))) obstacle = *found;
  }
  if (!wanted && obstacle.empty()) return;
  if (def != nullptr && def->is_constant && def->is_constant(DecodeAttrs(*def, op))) return;
  for (const SlotDesc& slot : op.outputs) {
    if (!PassesGradient(def, &OpDef::outputs, slot.name)) continue;
    for (const std::string& name : slot.vars) {
      const VarDesc* var = tape_.Declared(name);
      const bool stopped = var != nullptr && var->stop_gradient && !unstoppable_->contains(var);
      if (wanted && !stopped) {
        active_.insert(name);
      } else {
        obstacles_[name] = wanted ? var->name : obstacle;
      }
    }
  }
}

bool Activity::Inherit(const std::string& value, const Activity& other, const std::string& source) {
  if (other.IsActive(source)) return active_.insert(value).second;
  if (const std::string* obstacle = other.ObstacleTo(source))
    obstacles_.try_emplace(value, *obstacle);
  return false;
}

bool Activity::SpreadForward() {
  bool again = false;
  for (size_t i = 0; i < tape_.ops().size(); ++i) {
    const auto nested = tape_.nested().find(i);
    if (nested == tape_.nested().end()) {
      Activate(tape_.ops()[i]);
      continue;
    }
    Activity& inner = Inner(i);
    for (const Tape::Crossing& crossing : nested->second.crossings)
      inner.Inherit(crossing.initial, *this, crossing.before);
    again |= inner.SpreadForward();
    for (const Tape::Crossing& crossing : nested->second.crossings) {
      if (!crossing.is_written()) continue;
      Inherit(crossing.after, *this, crossing.before);  // The block may not run at all.
      Inherit(crossing.after, inner, crossing.variable);
      if (nested->second.is_loop)
        again |= inner.Inherit(crossing.initial, inner, crossing.variable);
    }
  }
  return again;
}

bool Activity::SpreadBackward() {
  bool again = false;
  for (size_t i = tape_.ops().size(); i-- > 0;) {
    const OpDesc& op = tape_.ops()[i];
    const auto has_needed = [&](const SlotDesc& slot) {
      return std::ranges::any_of(slot.vars,
                                 [&](const std::string& name) { return IsNeeded(name); });
    };
    if (std::ranges::none_of(op.outputs, has_needed)) continue;
    const auto nested = tape_.nested().find(i);
    if (nested == tape_.nested().end()) {
      ForEachWanted(op, [&](const SlotDesc& slot, size_t position) { Need(slot.vars[position]); });
      continue;
    }
    Activity& inner = Inner(i);
    for (const Tape::Crossing& crossing : nested->second.crossings) {
      if (!IsNeeded(crossing.after)) continue;
      Need(crossing.before);
      inner.Need(crossing.variable);
    }
    again |= inner.SpreadBackward();
    for (const Tape::Crossing& crossing : nested->second.crossings) {
      if (!inner.IsNeeded(crossing.initial)) continue;
      Need(crossing.before);
      if (nested->second.is_loop) again |= inner.Need(crossing.variable);
    }
  }
  return again;
}

}  // namespace skiff
