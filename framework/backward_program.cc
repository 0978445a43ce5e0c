#include "framework/backward_program.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "framework/check.h"
#include "framework/op_role.h"
#include "framework/schema.h"

namespace skiff {
namespace {

OpDesc AsBackward(OpDesc op) {
  std::erase_if(op.attrs, [](const AttrDesc& attr) { return attr.name.starts_with("op_"); });
  op.attrs.push_back({"op_role", kBackwardRole});
  return op;
}

OpDesc Assignment(const std::string& from, const std::string& to) {
  return {"assign", {{"X", {from}}}, {{"Out", {to}}}};
}

// The variables that `steps` read before any of them has written them.
std::set<std::string> FreeVariables(const std::vector<OpDesc>& steps) {
  std::set<std::string> free;
  for (const OpDesc& step : std::views::reverse(steps)) {
    for (const SlotDesc& slot : step.outputs) {
      for (const std::string& name : slot.vars) free.erase(name);
    }
    for (const std::string_view name : step.Reads()) free.emplace(name);
  }
  free.erase(std::string(kNoVariable));
  return free;
}

}  // namespace

// The builder knows the shape of each global variable's last value. For an input, the declaration
// gives that of its first value.
std::optional<TensorMeta> BackwardProgram::MetaOf(const std::string& value) const {
  if (tape_.block() != 0) return std::nullopt;
  const Tape::Version* version = tape_.Find(value);
  if (version == nullptr) return draft_.MetaOf(value);
  const VarDesc* var = tape_.Declared(value);
  const bool is_first = var != nullptr && tape_.SourceOf(version->variable) == value;
  return is_first ? DeclaredMeta(*var) : std::nullopt;
}

std::string BackwardProgram::Own(std::string name, const std::optional<TensorMeta>& meta) {
  undeclared_.try_emplace(name, meta);
  return name;
}

std::string BackwardProgram::NewTemporary(const std::string& type) {
  return Own(draft_.NewName(type, ".tmp_0"));
}

void BackwardProgram::Assign(const std::string& from, const std::string& to) {
  steps_.push_back(Assignment(from, to));
}

std::string BackwardProgram::CopyOf(const std::string& name) {
  std::string copy = NewTemporary("assign");
  Assign(name, copy);
  return copy;
}

std::string BackwardProgram::NewGradName(const std::string& value) {
  const std::string plain = GradName(tape_.VariableOf(value));
  const auto name_for = [&](int i) { return i == 0 ? plain : Format("{}_{}", plain, i + 1); };
  return Own(draft_.Reserve(name_for), MetaOf(value));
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
    return Format("{}@RENAME@block{}@{}", plain, tape_.block(), std::ssize(gradient.parts) + i);
  };
  return gradient.parts.emplace_back(Own(draft_.Reserve(name_for), MetaOf(value)));
}

bool BackwardProgram::HasParts(const std::string& value) const {
  const auto found = gradients_.find(value);
  return found != gradients_.end() && !found->second.parts.empty();
}

void BackwardProgram::Sum(const std::string& value, const std::vector<std::string>& parts,
                          const std::string& to) {
  if (parts.size() == 1) return Assign(parts.front(), to);
  const bool is_tensor = tape_.IsTensor(value);
  if (!parts.empty()) {
    steps_.push_back({is_tensor ? "sum" : "sum_gradients", {{"X", parts}}, {{"Out", {to}}}});
    return;
  }
  OpDesc zero{is_tensor ? "fill_zeros_like" : "zero_gradient", {}, {{"Out", {to}}}};
  // To keep an array for each iteration of a loop would take a copy of it each time.
  if (!draft_.footprints().IsArray(tape_.VariableOf(value))) zero.inputs = {{"X", {value}}};
  steps_.push_back(std::move(zero));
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
    Sum(value, parts, name);
    parts = {name};
  }
  return parts.front();
}

std::string BackwardProgram::TakeParts(const std::string& value) {
  Gradient& gradient = gradients_[value];
  const std::vector<std::string> parts = std::exchange(gradient.parts, {});
  gradient.first_part_is_free = false;
  if (parts.size() == 1) return parts.front();
  std::string sum = NewTemporary("sum");
  Sum(value, parts, sum);
  return sum;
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
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  return kept;
}

