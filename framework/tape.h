#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/draft.h"

namespace skiff {

// The operators of a block in SSA form, where each variable is written once. The last value of a
// variable keeps its name, and each earlier value gets a new name.
class Tape {
 public:
  // A value that a later operator overwrites.
  struct Version {
    std::string variable;
    size_t overwritten_by;
  };

  // The values of an outer variable that a nested block reads or writes. `before` and `after` are
  // on the outer tape, and `initial` and `variable` on the inner one.
  struct Crossing {
    bool is_written() const { return !after.empty(); }

    std::string variable;  // at the end of the block
    std::string initial;   // at its start
    std::string before;    // before the operator that runs the block
    std::string after;     // after that operator; empty if the block only reads the variable
  };

  // The block of a loop or a branch.
  struct Nested {
    std::unique_ptr<Tape> tape;
    bool is_loop = false;
    std::vector<Crossing> crossings;
  };

  explicit Tape(Draft& draft, size_t block = 0, const Tape* outer = nullptr);

  size_t block() const { return block_; }
  // The operators, at their positions in the block. Their slots have all that they read and write,
  // and no more. Feed and fetch operators have no slots.
  std::vector<OpDesc>& ops() { return ops_; }
  // By the position of the operator that runs each.
  const std::map<size_t, Nested>& nested() const { return nested_; }

  // Returns null unless `name` is a new name for an earlier value.
  const Version* Find(const std::string& name) const;
  std::string VariableOf(const std::string& name) const;
  // Returns the name of the variable's initial value if an operator reads that, and otherwise the
  // name of its last value.
  std::string SourceOf(const std::string& variable) const;

  // The declaration of a value's variable, in this block or an outer one. Null if it has none.
  const VarDesc* Declared(const std::string& value) const;
  // False if the value may be an array, or may not be set at all.
  bool IsTensor(const std::string& value) const;
  // For a value that no operator on the tape mentions, such as a step of a recipe.
  void NoteTensor(const std::string& value) { tensors_.insert(value); }

 private:
  void Rename(std::string& name);
  void Enter(size_t position, size_t block);
  void FindTensors();

  Draft& draft_;
  size_t block_;
  const Tape* outer_;
  std::vector<OpDesc> ops_;
  std::map<size_t, Nested> nested_;
  std::unordered_map<std::string_view, const VarDesc*> declared_;
  std::unordered_map<std::string, size_t> first_write_;
  std::unordered_map<std::string, Version> versions_;
  std::unordered_map<std::string, std::string> sources_;
  std::unordered_set<std::string> tensors_;
};

// Calls `function(name)`, which may change it, for each variable that `op` reads.
void ForEachRead(OpDesc& op, const std::function<void(std::string&)>& function);

}  // namespace skiff
