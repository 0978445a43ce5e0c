#include "skiff/program.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "framework/check.h"
#include "framework/readers.h"
#include "framework/schema.h"
#include "framework/stamp.h"

namespace skiff {
namespace {

template <typename Desc>
const Desc* FindByName(const std::vector<Desc>& descs, std::string_view name) {
  const auto found = std::ranges::find(descs, name, &Desc::name);
  return found == descs.end() ? nullptr : &*found;
}

std::span<const std::string> VarsOf(const SlotDesc* slot) {
  if (slot == nullptr) return {};
  return slot->vars;
}

// The variables that the feed or the fetch operators mark, ordered by their `col`.
std::vector<std::string> Marked(const BlockDesc& block, std::string_view type) {
  std::multimap<int64_t, std::string> by_position;
  for (const OpDesc& op : block.ops) {
    if (op.type != type) continue;
    const auto vars = type == "feed" ? op.Output("Out") : op.Input("X");
    Require(vars.size() == 1, "a {} operator names {} variables, expected 1", type, vars.size());
    const Attribute* col = op.FindAttr("col");
    try {
      by_position.emplace(col == nullptr ? 0 : AttributeAs<int64_t>(*col), vars.front());
    } catch (const Error& error) {
      Fail(error.kind(), "{} of \"{}\": attribute col {}", type, vars.front(), error.what());
    }
  }
  std::vector<std::string> names;
  for (auto& entry : by_position) names.push_back(std::move(entry.second));
  return names;
}

// The variables whose first mention by an operator is as an output.
std::unordered_set<std::string_view> Computed(const ProgramDesc& program) {
  std::unordered_set<std::string_view> read;
  std::unordered_set<std::string_view> computed;
  for (const BlockDesc& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (IsReader(op)) continue;
      for (const std::string_view name : op.Reads()) read.insert(name);
      for (const SlotDesc& slot : op.outputs) {
        for (const std::string& var : slot.vars) {
          if (!read.contains(var)) computed.insert(var);
        }
      }
    }
  }
  return computed;
}

// Whether an output slot exists only for the backward pass, and so is never a default result.
bool IsBookkeeping(std::string_view slot) {
  return slot == "XShape" || slot == "Mask" || slot == "SavedMean" || slot == "SavedVariance" ||
         slot == "ReserveSpace" || slot == "MeanOut" || slot == "VarianceOut" ||
         slot == "StepScopes" || slot == "Scope";
}

}  // namespace

std::span<const std::string> OpDesc::Input(std::string_view slot) const {
  return VarsOf(FindByName(inputs, slot));
}

std::span<const std::string> OpDesc::Output(std::string_view slot) const {
  return VarsOf(FindByName(outputs, slot));
}

const Attribute* OpDesc::FindAttr(std::string_view name) const {
  const AttrDesc* attr = FindByName(attrs, name);
  return attr == nullptr ? nullptr : &attr->value;
}

void OpDesc::SetOutput(const std::string& slot, std::vector<std::string> vars) {
  const auto old = std::ranges::find(outputs, slot, &SlotDesc::name);
  (old != outputs.end() ? *old : outputs.emplace_back()) = {slot, std::move(vars)};
}

void OpDesc::SetAttr(const std::string& name, Attribute value) {
  const auto old = std::ranges::find(attrs, name, &AttrDesc::name);
  (old != attrs.end() ? *old : attrs.emplace_back()) = {name, std::move(value)};
}

std::vector<std::string_view> OpDesc::Reads() const {
  std::vector<std::string_view> names;
  for (const SlotDesc& slot : inputs) names.insert(names.end(), slot.vars.begin(), slot.vars.end());
  for (const AttrDesc& attr : attrs)
    std::ranges::copy(VariablesIn(attr.value), std::back_inserter(names));
  return names;
}

const VarDesc* BlockDesc::FindVar(std::string_view name) const { return FindByName(vars, name); }

Program::Program() : stamp_(NewStamp()) {}

Program::Program(ProgramDesc desc) : desc_(std::move(desc)), stamp_(NewStamp()) {
  Require(!desc_.blocks.empty(), "the program has no block");
}

void Program::Edit(const std::function<void(ProgramDesc&)>& edit) {
  stamp_ = NewStamp();
  edit(desc_);
}

std::vector<VarDesc> Program::Inputs() const {
  const BlockDesc& block = global_block();
  std::vector<VarDesc> inputs;
  for (const std::string& name : Marked(block, "feed")) {
    const VarDesc* var = block.FindVar(name);
    if (var == nullptr) Fail(ErrorKind::kNotFound, "the fed variable \"{}\" is not declared", name);
    inputs.push_back(*var);
  }
  if (!inputs.empty()) return inputs;

  const std::unordered_set<std::string_view> computed = Computed(desc_);
  std::ranges::copy_if(block.vars, std::back_inserter(inputs), [&](const VarDesc& var) {
    return var.kind == VarKind::kLoDTensor && !var.persistable && !computed.contains(var.name);
  });
  return inputs;
}

std::vector<std::string> Program::Outputs() const {
  const BlockDesc& block = global_block();
  std::vector<std::string> outputs = Marked(block, "fetch");
  if (!outputs.empty()) return outputs;

  // In this backward walk, a name that was already seen is read or overwritten later in the
  // program.
  std::unordered_set<std::string_view> met = {kNoVariable};
  for (const OpDesc& op : std::views::reverse(block.ops)) {
    if (op.IsFeedOrFetch() || IsReader(op)) continue;
    for (const SlotDesc& slot : std::views::reverse(op.outputs)) {
      for (const std::string& var : std::views::reverse(slot.vars)) {
        if (met.insert(var).second && !IsBookkeeping(slot.name)) outputs.push_back(var);
      }
    }
    for (const std::string_view name : op.Reads()) met.insert(name);
  }
  std::ranges::reverse(outputs);
  return outputs;
}

std::vector<VarDesc> Program::Weights() const {
  std::map<std::string_view, const VarDesc*> by_name;
  for (const BlockDesc& block : desc_.blocks) {
    for (const VarDesc& var : block.vars) {
      if (var.persistable && var.kind == VarKind::kLoDTensor) by_name.emplace(var.name, &var);
    }
  }
  std::vector<VarDesc> weights;
  weights.reserve(by_name.size());
  for (const auto& entry : by_name) weights.push_back(*entry.second);
  return weights;
}

}  // namespace skiff
