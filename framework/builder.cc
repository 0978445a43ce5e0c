#include "skiff/builder.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "framework/check.h"
#include "framework/footprint.h"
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

OutputMetas InferRecipe(const OpRegistry& ops, const OpDef& def, const std::any& attrs,
                        const OpDesc& op, const Metas& metas, int64_t paddle_version);

// Returns the types and shapes of the outputs in slot order. They are all empty if an input's rank
// or an attribute is unknown.
OutputMetas Infer(const OpRegistry& ops, const OpDef& def, const std::any& attrs, const OpDesc& op,
                  const Metas& metas, int64_t paddle_version) {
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
  if (!all_ranked) return OutputMetas(def.outputs.size());
  if (def.infer && !IsFused(def, op)) return InferOutputs(def, attrs, inputs, paddle_version);
  return InferRecipe(ops, def, attrs, op, metas, paddle_version);
}

// For an operator that has no shape rule. The executor reports a mistake in its use.
OutputMetas InferRecipe(const OpRegistry& ops, const OpDef& def, const std::any& attrs,
                        const OpDesc& op, const Metas& metas, int64_t paddle_version) try {
  OutputMetas outputs(def.outputs.size());
  const auto& write = IsFused(def, op) ? def.unfuse : def.recipe;
  if (!write) return outputs;
  Metas known;
  for (const std::string_view name : op.Reads()) {
    if (const auto found = metas.find(std::string(name)); found != metas.end())
      known.insert(*found);
  }
  const auto new_name = [&] {
    std::string name = Format("@STEP@{}", known.size());
    while (!known.emplace(name, std::nullopt).second) name += '_';
    return name;
  };
  Recipe recipe(ops, op, new_name, paddle_version);
  write(attrs, recipe);
  for (const OpDesc& step : recipe.steps()) {
    const OpDef& part = ops.Get(step.type);
    const OutputMetas results =
        Infer(ops, part, DecodeAttrs(part, step), step, known, paddle_version);
    for (const SlotDesc& slot : step.outputs) {
      for (size_t i = 0; i < slot.vars.size(); ++i)
        known[slot.vars[i]] = MetaAt(results[part.OutputIndex(slot.name)], i);
    }
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    while (const Term* result = recipe.Result(def.outputs[slot].name, outputs[slot].size())) {
      const std::optional<TensorMeta>& meta = known[result->name()];
      if (!meta) break;
      outputs[slot].push_back(*meta);
    }
  }
  return outputs;
} catch (const Error&) {
  return OutputMetas(def.outputs.size());
}

}  // namespace

const std::optional<TensorMeta>& Variable::meta() const { return builder_->metas_.at(name_); }

void Variable::SetStopGradient(bool stop) const {
  builder_->main_.Edit([&](ProgramDesc& desc) {
    for (BlockDesc& block : desc.blocks) {
      const auto var = std::ranges::find(block.vars, name_, &VarDesc::name);
      if (var == block.vars.end()) continue;
      var->stop_gradient = stop;
      return;
    }
    desc.blocks[0].vars.emplace_back(DeclarationOf(name_, meta())).stop_gradient = stop;
  });
}

Initializer ConstantInit(float value) {
  return [value](const Dims& /*dims*/) {
    return OpDesc{.type = "fill_constant", .attrs = {{"value", value}}};
  };
}

Builder::Builder(Program& main, Program& startup, const OpRegistry& ops)
    : main_(main), startup_(startup), ops_(ops) {
  for (const VarDesc& var : main.global_block().vars) metas_.emplace(var.name, DeclaredMeta(var));
  InferUndeclared();
}

Variable Builder::Data(const std::string& name, const Dims& dims, DataOptions options) {
  Require(std::ranges::all_of(dims, [](int64_t extent) { return extent >= -1; }),
          "the input \"{}\" cannot have the shape {}", name, dims);
  return Declare({.name = name,
                  .dtype = options.dtype,
                  .dims = dims,
                  .lod_level = options.lod_level,
                  .stop_gradient = true},
                 0);
}

