// The validations of a run, and the weights that did best. A checkpoint holds both.

#pragma once

#include <vector>

#include "skiff/train/fine_tuner.h"

namespace skiff::train {

class History {
 public:
  // A model with new classes has not learnt them before training, whatever its score.
  explicit History(bool has_new_classes) : has_new_classes_(has_new_classes) {}

  // `weights` are the model's own, without the optimiser's state.
  void Add(const Validation& validation, const Scope& weights);

  void SaveInto(Checkpoint& checkpoint) const;
  // Takes out what `SaveInto` put in.
  void TakeFrom(Checkpoint& checkpoint);

  const std::vector<Validation>& validations() const { return validations_; }
  // Of equals, it is the latest, but one that only equals the original does not count.
  const Validation& best() const;
  const Scope& best_weights() const { return best_weights_; }

  std::string ToCsv() const;

 private:
  bool has_new_classes_;
  std::vector<Validation> validations_;
  Scope best_weights_;
};

}  // namespace skiff::train
