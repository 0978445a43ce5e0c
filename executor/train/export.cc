#include "skiff/export.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "executor/train/paddle_needs.h"
#include "framework/check.h"
#include "framework/footprint.h"
#include "framework/op_role.h"
#include "framework/schema.h"
#include "operators/layers/append.h"
#include "proto/file.h"
#include "proto/frozen_weights.h"
#include "skiff/builder.h"
#include "skiff/io.h"

namespace skiff {
namespace {

using Names = std::unordered_set<std::string>;

bool IsHolder(const VarDesc& var) {
  return var.kind == VarKind::kFeedHolder || var.kind == VarKind::kFetchHolder;
}

// Returns the operators that the variables in `live` depend on. Afterwards `live` holds the
// variables that those operators need as inputs, and `unset` the ones that may have no value yet.
std::vector<OpDesc> NeededOps(const ProgramDesc& program, Names& live, Names& unset,
                              bool with_asserts) {
  const Footprints footprints(program, BuiltinOps());
  std::vector<OpDesc> kept;
  for (const OpDesc& op : std::views::reverse(program.blocks[0].ops)) {
    // An output that is computed after the optimiser reads its weights as they are.
    if (op.IsFeedOrFetch() || HasRole(op, kOptimizeRole) || !op.Output("ParamOut").empty())
      continue;
    Footprints::Names written = footprints.WrittenBy(op);
    for (const char* slot : {"MeanOut", "VarianceOut"}) {  // Inference does not write these.
      for (const std::string& name : op.Output(slot)) std::erase(written, name);
    }
    size_t supplied = 0;
    for (const std::string_view name : written) supplied += live.erase(std::string(name));
    if (supplied == 0 && !(with_asserts && footprints.Asserts(op))) continue;
    for (const std::string_view name : footprints.ReadBy(op)) live.emplace(name);
    if (footprints.MayKeepOld(op)) {
      for (const std::string_view name : written) live.insert(*unset.emplace(name).first);
    }
    kept.push_back(op);
  }
  std::ranges::reverse(kept);
  return kept;
}

// Assertions stay, unless they need an input that the outputs do not, such as a label.
bool CanKeepAsserts(const Program& program, const std::vector<std::string>& outputs) {
  const auto count_inputs = [&](bool with_asserts) {
    Names sources(outputs.begin(), outputs.end());
    Names unset;
    NeededOps(program.desc(), sources, unset, with_asserts);
    return std::ranges::count_if(program.Inputs(),
                                 [&](const VarDesc& var) { return sources.contains(var.name); });
  };
  return count_inputs(true) == count_inputs(false);
}

// Removes the blocks that no operator runs any more, and renumbers the others.
void PruneBlocks(ProgramDesc& program) {
  std::vector<BlockDesc> old = std::exchange(program.blocks, {});
  program.blocks.reserve(old.size());  // so that the loop's references stay valid
  program.blocks.push_back(std::move(old[0]));
  for (size_t parent = 0; parent < program.blocks.size(); ++parent) {
    for (OpDesc& op : program.blocks[parent].ops) {
      const auto* block = std::get_if<BlockRef>(op.FindAttr("sub_block"));
      if (block == nullptr) continue;
      Require(
          block->index > 0 && block->index < std::ssize(old) && program.blocks.size() < old.size(),
          "{} names the block {}, which is not there for it", op.type, block->index);
      program.blocks.push_back(std::move(old[static_cast<size_t>(block->index)]));
      program.blocks.back().parent = static_cast<int>(parent);
      op.SetAttr("sub_block", BlockRef{static_cast<int32_t>(program.blocks.size() - 1)});
    }
  }
}

// Removes from loops and branches the operators that keep values for a gradient which is gone.
void PruneFrames(ProgramDesc& program) {
  for (size_t removed = 1; removed > 0;) {
    Names read;
    for (const BlockDesc& block : program.blocks) {
      for (const OpDesc& op : block.ops) {
        for (const std::string_view name : op.Reads()) read.emplace(name);
      }
    }
    const auto is_unread = [&](const OpDesc& op) {
      return (op.type == "push_frame" || op.type == "assign") && HasRole(op, kBackwardRole) &&
             op.Output("Out").size() == 1 && !read.contains(op.Output("Out").front());
    };
    removed = 0;
    for (BlockDesc& block : program.blocks | std::views::drop(1))
      removed += std::erase_if(block.ops, is_unread);
  }
}

// Declares exactly the variables in `used` and those that the operators write. Paddle needs a
// declaration for each, which a hand-written program may lack.
void PruneVars(BlockDesc& block, const Names& used) {
  std::set<std::string> undeclared(used.begin(), used.end());
  for (const OpDesc& op : block.ops) {
    for (const SlotDesc& slot : op.outputs) undeclared.insert(slot.vars.begin(), slot.vars.end());
  }
  undeclared.erase(std::string(kNoVariable));
  std::erase_if(block.vars, [&](const VarDesc& var) { return undeclared.erase(var.name) == 0; });
  for (const std::string& name : undeclared) block.vars.push_back({.name = name});
}

std::string UnusedName(const BlockDesc& block, std::string name) {
  while (block.FindVar(name) != nullptr) name += '_';
  return name;
}

void AdaptToInference(BlockDesc& block) {
  for (size_t i = 0; i < block.ops.size(); ++i) {
    OpDesc& op = block.ops[i];
    if (op.type.ends_with("batch_norm") || op.type == "dropout" || op.type == "rnn")
      op.SetAttr("is_test", true);
    for (const std::string& slot : OutputsThatPaddleNeeds(op.type)) {
      if (!op.Output(slot).empty()) continue;
      const std::string name = UnusedName(block, Format("{}_{}.{}", op.type, i, slot));
      std::erase_if(op.outputs, [&](const SlotDesc& empty) { return empty.name == slot; });
      op.outputs.push_back({slot, {name}});
      block.vars.push_back({.name = name});
    }
  }
}

void PortToPaddle3(BlockDesc& block, size_t block_index) {
  for (OpDesc& op : std::exchange(block.ops, {})) {
    const std::vector<int32_t> axes = PortBackwardRanges(op);
    if (!axes.empty() && !op.Input("Input").empty()) {
      const std::string source = op.Input("Input").front();
      const VarDesc* declared = block.FindVar(source);
      VarDesc flipped{.name = UnusedName(block, Format("{}.flipped_{}", source, block_index))};
      if (declared != nullptr)
        std::tie(flipped.dtype, flipped.dims) = std::tie(declared->dtype, declared->dims);
      block.ops.push_back({"flip", {{"X", {source}}}, {{"Out", {flipped.name}}}, {{"axis", axes}}});
      op.inputs = {{"Input", {flipped.name}}};
      block.vars.push_back(std::move(flipped));
    }
    block.ops.push_back(std::move(op));
  }
}

// Declares the variable that all feed or all fetch operators name.
std::string DeclareHolder(BlockDesc& block, const char* name, VarKind kind) {
  block.vars.push_back({.name = UnusedName(block, name), .kind = kind, .persistable = true});
  return block.vars.back().name;
}

}  // namespace

void SetFeedsAndFetches(Program& program, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs) {
  program.Edit([&](ProgramDesc& desc) {
    BlockDesc& block = desc.blocks[0];
    std::erase_if(block.ops, [](const OpDesc& op) { return op.IsFeedOrFetch(); });
    std::erase_if(block.vars, IsHolder);
    const std::string feed =
        inputs.empty() ? "" : DeclareHolder(block, "feed", VarKind::kFeedHolder);
    for (int32_t col = 0; const std::string& name : inputs) {
      block.ops.insert(block.ops.begin() + col,
                       {"feed", {{"X", {feed}}}, {{"Out", {name}}}, {{"col", col}}});
      ++col;
    }
    if (outputs.empty()) return;
    const std::string fetch = DeclareHolder(block, "fetch", VarKind::kFetchHolder);
    for (int32_t col = 0; const std::string& name : outputs) {
      block.ops.push_back({"fetch", {{"X", {name}}}, {{"Out", {fetch}}}, {{"col", col++}}});
    }
  });
}

void DeclareIntermediates(Program& program, const OpRegistry& ops) {
  std::set<std::string> undeclared;
  for (const OpDesc& op : program.global_block().ops) {
    if (op.IsFeedOrFetch()) continue;
    for (const SlotDesc& slot : op.outputs) undeclared.insert(slot.vars.begin(), slot.vars.end());
  }
  undeclared.erase(std::string(kNoVariable));
  for (const VarDesc& var : program.global_block().vars) undeclared.erase(var.name);
  if (undeclared.empty()) return;
  Program startup;
  Builder builder(program, startup, ops);
  program.Edit([&](ProgramDesc& desc) {
    for (const std::string& name : undeclared)
      desc.blocks[0].vars.push_back(DeclarationOf(name, builder.Var(name).meta()));
  });
}

Program ForInference(const Program& program, const std::vector<std::string>& outputs) {
  Require(!outputs.empty(), "an inference model needs an output");
  Program declared = program;
  DeclareIntermediates(declared, BuiltinOps());
  ProgramDesc desc = declared.desc();
  Names sources(outputs.begin(), outputs.end());
  Names unset;
  desc.blocks[0].ops = NeededOps(program.desc(), sources, unset, CanKeepAsserts(program, outputs));
  PruneBlocks(desc);
  PruneFrames(desc);
  PruneVars(desc.blocks[0], sources);
  for (size_t i = 0; i < desc.blocks.size(); ++i) {
    AdaptToInference(desc.blocks[i]);
    if (desc.version < 3'000'000) PortToPaddle3(desc.blocks[i], i);
  }

  std::vector<std::string> inputs;
  for (const VarDesc& var : program.Inputs()) {
    if (sources.erase(var.name) > 0) inputs.push_back(var.name);
  }
  for (const VarDesc& var : program.Weights()) sources.erase(var.name);
  for (const std::string& name : unset) sources.erase(name);
  if (!sources.empty()) {
    Fail(ErrorKind::kNotFound,
         "the variable \"{}\" is not a declared input or weight, and no operator computes it",
         std::ranges::min(sources));
  }
  Program result(std::move(desc));
  SetFeedsAndFetches(result, inputs, outputs);
  AddDefaultAttrs(result);
  return result;
}

Program ForTraining(Program program) {
  if (std::ranges::none_of(program.global_block().ops, &OpDesc::IsFeedOrFetch)) return program;
  const std::vector<VarDesc> inputs = program.Inputs();
  SetFeedsAndFetches(program, {}, {});
  const bool all_marked = MarksEveryTensor(program.global_block());
  program.Edit([&](ProgramDesc& desc) {
    // Callers feed by position, and without feed operators, the declarations give that order.
    std::vector<VarDesc>& vars = desc.blocks[0].vars;
    std::erase_if(vars, [&](const VarDesc& var) {
      return std::ranges::count(inputs, var.name, &VarDesc::name) > 0;
    });
    vars.insert(vars.begin(), inputs.begin(), inputs.end());
    for (BlockDesc& block : desc.blocks) {
      for (VarDesc& var : block.vars) {
        var.stop_gradient = var.persistable &&
                            (IsNamedLikeConstant(var.name) || (var.stop_gradient && !all_marked));
      }
    }
  });
  return program;
}

std::vector<std::string> Export(const Program& program, const std::vector<std::string>& outputs,
                                const Scope& weights, const std::filesystem::path& prefix) {
  Require(prefix.has_filename(), "the prefix \"{}\" ends in no name for the model's files",
          prefix.string());
  const Program model = ForInference(program, outputs);
  ReplaceModelFiles(prefix.string() + ".pdmodel", SerializeProgram(model),
                    prefix.string() + ".pdiparams", SerializeWeights(model, weights));

  std::set<std::string> lacking;
  for (const BlockDesc& block : model.desc().blocks) {
    for (const OpDesc& op : block.ops) {
      if (PaddleLacks(op.type)) lacking.insert(op.type);
    }
  }
  return {lacking.begin(), lacking.end()};
}

}  // namespace skiff