Variable Builder::Parameter(const std::string& name, const Dims& dims, ParameterOptions options) {
  Require(std::ranges::all_of(dims, [](int64_t extent) { return extent >= 0; }),
          "the parameter \"{}\" cannot have the shape {}", name, dims);
  OpDesc fill = options.initializer(dims);
  fill.outputs.push_back({"Out", {name}});
  fill.attrs.push_back({"shape", dims});
  fill.attrs.push_back({"dtype", static_cast<int32_t>(options.dtype)});
  const VarDesc var{.name = name,
                    .dtype = options.dtype,
                    .dims = dims,
                    .persistable = true,
                    .stop_gradient = options.stop_gradient};
  Variable parameter = Declare(var, 0);
  startup_.Edit([&](ProgramDesc& desc) {
    desc.blocks[0].vars.push_back(var);
    desc.blocks[0].ops.push_back(std::move(fill));
  });
  return parameter;
}

Variable Builder::Array(const std::string& name, const Dims& item_dims, DType dtype) {
  Require(std::ranges::all_of(item_dims, [](int64_t extent) { return extent >= -1; }),
          "the items of the array \"{}\" cannot have the shape {}", name, item_dims);
  return Declare({.name = name, .kind = VarKind::kTensorArray, .dtype = dtype, .dims = item_dims},
                 block_);
}

Variable Builder::Var(const std::string& name) {
  MetaOf(metas_, name);
  return {*this, name};
}

std::vector<Variable> Builder::Append(OpDesc op) {
  const OpDef& def = ops_.Get(op.type);
  for (const SlotDef& slot : def.outputs) {
    if (!slot.optional && op.Output(slot.name).empty())
      op.SetOutput(slot.name, {NewName(op.type, ".tmp_0")});
  }

  std::any attrs;
  OutputMetas metas;
  try {
    CheckSlots(def, op);
    RequireInScope(op);
    attrs = DecodeAttrs(def, op);
    metas = Infer(ops_, def, attrs, op, metas_, main_.desc().version);
  } catch (const Error& error) {
    throw error.In(OpLabel(op.type, main_.desc().blocks[block_].ops.size()));
  }

  std::vector<Variable> outputs;
  for (size_t i = 0; i < def.outputs.size(); ++i) {
    size_t position = 0;
    for (const std::string& name : op.Output(def.outputs[i].name)) {
      const std::optional<TensorMeta> meta = MetaAt(metas[i], position++);
      if (name == kNoVariable) continue;
      if (!metas_.contains(name)) Declare(DeclarationOf(name, meta), block_);
      if (Writes(def, attrs, def.outputs[i].name) && !Footprints::AddsToArray(op))
        metas_[name] = meta;
      outputs.push_back({*this, name});
    }
  }
  main_.Edit([&](ProgramDesc& desc) { desc.blocks[block_].ops.push_back(std::move(op)); });
  return outputs;
}

Variable Builder::Declare(const VarDesc& var, size_t block) {
  Require(!var.name.empty(), "a variable needs a name");
  const TensorMeta meta{var.dtype, ToShape(var.dims), LoD::Unknown(var.lod_level)};
  Require(metas_.emplace(var.name, meta).second, "the variable \"{}\" is declared already",
          var.name);
  main_.Edit([&](ProgramDesc& desc) { desc.blocks[block].vars.push_back(var); });
  return {*this, var.name};
}

std::string Builder::NewName(const std::string& prefix, const std::string& suffix) {
  while (true) {
    std::string name = Format("{}_{}{}", prefix, name_counts_[prefix + suffix]++, suffix);
    if (!metas_.contains(name)) return name;
  }
}

// A hand-written program need not declare the results of its operators, and one declaration cannot
// describe every value of a variable that is overwritten, so these are inferred. An invalid
// operator is skipped here, and the executor reports it.
void Builder::InferUndeclared() {
  const BlockDesc& block = main_.global_block();
  std::unordered_set<std::string_view> met;
  for (const OpDesc& op : block.ops) {
    for (const std::string_view name : op.Reads()) met.insert(name);
    const OpDef* def = ops_.Find(op.type);
    std::vector<std::tuple<const std::string*, std::string_view, size_t>> open;
    for (const SlotDesc& slot : op.outputs) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        const bool overwrites = !met.insert(slot.vars[i]).second;
        if (!metas_[slot.vars[i]] || overwrites) open.emplace_back(&slot.vars[i], slot.name, i);
      }
    }
    if (open.empty() || def == nullptr) continue;
    try {
      CheckSlots(*def, op);
      const OutputMetas metas =
          Infer(ops_, *def, DecodeAttrs(*def, op), op, metas_, main_.desc().version);
      for (const auto& [name, slot, i] : open)
        metas_[*name] = MetaAt(metas[def->OutputIndex(slot)], i);
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace skiff
