#include "executor/tune/history.h"

#include <span>

#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::train {
namespace {

// Stored checkpoints have these names.
constexpr const char* kValidationsNote = "the validations";
constexpr std::string_view kBestPrefix = "@best/";

}  // namespace

void History::Add(const Validation& validation, const Scope& weights) {
  validations_.push_back(validation);
  if (&best() == &validations_.back()) best_weights_ = weights;
}

const Validation& History::best() const {
  const Validation* best = &validations_.front();
  for (const Validation& later : std::span(validations_).subspan(1)) {
    if (best->epoch == 0 ? has_new_classes_ || later.Beats(*best) : !best->Beats(later))
      best = &later;
  }
  return *best;
}

std::string History::ToCsv() const {
  std::string csv = !validations_.empty() && validations_.front().character_error
                        ? "epoch,score,character_error\n"
                        : "epoch,score\n";
  for (const auto& [epoch, score, character_error] : validations_)
    csv += character_error ? Format("{},{},{}\n", epoch, score, *character_error)
                           : Format("{},{}\n", epoch, score);
  return csv;
}

void History::SaveInto(Checkpoint& checkpoint) const {
  checkpoint.notes[kValidationsNote] = ToCsv();
  for (const std::string& name : best_weights_.Names())
    checkpoint.variables.Set(std::string(kBestPrefix) + name, best_weights_.Get(name));
}

void History::TakeFrom(Checkpoint& checkpoint) {
  for (const std::string_view row : Split(checkpoint.notes[kValidationsNote], '\n')) {
    const std::vector<std::string_view> cells = Split(row, ',');
    const std::optional score = cells.size() >= 2 ? ParseNumber<double>(cells[1]) : std::nullopt;
    if (!score) continue;  // It is the heading.
    validations_.push_back({std::ssize(validations_), *score,
                            cells.size() > 2 ? ParseNumber<double>(cells[2]) : std::nullopt});
  }
  Require(!validations_.empty(), "it is not from a run on pictures");
  Scope rest;
  for (const std::string& name : checkpoint.variables.Names()) {
    const bool is_best = name.starts_with(kBestPrefix);
    (is_best ? best_weights_ : rest)
        .Set(name.substr(is_best ? kBestPrefix.size() : 0), checkpoint.variables.Get(name));
  }
  checkpoint.variables = rest;
}

}  // namespace skiff::train
