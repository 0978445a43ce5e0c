#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/tape.h"
#include "skiff/op_registry.h"

namespace skiff {

// Finds the values on a tape, and on those of its nested blocks, that gradients pass through. A
// value is active if it depends on an input of the differentiation, and needed if a target also
// depends on it.
class Activity {
 public:
  using Values = std::vector<std::string>;

  // `inputs` and `targets` are values on the global block's tape.
  Activity(Tape& tape, const OpRegistry& ops, const Values& inputs, const Values& targets);

  bool IsActive(const std::string& value) const { return active_.contains(value); }
  bool IsNeeded(const std::string& value) const { return needed_.contains(value); }
  // The variable whose `stop_gradient` keeps a value from being active, or null.
  const std::string* ObstacleTo(const std::string& value) const;
  // That of the block which the operator at `position` runs.
  Activity& Inner(size_t position) { return *inner_.at(position); }

  // Marks the outputs of `op` that depend on an active value. It need not be on the tape.
  void Activate(const OpDesc& op);

  // Calls `function(slot, position)` for each input that needs a gradient.
  void ForEachWanted(const OpDesc& op,
                     const std::function<void(const SlotDesc&, size_t)>& function) const;
  bool HasWanted(const OpDesc& op) const;

 private:
  using Declarations = std::unordered_set<const VarDesc*>;

  Activity(Tape& tape, const OpRegistry& ops, std::shared_ptr<const Declarations> unstoppable);

  // Each makes one pass, and returns whether a loop carried something new to its other end.
  bool SpreadForward();
  bool SpreadBackward();

  // These return whether the value was newly marked.
  bool Inherit(const std::string& value, const Activity& other, const std::string& source);
  bool Need(const std::string& value) { return IsActive(value) && needed_.insert(value).second; }

  Tape& tape_;
  const OpRegistry& ops_;
  std::shared_ptr<const Declarations> unstoppable_;  // the inputs' variables
  std::map<size_t, std::unique_ptr<Activity>> inner_;
  std::unordered_set<std::string> active_, needed_;
  std::unordered_map<std::string, std::string> obstacles_;
};

}  // namespace skiff
