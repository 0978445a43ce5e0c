#include "skiff/export.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "framework/check.h"
#include "framework/footprint.h"
#include "operators/layers/append.h"
#include "proto/file.h"
#include "proto/frozen_weights.h"
#include "skiff/io.h"

namespace skiff {
namespace {

using Names = std::unordered_set<std::string>;

// The built-in operators that are not among `get_all_op_names()` of Paddle 2.6.2. A test holds
// this list to the registry and to tests/train/paddle_operators.txt.
// clang-format off
constexpr auto kNotInPaddle = std::to_array<std::string_view>({
    "argsort_grad_grad", "assign_grad", "cast_grad", "conv3d_planes", "conv3d_transpose_planes",
    "cos_sim", "elementwise_mod_grad", "expand_as", "expand_as_grad", "flatten", "flatten_grad",
    "flip_grad", "grid_sampler_derivative", "index_offsets", "lstm_unit", "one_hot",
    "pool2d_grad_grad", "prroi_pool", "prroi_pool_derivative", "prroi_pool_grad", "reorg",
    "reorg_grad", "repeat", "repeat_grad", "reverse_grad", "rnn_memory_helper",
    "roi_pool_grad_grad", "scale_grad", "sequence_context", "sequence_context_grad",
    "sequence_reverse_grad", "share_data_grad", "sign_grad", "slice_array", "slice_array_dense",
    "smooth_l1_loss", "smooth_l1_loss_grad", "space_to_depth", "space_to_depth_grad",
    "spatial_transformer_grid", "spatial_transformer_grid_grad", "squeeze", "squeeze_grad",
    "sum_grad", "sync_batch_norm", "sync_batch_norm_grad", "top_k_grad_grad", "top_k_v2_grad_grad",
    "unsqueeze", "unsqueeze_grad",
});
// clang-format on

// The outputs that skiff lets a program leave out, and Paddle does not.
constexpr auto kRequiredByPaddle = std::to_array<std::pair<std::string_view, const char*>>({
    {"accuracy", "Correct"},
    {"accuracy", "Total"},
    {"batch_norm", "SavedMean"},
    {"batch_norm", "SavedVariance"},
    {"sync_batch_norm", "SavedMean"},
    {"sync_batch_norm", "SavedVariance"},
    {"huber_loss", "Residual"},
    {"layer_norm", "Mean"},
    {"layer_norm", "Variance"},
    {"roi_pool", "Argmax"},
});

bool IsHolder(const VarDesc& var) {
  return var.kind == VarKind::kFeedHolder || var.kind == VarKind::kFetchHolder;
}

// The operators that `live` depends on. It leaves in `live` what those start from, and returns in
// `unset` those of them that may start with no value.
std::vector<OpDesc> NeededOps(const ProgramDesc& program, Names& live, Names& unset) {
  const Footprints footprints(program, BuiltinOps());
  std::vector<OpDesc> kept;
  for (const OpDesc& op : std::views::reverse(program.blocks[0].ops)) {
    if (op.IsFeedOrFetch()) continue;
    Footprints::Names written = footprints.WrittenBy(op);
    for (const char* slot : {"MeanOut", "VarianceOut"}) {  // which test mode leaves alone
      for (const std::string& name : op.Output(slot)) std::erase(written, name);
    }
    size_t supplied = 0;
    for (const std::string_view name : written) supplied += live.erase(std::string(name));
    if (supplied == 0) continue;
    for (const std::string_view name : footprints.ReadBy(op)) live.emplace(name);
    if (footprints.MayKeepOld(op)) {
      for (const std::string_view name : written) live.insert(*unset.emplace(name).first);
    }
    kept.push_back(op);
  }
  std::ranges::reverse(kept);
  return kept;
}

// Drops the blocks that nothing runs any more, and numbers the others anew.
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

// Declares just `used` and what the operators write. Paddle needs a declaration for each, which a
// typed program may lack.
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
    if (op.type.ends_with("batch_norm") || op.type == "dropout") op.SetAttr("is_test", true);
    for (const auto& [type, slot] : kRequiredByPaddle) {
      if (op.type != type || !op.Output(slot).empty()) continue;
      const std::string name = UnusedName(block, Format("{}_{}.{}", type, i, slot));
      std::erase_if(op.outputs, [&](const SlotDesc& empty) { return empty.name == slot; });
      op.outputs.push_back({slot, {name}});
      block.vars.push_back({.name = name});
    }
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

Program ForInference(const Program& program, const std::vector<std::string>& outputs) {
  Require(!outputs.empty(), "an inference model needs an output");
  ProgramDesc desc = program.desc();
  Names sources(outputs.begin(), outputs.end());
  Names unset;
  desc.blocks[0].ops = NeededOps(program.desc(), sources, unset);
  PruneBlocks(desc);
  PruneVars(desc.blocks[0], sources);
  for (BlockDesc& block : desc.blocks) AdaptToInference(block);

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
    for (VarDesc& var : vars) {
      var.stop_gradient =
          var.persistable && (IsNamedLikeConstant(var.name) || (var.stop_gradient && !all_marked));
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
      if (std::ranges::count(kNotInPaddle, op.type) > 0) lacking.insert(op.type);
    }
  }
  return {lacking.begin(), lacking.end()};
}

}  // namespace skiff
