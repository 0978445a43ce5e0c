#include "executor/tasks/labels.h"

#include <algorithm>
#include <utility>

#include "executor/data/files.h"
#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBlanks = " \t";

std::string Trimmed(const std::string& line) {
  const size_t first = line.find_first_not_of(kBlanks);
  if (first == std::string::npos) return "";
  return line.substr(first, line.find_last_not_of(kBlanks) + 1 - first);
}

// Empty lines at the end are dropped. One elsewhere would shift every later class.
Labels WithoutGaps(std::vector<std::string> lines, const fs::path& file) {
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  const auto gap = std::ranges::find(lines, "");
  if (lines.empty()) Fail(ErrorKind::kFormat, "{} is empty", file.string());
  if (gap != lines.end()) {
    Fail(ErrorKind::kFormat, "{}: line {} is empty, but each line stands for a class",
         file.string(), gap - lines.begin() + 1);
  }
  return {std::move(lines), file};
}

int64_t ClassesOf(const Model& recognizer) {
  const std::vector<VarDesc>& outputs = recognizer.outputs();
  Require(!outputs.empty(), "the model has no output");
  const Dims& dims = outputs.front().dims;
  Require(dims.size() == 3 && dims[2] > 1,
          "the model gives {}, but a recogniser gives float32[?, frames, classes]",
          TensorMeta{outputs.front().dtype, ToShape(dims)});
  return dims[2];
}

bool Fits(const Labels& alphabet, int64_t classes) {
  const int64_t unnamed = classes - std::ssize(alphabet.names);
  return unnamed == 1 || unnamed == 2;
}

std::string Misfit(const Labels& alphabet, int64_t classes) {
  return Format("{} has {}, but the recogniser's {} classes take {}, besides the blank and a space",
                alphabet.file.string(), Count(std::ssize(alphabet.names), "character"), classes,
                classes - 2);
}

}  // namespace

Labels ReadLabels(const fs::path& file) {
  std::vector<std::string> lines = ReadLines(file);
  std::ranges::transform(lines, lines.begin(), Trimmed);
  Labels labels = WithoutGaps(std::move(lines), file);
  Labels unnumbered{.file = file};
  for (const std::string& line : labels.names) {
    const size_t end = line.find_first_of(kBlanks);
    if (end == std::string::npos || line.substr(0, end) != std::to_string(unnumbered.names.size()))
      return labels;
    unnumbered.names.push_back(Trimmed(line.substr(end)));
  }
  return unnumbered;
}

Labels ReadAlphabet(const fs::path& file) {
  std::vector<std::string> lines = ReadLines(file);
  for (std::string& line : lines) {
    const std::string trimmed = Trimmed(line);
    line = trimmed.empty() && line.starts_with(' ') ? " " : trimmed;
  }
  return WithoutGaps(std::move(lines), file);
}

std::vector<fs::path> TextFilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (Lowercase(entry.path().extension()) == ".txt" && entry.is_regular_file(ignored))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

Labels FindAlphabet(const fs::path& folder, const Model& recognizer, std::string_view option) {
  const int64_t classes = ClassesOf(recognizer);
  Labels found;
  std::vector<std::string> causes;
  for (const fs::path& file : TextFilesIn(folder)) {
    Labels alphabet;
    try {
      alphabet = ReadAlphabet(file);
      Require(Fits(alphabet, classes), "{}", Misfit(alphabet, classes));
    } catch (const Error& error) {
      causes.emplace_back(error.what());  // It may be a licence or some notes.
      continue;
    }
    Require(found.names.empty() || found.names == alphabet.names,
            "both {} and {} fit the recogniser; choose one with {}", found.file.string(),
            file.string(), option);
    found = std::move(alphabet);
  }
  if (!found.names.empty()) return found;
  if (causes.empty())
    causes.push_back(Format("{} has no alphabet in inference.yml or a .txt file", folder.string()));
  Fail(ErrorKind::kNotFound, "{}; name the right file with {}", Join(causes, "; "), option);
}

std::vector<std::string> FitAlphabet(Labels alphabet, const Model& recognizer) {
  const int64_t classes = ClassesOf(recognizer);
  Require(Fits(alphabet, classes), "{}", Misfit(alphabet, classes));
  alphabet.names.resize(classes - 1, " ");
  return std::move(alphabet.names);
}

std::string LabelOf(const std::vector<std::string>& labels, int64_t id) {
  return id >= 0 && id < std::ssize(labels) ? labels[id] : std::to_string(id);
}

}  // namespace skiff::tasks
