// The labelled pictures of a data set. They stay on disk.

#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "executor/tasks/opencv.h"

namespace skiff::train {

struct Example {
  // "FILE:LINE", or for a picture in a class's folder, its path.
  std::string Where() const;
  // Returns the decoded picture, in RGB order.
  cv::Mat Read() const;

  std::string picture;
  std::string label;                            // the rest of its row, or the name of its folder
  const std::filesystem::path* list = nullptr;  // the label file
  int64_t line = 0;
  cv::Size size{};  // once it has been checked
  std::string problem{};
};

// Reads a label file, or a folder with a subfolder for each class. `path` must outlive the result.
// A row that cannot be used has a `problem`.
std::vector<Example> ReadExamples(const std::filesystem::path& path);

// The file that a row of `list` names.
std::filesystem::path ListedFile(const std::filesystem::path& list, std::string name);

// Calls `function` for each index below `count`, on up to `threads` threads.
void ForEachIndex(size_t count, int threads, const std::function<void(size_t)>& function);

// Calls `check` for each example that has no problem yet. What it throws becomes that one's
// problem.
void CheckEach(std::span<Example> examples, int threads,
               const std::function<void(Example&)>& check);

// Throws a `DataError` if there is any.
void RequireNoProblems(std::span<const Example> examples);

}  // namespace skiff::train
