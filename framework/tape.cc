#include "framework/tape.h"

#include <set>
#include <utility>

#include "framework/readers.h"
#include "framework/schema.h"
#include "skiff/error.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

void DropUnwritten(OpDesc& op, const OpDef* def) {
  if (op.IsFeedOrFetch() || IsReader(op)) op = {op.type};
  if (def == nullptr || !def->writes) return;
  const std::any attrs = DecodeAttrs(*def, op);
  std::erase_if(op.outputs, [&](const SlotDesc& slot) { return !Writes(*def, attrs, slot.name); });
}

// Lists in an operator's slots what it reads and writes without saying so: the outer variables of
// its block, or the array that it adds to.
void SpellOut(OpDesc& op, const Footprints& footprints) {
  op.type = footprints.TypeOf(op);
  if (!footprints.MayKeepOld(op)) return;
  const Footprints::Names names = footprints.WrittenBy(op);
  const std::vector<std::string> written(names.begin(), names.end());
  if (!footprints.BlockOf(op)) {
    op.inputs.push_back({"Array", written});
    return;
  }
  std::set<std::string> read(written.begin(), written.end());
  for (const std::string_view name : footprints.ReadBy(op)) read.emplace(name);
  op.inputs = {{"X", {read.begin(), read.end()}}};
  op.outputs = {{"Out", written}};
}

}  // namespace

// In this backward walk, a variable that appears before a write to it holds an earlier value, which
// gets a name of its own.
Tape::Tape(Draft& draft, size_t block, const Tape* outer)
    : draft_(draft), block_(block), outer_(outer), ops_(draft.source().blocks[block].ops) {
  for (const VarDesc& var : draft.source().blocks[block].vars) {
    if (block == 0 || var.persistable || draft.footprints().IsLocal(block, var.name))
      declared_.emplace(var.name, &var);
  }
  for (size_t i = ops_.size(); i-- > 0;) {
    OpDesc& op = ops_[i];
    try {
      SpellOut(op, draft.footprints());
      DropUnwritten(op, draft.registry().Find(op.type));
      for (SlotDesc& slot : op.outputs) {
        for (std::string& name : slot.vars) {
          if (name == kNoVariable) continue;
          const std::string variable = name;
          Rename(name);
          sources_.erase(variable);
          first_write_[variable] = i;
        }
      }
      ForEachRead(op, [&](std::string& name) { Rename(name); });
      if (const std::optional<size_t> inner = draft.footprints().BlockOf(op)) Enter(i, *inner);
    } catch (const Error& error) {
      throw error.In(OpLabel(op.type, i));
    }
  }
  FindTensors();
}

void Tape::Rename(std::string& name) {
  const auto write = first_write_.find(name);
  if (write == first_write_.end()) return;
  const auto [source, is_new] = sources_.try_emplace(name);
  if (is_new) {
    source->second = draft_.NewName(name + "@VERSION");
    versions_[source->second] = {name, write->second};
  }
  name = source->second;
}

void Tape::Enter(size_t position, size_t block) {
  const OpDesc& op = ops_[position];
  Nested& nested = nested_[position];
  nested.tape = std::make_unique<Tape>(draft_, block, this);
  nested.is_loop = op.type == "while";
  std::unordered_map<std::string, std::string> results;
  for (const std::string& after : op.Output("Out")) results[VariableOf(after)] = after;
  for (const std::string& before : op.Input("X")) {
    const std::string variable = VariableOf(before);
    Crossing crossing{variable, variable, before, results[variable]};
    nested.tape->Rename(crossing.initial);
    nested.crossings.push_back(std::move(crossing));
  }
}

// Only control flow and `assign` can handle anything but a tensor.
void Tape::FindTensors() {
  for (const OpDesc& op : ops_) {
    const OpDef* def = draft_.registry().Find(op.type);
    if (def != nullptr && def->control) continue;
    const std::vector<std::string_view> reads = op.Reads();
    if (op.type == "assign" && (reads.empty() || !IsTensor(std::string(reads.front())))) continue;
    for (const std::string_view name : reads) tensors_.emplace(name);
    for (const SlotDesc& slot : op.outputs) tensors_.insert(slot.vars.begin(), slot.vars.end());
  }
}

bool Tape::IsTensor(const std::string& value) const {
  if (tensors_.contains(value)) return true;
  const VarDesc* var = Declared(value);
  if (var == nullptr || var->kind != VarKind::kLoDTensor) return false;
  return var->persistable || (block_ == 0 && !first_write_.contains(var->name));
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

const VarDesc* Tape::Declared(const std::string& value) const {
  const std::string variable = VariableOf(value);
  for (const Tape* tape = this; tape != nullptr; tape = tape->outer_) {
    if (const auto found = tape->declared_.find(variable); found != tape->declared_.end())
      return found->second;
  }
  return nullptr;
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