// Gives the forward operators the optional outputs that `steps` read, and inserts a copy of each
// value that they read and that a forward operator overwrites.
void BackwardProgram::KeepValuesFor(const std::vector<OpDesc>& steps) {
  std::map<size_t, std::vector<OpDesc>> copies;  // by the operator that overwrites the value
  for (const std::string& name : FreeVariables(steps)) {
    const Tape::Version* version = tape_.Find(name);
    if (version == nullptr) continue;
    OpDesc copy = Assignment(version->variable, Own(name, MetaOf(name)));
    copies[version->overwritten_by].push_back(tape_.block() == 0 ? copy : AsBackward(copy));
  }
  std::vector<OpDesc> ops;
  for (size_t i = 0; OpDesc & op : std::exchange(draft_.block(tape_.block()).ops, {})) {
    std::ranges::move(copies[i], std::back_inserter(ops));
    for (const SlotDesc& slot : tape_.ops()[i].outputs) {
      if (op.Output(slot.name).empty() && !tape_.nested().contains(i))
        op.SetOutput(slot.name, slot.vars);
    }
    ops.push_back(std::move(op));
    ++i;
  }
  Append(tape_.block(), std::move(ops));
}

// Also declares the new variables that the operators write.
void BackwardProgram::Append(size_t block, std::vector<OpDesc> ops) {
  for (OpDesc& op : ops) {
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) {
        if (const auto var = undeclared_.extract(name)) draft_.Declare(block, name, var.mapped());
      }
    }
    draft_.block(block).ops.push_back(std::move(op));
  }
}

std::vector<std::string> BackwardProgram::Finish(const std::vector<std::string>& values) {
  std::vector<std::string> sums;
  std::vector<std::string> names;
  for (const std::string& value : values) {
    sums.push_back(SumOfParts(value));
    names.push_back(gradients_.at(value).promised);
  }
  std::vector<OpDesc> steps = TakeSteps(sums);
  KeepValuesFor(steps);
  std::ranges::transform(steps, steps.begin(), AsBackward);
  Append(target_, std::move(steps));
  return names;
}

std::string BackwardProgram::NewStack() {
  std::string stack = draft_.NewName("frames");
  draft_.block(tape_.block()).vars.push_back({.name = stack, .kind = VarKind::kTensorArray});
  return stack;
}

// The loop's block has a local variable for each forward value, under the name that it has on the
// tape. What the forward block only reads needs no place in a frame.
void BackwardProgram::FinishAsLoop(BackwardProgram& outer,
                                   std::span<const Tape::Crossing> crossings,
                                   const std::vector<std::string>& carried) {
  const std::vector<OpDesc> steps = TakeSteps(carried);
  KeepValuesFor(steps);

  const std::string stack = outer.NewStack();
  const std::string rest = outer.CopyOf(stack);
  const std::string count = outer.NewTemporary("lod_array_length");
  const std::string more = outer.NewTemporary("cast");
  std::vector<std::string> reads = carried;
  reads.push_back(rest);

  std::vector<OpDesc> ops;
  std::set<std::string> saved = FreeVariables(steps);
  for (const std::string& name : carried) saved.erase(name);
  for (const Tape::Crossing& crossing : crossings) {
    if (crossing.is_written() || saved.erase(crossing.variable) == 0) continue;
    reads.push_back(crossing.before);
    if (crossing.before != crossing.variable)
      ops.push_back(Assignment(crossing.before, Own(crossing.variable)));
  }
  std::vector<std::string> frame;
  frame.reserve(saved.size());
  for (const std::string& name : saved) frame.push_back(Own(name));

  Append(tape_.block(), {AsBackward({"push_frame", {{"X", frame}}, {{"Out", {stack}}}})});
  ops.push_back(
      {"pop_frame", {{"X", {rest}}}, {{"Rest", {rest}}, {"More", {more}}, {"Out", frame}}});
  ops.insert(ops.end(), steps.begin(), steps.end());
  std::ranges::transform(ops, ops.begin(), AsBackward);
  Append(target_, std::move(ops));

  outer.steps_.push_back({"lod_array_length", {{"X", {rest}}}, {{"Out", {count}}}});
  outer.steps_.push_back({"cast",
                          {{"X", {count}}},
                          {{"Out", {more}}},
                          {{"in_dtype", static_cast<int32_t>(DType::kInt64)},
                           {"out_dtype", static_cast<int32_t>(DType::kBool)}}});
  outer.steps_.push_back({"while",
                          {{"Condition", {more}}, {"X", reads}},
                          {{"Out", carried}},
                          {{"sub_block", BlockRef{static_cast<int32_t>(target_)}}}});
}

}  // namespace skiff
