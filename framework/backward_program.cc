#include "framework/backward_program.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "framework/check.h"
#include "framework/schema.h"

namespace skiff {
namespace {

constexpr int32_t kBackwardRole = 1;  // Paddle's op_role

}  // namespace

BackwardProgram::BackwardProgram(Builder& builder)
    : builder_(builder), tape_(builder, builder.ops_) {}

// The builder knows the shape of each variable's last value. For an input, the declaration gives
// that of its first value.
std::optional<TensorMeta> BackwardProgram::MetaOf(const std::string& value) const {
  if (const Tape::Version* version = tape_.Find(value)) {
    const VarDesc* var = builder_.main().global_block().FindVar(version->variable);
    const bool is_first = var != nullptr && tape_.SourceOf(version->variable) == value;
    return is_first ? DeclaredMeta(*var) : std::nullopt;
  }
  const auto found = builder_.metas_.find(value);
  return found == builder_.metas_.end() ? std::nullopt : found->second;
}

std::string BackwardProgram::Reserve(const std::function<std::string(int)>& name_for,
                                     const std::optional<TensorMeta>& meta) {
  for (int i = 0;; ++i) {
    std::string name = name_for(i);
    if (!builder_.metas_.contains(name) && new_vars_.try_emplace(name, meta).second) return name;
  }
}

std::string BackwardProgram::NewTemporary(const std::string& type) {
  return Reserve([&](int /*i*/) { return builder_.NewName(type, ".tmp_0"); }, std::nullopt);
}

std::string BackwardProgram::NewGradName(const std::string& value) {
  const std::string plain = GradName(tape_.VariableOf(value));
  return Reserve([&](int i) { return i == 0 ? plain : Format("{}_{}", plain, i + 1); },
                 MetaOf(value));
}

void BackwardProgram::Promise(const std::string& value) {
  std::string& promised = gradients_[value].promised;
  if (promised.empty()) promised = NewGradName(value);
}

void BackwardProgram::AddPart(const std::string& value, const std::string& part) {
  gradients_[value].parts.push_back(part);
}

std::string BackwardProgram::NewPart(const std::string& value, bool keeps_name) {
  Gradient& gradient = gradients_[value];
  if (gradient.parts.empty()) gradient.first_part_is_free = !keeps_name;
  const std::string plain = GradName(tape_.VariableOf(value));
  const auto name_for = [&](int i) {
    return Format("{}@RENAME@block0@{}", plain, std::ssize(gradient.parts) + i);
  };
  return gradient.parts.emplace_back(Reserve(name_for, MetaOf(value)));
}

bool BackwardProgram::HasParts(const std::string& value) const {
  const auto found = gradients_.find(value);
  return found != gradients_.end() && !found->second.parts.empty();
}

std::string BackwardProgram::SumOfParts(const std::string& value) {
  auto& [parts, promised, first_part_is_free, summed] = gradients_.at(value);
  const bool lone = parts.size() == 1;
  const bool needs_no_name = lone && !first_part_is_free && promised.empty();
  if (std::exchange(summed, true) || needs_no_name) return parts.front();
  const std::string name = promised.empty() ? NewGradName(value) : promised;
  if (lone && first_part_is_free) {
    renamed_[parts.front()] = name;
  } else {
    steps_.push_back({lone ? "assign" : "sum", {{"X", parts}}, {{"Out", {name}}}});
    parts = {name};
  }
  return parts.front();
}

// Returns the steps that `results` depend on, with their variables' final names.
std::vector<OpDesc> BackwardProgram::TakeSteps(const std::vector<std::string>& results) {
  std::unordered_set<std::string> live(results.begin(), results.end());
  const auto rename = [&](std::string& name) {
    if (const auto found = renamed_.find(name); found != renamed_.end()) name = found->second;
  };
  std::vector<OpDesc> kept;
  for (OpDesc& step : std::views::reverse(steps_)) {
    bool needed = false;
    for (SlotDesc& slot : step.outputs) {
      for (std::string& name : slot.vars) {
        needed |= live.contains(name);
        rename(name);
      }
    }
    if (!needed) continue;
    ForEachRead(step, [&](std::string& name) {
      live.insert(name);
      rename(name);
    });
    std::erase_if(step.attrs, [](const AttrDesc& attr) { return attr.name.starts_with("op_"); });
    step.attrs.push_back({"op_role", kBackwardRole});
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  return kept;
}

// Returns the forward operators, with the optional outputs that the gradients read. It inserts a
// copy of each value that `steps` read and that a forward operator overwrites.
std::vector<OpDesc> BackwardProgram::ForwardOps(const std::vector<OpDesc>& steps) {
  std::map<size_t, std::set<std::string>> saved;  // by the operator that overwrites them
  for (const OpDesc& step : steps) {
    for (const std::string_view read : step.Reads()) {
      const std::string name(read);
      const Tape::Version* version = tape_.Find(name);
      if (version == nullptr) continue;
      saved[version->overwritten_by].insert(name);
      new_vars_.try_emplace(name, MetaOf(name));
    }
  }
  std::vector<OpDesc> ops;
  for (size_t i = 0; OpDesc op : builder_.main().global_block().ops) {
    for (const std::string& name : saved[i]) {
      ops.push_back({"assign", {{"X", {tape_.VariableOf(name)}}}, {{"Out", {name}}}});
    }
    for (const SlotDesc& slot : tape_.ops()[i++].outputs) {
      if (op.Output(slot.name).empty()) op.SetOutput(slot.name, slot.vars);
    }
    ops.push_back(std::move(op));
  }
  return ops;
}

std::vector<Variable> BackwardProgram::Commit(const std::vector<std::string>& values) {
  std::vector<std::string> sums;
  sums.reserve(values.size());
  for (const std::string& value : values) sums.push_back(SumOfParts(value));
  std::vector<OpDesc> steps = TakeSteps(sums);
  std::vector<OpDesc> ops = ForwardOps(steps);
  std::ranges::move(steps, std::back_inserter(ops));
  builder_.main_.Edit([&](ProgramDesc& desc) {
    for (const OpDesc& op : ops) {
      for (const SlotDesc& slot : op.outputs) {
        for (const std::string& name : slot.vars) {
          const auto var = new_vars_.extract(name);
          if (!var) continue;
          desc.blocks[0].vars.push_back(DeclarationOf(name, var.mapped()));
          builder_.metas_[name] = var.mapped();
        }
      }
    }
    desc.blocks[0].ops = std::move(ops);
  });
  std::vector<Variable> gradients;
  gradients.reserve(values.size());
  for (const std::string& value : values)
    gradients.push_back(builder_.Var(gradients_.at(value).promised));
  return gradients;
}

}  // namespace skiff
