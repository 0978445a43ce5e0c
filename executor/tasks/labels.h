// The names of a model's classes, and the alphabet of a recogniser.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "skiff/model.h"

namespace skiff::tasks {

struct Labels {
  std::vector<std::string> names{};
  std::filesystem::path file{};  // that they are from
};

// One label on each line. If each starts with its own id, as in PaddleClas's lists, that is
// dropped.
Labels ReadLabels(const std::filesystem::path& file);

// One character on each line, which may be a space.
Labels ReadAlphabet(const std::filesystem::path& file);

// The .txt files in the folder, in order.
std::vector<std::filesystem::path> TextFilesIn(const std::filesystem::path& folder);

// The one text file in `folder` that is an alphabet for `recognizer`. An error names `option` as
// the way to give another.
Labels FindAlphabet(const std::filesystem::path& folder, const Model& recognizer,
                    std::string_view option);

// Returns a character for each class after the blank. PP-OCR's lists leave out the last, which is a
// space. Throws if the sizes do not fit.
std::vector<std::string> FitAlphabet(Labels alphabet, const Model& recognizer);

// `id` in digits if there is no such label.
std::string LabelOf(const std::vector<std::string>& labels, int64_t id);

}  // namespace skiff::tasks
