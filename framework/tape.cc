#include "framework/tape.h"

#include <ranges>

#include "framework/footprint.h"
#include "framework/schema.h"
#include "skiff/error.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

void DropUnwritten(OpDesc& op, const OpDef* def) {
  if (op.IsFeedOrFetch()) op = {op.type};
  if (def == nullptr || !def->writes) return;
  const std::any attrs = DecodeAttrs(*def, op);
  std::erase_if(op.outputs, [&](const SlotDesc& slot) { return !Writes(*def, attrs, slot.name); });
}

// Lists in the slots of a loop or a branch every variable that its block reads or writes, which a
// program need not do.
void SpellOutBlock(OpDesc& op, const Footprints& footprints) {
  if (!footprints.BlockOf(op)) return;
  const Footprints::Names written = footprints.WrittenBy(op);
  Footprints::Names read = footprints.ReadBy(op);
  read.insert(read.end(), written.begin(), written.end());
  const char* slot = op.type == "while" ? "X" : "Input";
  SlotDesc all{slot, {read.begin(), read.end()}};  // copied before the erase frees some names
  std::erase_if(op.inputs, [&](const SlotDesc& listed) { return listed.name == slot; });
  op.inputs.push_back(std::move(all));
  op.outputs = {{"Out", {written.begin(), written.end()}}};
}

}  // namespace

// In this backward walk, a variable that appears before a write to it holds an earlier value, which
// gets a name of its own.
Tape::Tape(Builder& builder, const OpRegistry& ops) : ops_(builder.main().global_block().ops) {
  const Footprints footprints(builder.main().desc(), ops);
  std::unordered_map<std::string, size_t> next_write;
  const auto rename = [&](std::string& name) {
    const auto write = next_write.find(name);
    if (write == next_write.end()) return;
    const auto [source, is_new] = sources_.try_emplace(name);
    if (is_new) {
      source->second = builder.NewName(name + "@VERSION");
      versions_[source->second] = {name, write->second};
    }
    name = source->second;
  };
  for (size_t i = ops_.size(); i-- > 0;) {
    OpDesc& op = ops_[i];
    try {
      SpellOutBlock(op, footprints);
      DropUnwritten(op, ops.Find(op.type));
    } catch (const Error& error) {
      throw error.In(OpLabel(op.type, i));
    }
    for (SlotDesc& slot : op.outputs) {
      for (std::string& name : slot.vars) {
        if (name == kNoVariable) continue;
        const std::string variable = name;
        rename(name);
        sources_.erase(variable);
        next_write[variable] = i;
      }
    }
    ForEachRead(op, rename);
  }
}

const Tape::Version* Tape::Find(const std::string& name) const {
  const auto found = versions_.find(name);
  return found == versions_.end() ? nullptr : &found->second;
}

std::string Tape::VariableOf(const std::string& name) const {
  const Version* version = Find(name);
  return version == nullptr ? name : version->variable;
}

std::string Tape::SourceOf(const std::string& variable) const {
  const auto found = sources_.find(variable);
  return found == sources_.end() ? variable : found->second;
}

void ForEachRead(OpDesc& op, const std::function<void(std::string&)>& function) {
  for (SlotDesc& slot : op.inputs) {
    for (std::string& name : slot.vars) function(name);
  }
  for (AttrDesc& attr : op.attrs) {
    if (auto* one = std::get_if<VarRef>(&attr.value)) function(one->name);
    if (auto* list = std::get_if<std::vector<VarRef>>(&attr.value)) {
      for (VarRef& item : *list) function(item.name);
    }
  }
}

}  // namespace skiff
