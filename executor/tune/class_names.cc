#include "executor/tune/class_names.h"

#include <algorithm>

#include "executor/data/files.h"
#include "executor/tune/label_file.h"

namespace skiff::train {
namespace {

Strings NamesUpTo(int64_t count, const Strings& labels) {
  Strings names;
  for (int64_t id = 0; id < count; ++id) names.push_back(tasks::LabelOf(labels, id));
  return names;
}

}  // namespace

Strings OwnClasses(const TaskSetup& setup) {
  return NamesUpTo(setup.classes, setup.source.config.labels.names);
}

Strings ListedClasses(const TaskSetup& setup) {
  const FineTuneOptions& options = setup.options;
  if (!options.labels.empty()) return tasks::ReadLabels(options.labels).names;
  if (setup.examples.front().list == nullptr) return {};
  // These are the names that PaddleX, PaddleClas and PaddleSeg give it.
  for (const char* name :
       {"label.txt", "labels.txt", "label_list.txt", "class_name.txt", "class_names.txt"}) {
    const std::filesystem::path file = options.data.parent_path() / name;
    if (std::error_code ignored; !exists(file, ignored)) continue;
    Strings names = tasks::ReadLabels(file).names;
    // A file of that name may be a list of pictures itself.
    if (std::ranges::any_of(ParseLabelFile(names), HasPictureExtension, &LabelRow::picture))
      continue;
    setup.remarks.push_back(Format("The names of the classes are those in {}.", file.string()));
    return names;
  }
  return {};
}

void ChooseClassesForIds(const TaskSetup& setup, const std::set<int64_t>& ids, TuningTask& task) {
  const int64_t count = ids.empty() ? 0 : *ids.rbegin() + 1;
  const bool are_fewer = count >= 2 && count < setup.classes && count == std::ssize(ids);
  if (count <= setup.classes && !are_fewer) {
    task.classes = task.old_classes;
    return;
  }
  // The model's names may not fit any more. Among more classes, its own keep their weights by id.
  task.classes = NamesUpTo(count, {});
  task.old_classes = are_fewer ? Strings(setup.classes) : NamesUpTo(setup.classes, {});
}

}  // namespace skiff::train
