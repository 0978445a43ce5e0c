#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/tape.h"
#include "skiff/builder.h"

namespace skiff {

// Collects what one backward pass adds to a program: operators, their variables, and the sums of
// partial gradients. The program does not change until `Commit`. Values are identified by their
// names on the tape.
class BackwardProgram {
 public:
  explicit BackwardProgram(Builder& builder);

  const OpRegistry& registry() const { return builder_.ops_; }
  Tape& tape() { return tape_; }
  const Tape& tape() const { return tape_; }

  // The operators so far. Adding one leaves references to the others valid.
  std::deque<OpDesc>& steps() { return steps_; }
  // Returns a name for a variable that only later steps read.
  std::string NewTemporary(const std::string& type);

  // Reserves the name under which the caller will get the gradient of `value`.
  void Promise(const std::string& value);
  // Adds a variable to the parts whose sum is the gradient of `value`.
  void AddPart(const std::string& value, const std::string& part);
  // Adds a new variable as a part, which a step must then write. If it remains the only part, it is
  // renamed to the gradient, unless `keeps_name` is set.
  std::string NewPart(const std::string& value, bool keeps_name = false);
  bool HasParts(const std::string& value) const;
  // Returns the variable that holds the sum of the parts. No part may be added afterwards.
  std::string SumOfParts(const std::string& value);

  // Appends to the program the steps that the promised gradients of `values` need, and returns
  // those gradients.
  std::vector<Variable> Commit(const std::vector<std::string>& values);

 private:
  struct Gradient {
    std::vector<std::string> parts;
    std::string promised;
    bool first_part_is_free = false;  // to be renamed
    bool summed = false;
  };

  std::optional<TensorMeta> MetaOf(const std::string& value) const;
  // Reserves the first unused name among `name_for(0)`, `name_for(1)` and so on.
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
