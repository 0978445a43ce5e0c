#include "executor/tune/examples.h"

#include <algorithm>
#include <atomic>

#include "executor/data/files.h"
#include "executor/data/text.h"
#include "executor/tune/label_file.h"
#include "skiff/tasks/picture.h"
#include "skiff/threads.h"
#include "skiff/train/fine_tuner.h"

namespace skiff::train {
namespace {

namespace fs = std::filesystem;

bool IsHidden(const fs::path& path) { return path.filename().string().starts_with('.'); }

std::vector<Example> ReadClassFolders(const fs::path& root) {
  std::vector<Example> examples;
  std::error_code error;
  for (fs::directory_iterator folder(root, error), end; !error && folder != end;
       folder.increment(error)) {
    if (std::error_code ignored; IsHidden(*folder) || !folder->is_directory(ignored)) continue;
    for (fs::recursive_directory_iterator entry(*folder, error), last; !error && entry != last;
         entry.increment(error)) {
      if (IsHidden(*entry)) {
        entry.disable_recursion_pending();
      } else if (HasPictureExtension(entry->path().native())) {
        examples.push_back({entry->path(), folder->path().filename()});
      }
    }
    if (error) Fail(ErrorKind::kIo, "cannot list {}: {}", folder->path().string(), error.message());
  }
  if (error) Fail(ErrorKind::kIo, "cannot list {}: {}", root.string(), error.message());
  Require(!examples.empty(),
          "{} has no subfolder with pictures. Make one for each class, or name a label file",
          root.string());
  const auto has = [&](const char* name) {
    return std::ranges::count(examples, name, &Example::label) > 0;
  };
  Require(
      !has("train") || !(has("val") || has("valid") || has("validation") || has("test")),
      "the subfolders of {} are the parts of a data set, and not classes. Name its folder train",
      root.string());
  std::ranges::sort(examples, {}, &Example::picture);
  return examples;
}

}  // namespace

std::string Example::Where() const {
  return list != nullptr ? Format("{}:{}", list->string(), line) : picture;
}

cv::Mat Example::Read() const { return tasks::PictureMat(tasks::ReadPicture(picture)).clone(); }

fs::path ListedFile(const fs::path& list, std::string name) {
  const fs::path folder = list.parent_path();
  std::error_code ignored;
  if (fs::exists(folder / name, ignored)) return folder / name;
  std::ranges::replace(name, '\\', '/');  // as Windows writes it
  // PPOCRLabel starts each path with the name of the label file's own folder.
  const fs::path beside = folder / ".." / name;
  const bool is_from_parent = !fs::exists(folder / name, ignored) &&
                              fs::equivalent(beside.parent_path(), folder / ".", ignored);
  return is_from_parent ? beside : folder / name;
}

std::vector<Example> ReadExamples(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return ReadClassFolders(path);
  std::vector<Example> examples;
  for (LabelRow& row : ParseLabelFile(ReadLines(path))) {
    examples.push_back({ListedFile(path, row.picture), std::move(row.label), &path, row.line});
    if (row.has_more_cells)
      examples.back().problem =
          "it has more than two cells. Remove the others, or put the label in quotation marks";
    if (examples.back().label.empty())
      examples.back().problem = "it has no label after the picture's name";
  }
  Require(!examples.empty(), "{} has no rows", path.string());
  return examples;
}

void ForEachIndex(size_t count, int threads, const std::function<void(size_t)>& function) {
  constexpr int64_t kCyclesPerPicture = 10'000'000;
  std::atomic<size_t> next = 0;
  Threads(threads).ParallelFor(Threads::Resolve(threads), kCyclesPerPicture,
                               [&](int64_t /*begin*/, int64_t /*end*/, int /*worker*/) {
                                 for (size_t i = next++; i < count; i = next++)
                                   tasks::WithOpenCv([&] { function(i); });
                               });
}

void CheckEach(std::span<Example> examples, int threads,
               const std::function<void(Example&)>& check) {
  ForEachIndex(examples.size(), threads, [&](size_t i) {
    try {
      if (examples[i].problem.empty()) tasks::WithOpenCv([&] { check(examples[i]); });
    } catch (const Error& error) {
      examples[i].problem = error.what();
    }
  });
}

void RequireNoProblems(std::span<const Example> examples) {
  std::vector<std::string> lines;
  for (const Example& example : examples) {
    if (example.problem.empty()) continue;
    const std::string where = example.Where();
    lines.push_back(Printable(example.problem.starts_with(where) ? example.problem
                                                                 : where + ": " + example.problem));
  }
  if (lines.empty()) return;
  const std::string summary =
      Format("{} of {} cannot be used", lines.size(), Count(std::ssize(examples), "picture"));
  throw DataError(summary + ":\n  " + Join(lines, "\n  "), lines);
}

}  // namespace skiff::train
