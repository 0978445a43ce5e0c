#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "skiff/builder.h"

namespace skiff {

// The operators of a program in SSA form, where each variable is written once. The last value of a
// variable keeps its name, and each earlier value gets a new name.
class Tape {
 public:
  // A value that a later operator overwrites.
  struct Version {
    std::string variable;
    size_t overwritten_by;
  };

  Tape(Builder& builder, const OpRegistry& ops);

  // The operators, at their positions in the program. Outputs that an operator names but does not
  // write are removed, and feed and fetch operators have no slots.
  std::vector<OpDesc>& ops() { return ops_; }

  // Returns null unless `name` is a new name for an earlier value.
  const Version* Find(const std::string& name) const;
  std::string VariableOf(const std::string& name) const;
  // Returns the name of the variable's initial value if an operator reads that, and otherwise the
  // name of its last value.
  std::string SourceOf(const std::string& variable) const;

 private:
  std::vector<OpDesc> ops_;
  std::unordered_map<std::string, Version> versions_;
  std::unordered_map<std::string, std::string> sources_;
};

// Calls `function(name)`, which may change it, for each variable that `op` reads.
void ForEachRead(OpDesc& op, const std::function<void(std::string&)>& function);

}  // namespace skiff
