#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/tape.h"
#include "skiff/builder.h"

namespace skiff {

// What one backward pass adds to a program: operators, their variables, and the sums of partial
// gradients. The program is untouched until `Commit`. Values go by their names on the tape.
class BackwardProgram {
 public:
  explicit BackwardProgram(Builder& builder);

  const OpRegistry& registry() const { return builder_.ops_; }
  Tape& tape() { return tape_; }
  const Tape& tape() const { return tape_; }

  // The operators so far. Adding one leaves references to the others valid.
  std::deque<OpDesc>& steps() { return steps_; }
  // For a variable that only later steps read.
  std::string NewTemporary(const std::string& type);

  // Reserves the name that the caller will know the gradient of `value` by.
  void Promise(const std::string& value);
  // Adds a variable to the parts whose sum is the gradient of `value`.
  void AddPart(const std::string& value, const std::string& part);
  // The same for a new variable, which a step must write. If it stays the only part, it takes the
  // gradient's name, unless `keeps_name`.
  std::string NewPart(const std::string& value, bool keeps_name = false);
  bool HasParts(const std::string& value) const;
  // No part may be added after this.
  std::string SumOfParts(const std::string& value);

  // Writes into the program what the promised gradients of `values` take, and returns them.
  std::vector<Variable> Commit(const std::vector<std::string>& values);

 private:
  struct Gradient {
    std::vector<std::string> parts;
    std::string promised;
    bool first_part_is_free = false;  // to be renamed
    bool summed = false;
  };

  std::optional<TensorMeta> MetaOf(const std::string& value) const;
  // The first free one of `name_for(0)`, `name_for(1)`, ...
  std::string Reserve(const std::function<std::string(int)>& name_for,
                      const std::optional<TensorMeta>& meta);
  std::string NewGradName(const std::string& value);
  std::vector<OpDesc> TakeSteps(const std::vector<std::string>& results);
  std::vector<OpDesc> ForwardOps(const std::vector<OpDesc>& steps);

  Builder& builder_;
  Tape tape_;
  std::deque<OpDesc> steps_;
  std::unordered_map<std::string, Gradient> gradients_;
  std::unordered_map<std::string, std::optional<TensorMeta>> new_vars_;
  std::unordered_map<std::string, std::string> renamed_;
};

}  // namespace skiff
