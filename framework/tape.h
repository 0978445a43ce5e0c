#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "skiff/builder.h"

namespace skiff {

// The operators of a program, with each variable written once. The last value of a variable keeps
// its name, and each earlier one gets a name of its own.
class Tape {
 public:
  // A value that a later operator overwrites.
  struct Version {
    std::string variable;
    size_t overwritten_by;
  };

  Tape(Builder& builder, const OpRegistry& ops);

  // By position in the program. They lack the outputs that they name without writing, and feed and
  // fetch operators lack everything.
  std::vector<OpDesc>& ops() { return ops_; }

  // Null unless `name` is one that the tape made up.
  const Version* Find(const std::string& name) const;
  std::string VariableOf(const std::string& name) const;
  // The value that a variable has at the start if that is read, and otherwise its last.
  std::string SourceOf(const std::string& variable) const;

 private:
  std::vector<OpDesc> ops_;
  std::unordered_map<std::string, Version> versions_;
  std::unordered_map<std::string, std::string> sources_;
};

// Calls `function(name)`, which may change it, for each variable that `op` reads.
void ForEachRead(OpDesc& op, const std::function<void(std::string&)>& function);

}  // namespace skiff
