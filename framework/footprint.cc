#include "framework/footprint.h"

#include <algorithm>

#include "framework/check.h"
#include "framework/readers.h"

namespace skiff {
namespace {

// Compiling and running recurse once per level.
constexpr int kMaxNesting = 64;

bool RunsBlock(const OpDef* def) {
  return def != nullptr && def->control && std::ranges::count(def->ignored_attrs, "sub_block") > 0;
}

void AppendOnce(Footprints::Names& names, const Footprints::Names& more,
                std::unordered_set<std::string_view>& excluded) {
  for (const std::string_view name : more) {
    if (excluded.insert(name).second) names.push_back(name);
  }
}

}  // namespace

Footprints::Footprints(const ProgramDesc& program, const OpRegistry& ops)
    : program_(program), ops_(ops), blocks_(program.blocks.size()) {
  for (const BlockDesc& block : program.blocks) {
    for (const VarDesc& var : block.vars) {
      if (var.kind == VarKind::kTensorArray) arrays_.insert(var.name);
    }
  }
  blocks_[0].is_run = true;
  Survey(0, 0);
}

Footprints::Footprints(const ProgramDesc& program, const OpRegistry& ops, const OpDesc& owner)
    : program_(program), ops_(ops), blocks_(program.blocks.size()) {
  if (const std::optional<size_t> block = BlockOf(owner)) Adopt(owner, *block, 1);
}

void Footprints::Survey(size_t block, int depth) {
  const BlockDesc& desc = program_.blocks[block];
  for (size_t i = 0; i < desc.ops.size(); ++i) {
    AtOp(desc, i, [&](const OpDesc& op) {
      if (const std::optional<size_t> inner = BlockOf(op)) Adopt(op, *inner, depth + 1);
    });
  }
}

void Footprints::Adopt(const OpDesc& owner, size_t block, int depth) {
  Block& summary = blocks_[block];
  Require(!summary.is_run, "its block {} is also run by another operator", block);
  Require(depth <= kMaxNesting, "blocks nest more than {} deep, which is a fixed limit",
          kMaxNesting);
  summary.is_run = true;
  Survey(block, depth);

  const BlockDesc& desc = program_.blocks[block];
  for (const VarDesc& var : desc.vars) {
    if (!var.persistable) summary.locals.insert(var.name);
  }
  for (const std::string_view name : owner.Reads()) summary.locals.erase(name);
  for (const std::string& name : owner.Output("Out")) summary.locals.erase(name);

  std::unordered_set<std::string_view> read = summary.locals;
  std::unordered_set<std::string_view> written = summary.locals;
  written.insert(kNoVariable);
  for (size_t i = 0; i < desc.ops.size(); ++i) {
    AtOp(desc, i, [&](const OpDesc& op) {
      AppendOnce(summary.reads, ReadBy(op), read);
      AppendOnce(summary.writes, WrittenBy(op), written);
      summary.asserts |= Asserts(op);
    });
  }
}

std::optional<size_t> Footprints::BlockOf(const OpDesc& op) const {
  if (!RunsBlock(ops_.Find(op.type))) return std::nullopt;
  const Attribute* attribute = op.FindAttr("sub_block");
  if (attribute == nullptr) Fail(ErrorKind::kNotFound, "attribute sub_block is missing");
  const auto* block = std::get_if<BlockRef>(attribute);
  if (block == nullptr) {
    Fail(ErrorKind::kType, "attribute sub_block has the type {}, expected BLOCK",
         TypeName(*attribute));
  }
  Require(block->index >= 0 && block->index < std::ssize(blocks_),
          "attribute sub_block is {}, but the program has {} blocks", block->index, blocks_.size());
  return static_cast<size_t>(block->index);
}

Footprints::Names Footprints::ReadBy(const OpDesc& op) const {
  Names names = op.Reads();
  if (const std::optional<size_t> block = BlockOf(op))
    names.insert(names.end(), blocks_[*block].reads.begin(), blocks_[*block].reads.end());
  return names;
}

Footprints::Names Footprints::WrittenBy(const OpDesc& op) const {
  if (const std::optional<size_t> block = BlockOf(op)) return blocks_[*block].writes;
  const OpDef* def = ops_.Find(op.type);
  const bool depends = def != nullptr && def->writes;
  const std::any attrs = depends ? DecodeAttrs(*def, op) : std::any();
  Names written;
  for (const SlotDesc& slot : op.outputs) {
    if (op.IsFeedOrFetch() || IsReader(op) || (depends && !Writes(*def, attrs, slot.name)))
      continue;
    written.insert(written.end(), slot.vars.begin(), slot.vars.end());
  }
  return written;
}

std::string Footprints::TypeOf(const OpDesc& op) const {
  const auto holds_array = [&](std::span<const std::string> slot) {
    return slot.size() == 1 && IsArray(slot.front());
  };
  if (op.type != "slice" || !holds_array(op.Input("Input"))) return op.type;
  return holds_array(op.Output("Out")) ? "slice_array" : "slice_array_dense";
}

bool Footprints::Asserts(const OpDesc& op) const {
  const std::optional<size_t> block = BlockOf(op);
  return block ? blocks_[*block].asserts : op.type == "assert";
}

std::vector<size_t> Footprints::NeededOps(size_t block, const Names& wanted) const {
  const BlockDesc& desc = program_.blocks[block];
  std::unordered_set<std::string_view> live(wanted.begin(), wanted.end());
  std::vector<size_t> needed;
  for (size_t i = desc.ops.size(); i-- > 0;) {
    AtOp(desc, i, [&](const OpDesc& op) {
      const Names written = WrittenBy(op);
      size_t supplied = 0;
      for (const std::string_view name : written) supplied += live.erase(name);
      if (supplied == 0 && !Asserts(op)) return;
      needed.push_back(i);
      for (const std::string_view name : ReadBy(op)) live.insert(name);
      if (MayKeepOld(op)) live.insert(written.begin(), written.end());
    });
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace skiff
