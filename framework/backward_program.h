#pragma once

#include <deque>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/draft.h"
#include "framework/tape.h"

namespace skiff {

// Collects what a backward pass over one block adds to a program: operators, their variables, and
// the sums of partial gradients. Values are identified by their names on the tape.
//
// The gradient of a tensor is a tensor. That of an array is an array, in which a missing item
// counts as zero, and a value that is not set has a gradient that is not set.
class BackwardProgram {
 public:
  // The operators will go into the draft's block `target`.
  BackwardProgram(Draft& draft, Tape& tape, size_t target)
      : draft_(draft), tape_(tape), target_(target) {}

  size_t target() const { return target_; }

  // The operators so far. Adding one leaves references to the others valid.
  std::deque<OpDesc>& steps() { return steps_; }
  // Returns a name for a variable that only later steps read.
  std::string NewTemporary(const std::string& type);
  // Appends an `assign`, which also takes arrays and values that are not set.
  void Assign(const std::string& from, const std::string& to);
  std::string CopyOf(const std::string& name);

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
  // Removes the parts so far, and returns a variable that holds their sum, which may be zero.
  std::string TakeParts(const std::string& value);

  // For the global block: appends the steps that the promised gradients of `values` need, and
  // returns the names of those gradients.
  std::vector<std::string> Finish(const std::vector<std::string>& values);

  // For a nested block. Each of its runs will push a frame with the values that the steps read, and
  // a loop at the end of `outer` will pop the frames and run the steps on each. `carried` names the
  // variables of `outer` that the steps update.
  void FinishAsLoop(BackwardProgram& outer, std::span<const Tape::Crossing> crossings,
                    const std::vector<std::string>& carried);

 private:
  struct Gradient {
    std::vector<std::string> parts;
    std::string promised;
    bool first_part_is_free = false;  // to be renamed
    bool summed = false;
  };

  std::optional<TensorMeta> MetaOf(const std::string& value) const;
  std::string Own(std::string name, const std::optional<TensorMeta>& meta = {});
  std::string NewGradName(const std::string& value);
  void Sum(const std::string& value, const std::vector<std::string>& parts, const std::string& to);
  std::string NewStack();
  std::vector<OpDesc> TakeSteps(const std::vector<std::string>& results);
  void KeepValuesFor(const std::vector<OpDesc>& steps);
  void Append(size_t block, std::vector<OpDesc> ops);

  Draft& draft_;
  Tape& tape_;
  size_t target_;
  std::deque<OpDesc> steps_;
  std::unordered_map<std::string, Gradient> gradients_;
  std::unordered_map<std::string, std::optional<TensorMeta>> undeclared_;
  std::unordered_map<std::string, std::string> renamed_;
};

}  // namespace skiff
