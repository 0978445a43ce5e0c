#include "skiff/builder.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

using Metas = std::unordered_map<std::string, std::optional<TensorMeta>>;

const std::optional<TensorMeta>& MetaOf(const Metas& metas, std::string_view name) {
  const auto found = metas.find(std::string(name));
  if (found == metas.end()) Fail(ErrorKind::kNotFound, "the variable \"{}\" is not declared", name);
  return found->second;
}

// The metas of the outputs in slot order, all null if an input's rank or an attribute is unknown.
std::vector<std::optional<TensorMeta>> Infer(const OpDef& def, const std::any& attrs,
                                             const OpDesc& op, const Metas& metas,
                                             int64_t paddle_version) {
  Operands inputs;
  bool all_ranked = true;
  for (const SlotDef& slot : def.inputs) {
    const std::vector<std::string_view> names = VariablesFor(def, op, inputs.size());
    std::vector<Operand>& operands = inputs.emplace_back();
    for (const std::string_view name : names) {
      const std::optional<TensorMeta>& meta = MetaOf(metas, name);
      all_ranked &= meta.has_value() && !slot.internal;
      operands.push_back({meta.value_or(TensorMeta{}), slot.name, name});
      operands.back().present = true;
    }
  }
  if (!all_ranked) return std::vector<std::optional<TensorMeta>>(def.outputs.size());
  return InferOutputs(def, attrs, inputs, paddle_version);
}

}  // namespace

const std::optional<TensorMeta>& Variable::meta() const { return builder_->metas_.at(name_); }

Builder::Builder(Program& main, Program& startup, const OpRegistry& ops)
    : main_(main), startup_(startup), ops_(ops) {
  for (const VarDesc& var : main.global_block().vars) metas_.emplace(var.name, DeclaredMeta(var));
}

Variable Builder::Data(const std::string& name, const Dims& dims, DataOptions options) {
  Require(std::ranges::all_of(dims, [](int64_t extent) { return extent >= -1; }),
          "the input \"{}\" cannot have the shape {}", name, dims);
  return Declare({.name = name,
                  .dtype = options.dtype,
                  .dims = dims,
                  .lod_level = options.lod_level,
                  .stop_gradient = true});
}

Variable Builder::Parameter(const std::string& name, const Dims& dims, ParameterOptions options) {
  Require(std::ranges::all_of(dims, [](int64_t extent) { return extent >= 0; }),
          "the parameter \"{}\" cannot have the shape {}", name, dims);
  const VarDesc var{.name = name, .dtype = options.dtype, .dims = dims, .persistable = true};
  Variable parameter = Declare(var);
  startup_.Edit([&](ProgramDesc& desc) {
    desc.blocks[0].vars.push_back(var);
    desc.blocks[0].ops.push_back({.type = "fill_constant",
                                  .outputs = {{"Out", {name}}},
                                  .attrs = {{"shape", dims},
                                            {"dtype", static_cast<int32_t>(options.dtype)},
                                            {"value", options.fill}}});
  });
  return parameter;
}

Variable Builder::Var(const std::string& name) {
  MetaOf(metas_, name);
  return {*this, name};
}

std::vector<Variable> Builder::Append(OpDesc op) {
  const OpDef& def = ops_.Get(op.type);
  for (const SlotDef& slot : def.outputs) {
    if (slot.optional || !op.Output(slot.name).empty()) continue;
    std::erase_if(op.outputs, [&](const SlotDesc& given) { return given.name == slot.name; });
    op.outputs.push_back({slot.name, {NewName(op.type)}});
  }

  std::any attrs;
  std::vector<std::optional<TensorMeta>> metas;
  try {
    CheckSlots(def, op);
    attrs = DecodeAttrs(def, op);
    metas = Infer(def, attrs, op, metas_, main_.desc().version);
  } catch (const Error& error) {
    throw error.In(OpLabel(op.type, main_.global_block().ops.size()));
  }

  std::vector<Variable> outputs;
  for (size_t i = 0; i < def.outputs.size(); ++i) {
    for (const std::string& name : op.Output(def.outputs[i].name)) {
      if (!metas_.contains(name)) Declare(DeclarationOf(name, metas[i]));
      if (Writes(def, attrs, def.outputs[i].name)) metas_[name] = metas[i];
      outputs.push_back({*this, name});
    }
  }
  main_.Edit([&](ProgramDesc& desc) { desc.blocks[0].ops.push_back(std::move(op)); });
  return outputs;
}

Variable Builder::Declare(const VarDesc& var) {
  Require(!var.name.empty(), "a variable needs a name");
  const TensorMeta meta{var.dtype, ToShape(var.dims), LoD::Unknown(var.lod_level)};
  Require(metas_.emplace(var.name, meta).second, "the variable \"{}\" is declared already",
          var.name);
  main_.Edit([&](ProgramDesc& desc) { desc.blocks[0].vars.push_back(var); });
  return {*this, var.name};
}

std::string Builder::NewName(const std::string& type) {
  while (true) {
    std::string name = Format("{}_{}.tmp_0", type, name_counts_[type]++);
    if (!metas_.contains(name)) return name;
  }
}

}  // namespace skiff
