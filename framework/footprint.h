#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "framework/schema.h"
#include "skiff/error.h"
#include "skiff/op_registry.h"
#include "skiff/program.h"

namespace skiff {

// Calls `function(op)`, and starts any error with the operator's label.
template <typename Function>
auto AtOp(const BlockDesc& block, size_t index, Function function) {
  try {
    return function(block.ops[index]);
  } catch (const Error& error) {
    throw error.In(OpLabel(block.ops[index].type, index));
  }
}

// Finds the variables that each operator of a program reads and writes. An operator that runs a
// block reads and writes all the outer variables that the block does, whatever its own slots list.
class Footprints {
 public:
  using Names = std::vector<std::string_view>;

  // `program` and `ops` must outlive this object. Throws unless the blocks that operators run form
  // a tree.
  Footprints(const ProgramDesc& program, const OpRegistry& ops);

  // For an operator that runs a block but is not in the program yet. Only that block is surveyed.
  Footprints(const ProgramDesc& program, const OpRegistry& ops, const OpDesc& owner);

  // Returns the block that `op` runs, or null if it runs none.
  std::optional<size_t> BlockOf(const OpDesc& op) const;

  Names ReadBy(const OpDesc& op) const;
  // An operator that is not supported is taken to write all its outputs.
  Names WrittenBy(const OpDesc& op) const;
  // Whether a variable that `op` writes may keep all or part of its old value, or stay unset.
  bool MayKeepOld(const OpDesc& op) const { return BlockOf(op) || AddsToArray(op); }
  static bool AddsToArray(const OpDesc& op) {
    return op.type == "write_to_array" || op.type == "push_frame";
  }

  // Whether any block declares an array of this name.
  bool IsArray(std::string_view name) const { return arrays_.contains(name); }
  // The operator's type, except that a `slice` of an array has a type of its own.
  std::string TypeOf(const OpDesc& op) const;

  // Whether it is an assert, or runs a block that holds one.
  bool Asserts(const OpDesc& op) const;

  // Whether a variable lives only while a block runs.
  bool IsLocal(size_t block, std::string_view name) const {
    return blocks_[block].locals.contains(name);
  }

  // The positions of the operators that `wanted` depends on at the block's end, and of the
  // assertions with all that they depend on.
  std::vector<size_t> NeededOps(size_t block, const Names& wanted) const;

 private:
  struct Block {
    bool is_run = false;
    bool asserts = false;
    std::unordered_set<std::string_view> locals;
    Names reads, writes;  // outer variables, each once
  };

  void Survey(size_t block, int depth);
  void Adopt(const OpDesc& owner, size_t block, int depth);

  const ProgramDesc& program_;
  const OpRegistry& ops_;
  std::vector<Block> blocks_;
  std::unordered_set<std::string_view> arrays_;
};

}  // namespace skiff
