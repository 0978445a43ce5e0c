// How a builder opens and closes the blocks of loops and branches.

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "framework/check.h"
#include "framework/footprint.h"
#include "framework/schema.h"
#include "skiff/builder.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

std::vector<std::string> Distinct(const Footprints::Names& names) {
  const std::set<std::string> distinct(names.begin(), names.end());
  return {distinct.begin(), distinct.end()};
}

// skiff finds a block's outer variables by itself, but Paddle needs them in the slots.
void ListOuterVariables(OpDesc& op, const Footprints& footprints) {
  const char* slot = op.type == "while" ? "X" : "Input";
  std::vector<std::string> written = Distinct(footprints.WrittenBy(op));
  // A branch that has inputs already may be testing whether they are empty.
  if (op.Input(slot).empty()) op.inputs.push_back({slot, Distinct(footprints.ReadBy(op))});
  op.SetOutput("Out", std::move(written));
}

}  // namespace

std::vector<Variable> Builder::AppendBlock(OpDesc op,
                                           const std::function<std::vector<Variable>()>& body) {
  Require(op.type == "while" || op.type == "conditional_block",
          "a block belongs to a while or a conditional_block, not to {}", op.type);
  const OpDef& def = ops_.Get(op.type);
  CheckSlots(def, op);
  DecodeAttrs(def, op);
  RequireInScope(op);
  const std::string& condition = op.Input(def.inputs.front().name).front();
  if (const std::optional<TensorMeta>& meta = Var(condition).meta()) {
    Require(meta->dtype == DType::kBool && Numel(meta->shape).MayBe(1),
            "the condition \"{}\" is {}, expected one bool", condition, *meta);
  }

  auto before = std::tuple(main_, startup_, metas_, ended_, block_);
  try {
    main_.Edit([&](ProgramDesc& desc) { desc.blocks.push_back({static_cast<int>(block_)}); });
    block_ = main_.desc().blocks.size() - 1;
    std::vector<Variable> kept = body();
    CloseBlock(op, kept);
    // The block may run any number of times.
    for (const auto& [name, meta] : std::get<2>(before))
      metas_[name] = meta == metas_[name] ? meta : CommonMeta(meta, metas_[name]);
    return kept;
  } catch (...) {
    std::tie(main_, startup_, metas_, ended_, block_) = std::move(before);
    throw;
  }
}

void Builder::CloseBlock(OpDesc& op, const std::vector<Variable>& kept) {
  const size_t inner = block_;
  block_ = static_cast<size_t>(main_.desc().blocks[inner].parent);
  const std::string scopes = NewName(op.type, ".scopes");
  metas_[scopes] = std::nullopt;
  op.SetAttr("sub_block", BlockRef{static_cast<int32_t>(inner)});
  op.SetOutput(ops_.Get(op.type).outputs.back().name, {scopes});
  main_.Edit([&](ProgramDesc& desc) {
    BlockDesc& outer = desc.blocks[block_];
    for (VarDesc& var : std::exchange(desc.blocks[inner].vars, {})) {
      const bool is_kept = std::ranges::count(kept, var.name, &Variable::name) > 0;
      if (!is_kept) ended_.insert(var.name);
      (is_kept ? outer : desc.blocks[inner]).vars.push_back(std::move(var));
    }
    outer.vars.push_back({.name = scopes, .kind = VarKind::kStepScopes});
    ListOuterVariables(op, Footprints(desc, ops_, op));
    outer.ops.push_back(std::move(op));
  });
}

void Builder::RequireInScope(const OpDesc& op) const {
  std::vector<std::string_view> names = op.Reads();
  for (const SlotDesc& slot : op.outputs)
    names.insert(names.end(), slot.vars.begin(), slot.vars.end());
  for (const std::string_view name : names) {
    Require(!ended_.contains(std::string(name)),
            "the variable \"{}\" is local to a block that has ended; return it from that block",
            name);
  }
}

}  // namespace skiff
