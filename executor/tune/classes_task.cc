// A classifier, whose labels are the names of folders, or names or ids in a list.

#include <algorithm>
#include <map>

#include "executor/data/text.h"
#include "executor/tasks/side_inputs.h"
#include "executor/tune/class_names.h"
#include "executor/tune/head.h"
#include "skiff/layers.h"

namespace skiff::train {
namespace {

// A model with fewer weights has few features to spare, and must change more.
constexpr int64_t kTinyModel = 1'000'000;
// A larger number is a name, such as a product's code.
constexpr int64_t kMaxClassId = 99'999;

std::optional<int64_t> AsClassId(const std::string& label) {
  const int64_t id = ParseNumber<int64_t>(label).value_or(-1);
  return id >= 0 && id <= kMaxClassId && std::to_string(id) == label ? std::optional(id)
                                                                     : std::nullopt;
}

class ClassesTask : public TuningTask {
 public:
  explicit ClassesTask(const TaskSetup& setup)
      : source_(setup.source), is_tiny_(setup.weights < kTinyModel) {
    if (source_.config.threshold && !source_.config.is_yes_or_no)
      Fail(ErrorKind::kUnsupported,
           "a classifier that gives several labels to a picture cannot be fine-tuned");
    old_classes = OwnClasses(setup);
    ChooseClasses(setup);
    labels = classes;
    if (source_.config.is_yes_or_no && classes != old_classes)
      Fail(ErrorKind::kUnsupported, "a classifier with ThreshOutput cannot get other classes");
    CheckEach(setup.examples, setup.options.model.execution.threads, [&](const Example& example) {
      Require(ids_.contains(example.label), "\"{}\" is not one of the {} classes", example.label,
              classes.size());
    });
    RequireNoProblems(setup.examples);
    Require(classes.size() >= 2, "{} has only the class \"{}\", expected two or more",
            setup.options.data.string(), classes.front());
    setup.remarks.push_back(DescribeClasses(setup.examples.first(setup.training_examples)));
  }

  Traits traits() const override {
    return {.model = "a classifier",
            .loss = "cross-entropy",
            .metric = "accuracy",
            .tally_size = 2,
            .batch_size = 16,
            .rate = is_tiny_ ? 1e-3F : 2e-4F,
            .steps = 300};
  }

  Variable AppendLosses(const Variable& output) const override {
    const Variable logits =
        layers::Reshape(LogitsBehind(output).values, {-1, static_cast<int>(classes.size())});
    return layers::SoftmaxCrossEntropy(
        logits, output.builder().Data(kTarget, {-1, 1}, {.dtype = DType::kInt64}));
  }

  Feeds Load(const Example& example, std::span<const Example* const> /*batch*/,
             Augmenter& random) const override {
    constexpr Distortion kMost{.degrees = 3, .zoom = 0.1, .stretch = 0.08, .shift = 0.05};
    cv::Mat picture =
        Warped(example.Read(), random.Transform(kMost, CenterOf(example.size), example.size),
               example.size);
    random.ChangeLook(picture);
    Feeds feeds = MakeFeeds(source_.model, source_.config, source_.Preprocess(picture));
    feeds[kTarget] = LoDTensor::From<int64_t>({1, 1}, {ids_.at(example.label)});
    return feeds;
  }

  Tally Judge(const Example& example, const tasks::Result& result) const override {
    return {std::get<std::vector<tasks::Class>>(result).front().id == ids_.at(example.label), 1};
  }

  Validation Summarize(const Tally& tally) const override {
    return {.score = Ratio(tally[0], tally[1])};
  }

 private:
  void ChooseClasses(const TaskSetup& setup) {
    std::set<std::string> used;
    std::set<int64_t> numbers;
    for (const Example& example : setup.examples.first(setup.training_examples)) {
      if (example.label.empty()) continue;
      used.insert(example.label);
      if (const std::optional id = AsClassId(example.label)) numbers.insert(*id);
    }
    const auto names_all = [&](const Strings& names) {
      return std::ranges::includes(std::set(names.begin(), names.end()), used);
    };
    classes = ListedClasses(setup);
    const bool index_classes = !numbers.empty() && numbers.size() == used.size() &&
                               *numbers.rbegin() < std::ssize(classes);
    // A list of ids may have a typing error among them. Folders have names, if they can.
    const bool are_ids =
        setup.examples.front().list == nullptr
            ? index_classes && !names_all(classes)
            : index_classes ||
                  (2 * numbers.size() > used.size() &&
                   !names_all(classes.empty() ? source_.config.labels.names : classes));
    if (classes.empty() && are_ids) {
      ChooseClassesForIds(setup, numbers, *this);
    } else if (classes.empty()) {
      const bool are_own = used.size() == old_classes.size() && names_all(old_classes);
      classes = are_own ? old_classes : Strings(used.begin(), used.end());
    }
    for (int64_t id = 0; id < std::ssize(classes); ++id)
      ids_.emplace(are_ids ? std::to_string(id) : classes[id], id);
  }

  // It shows a label that was mistyped or misunderstood.
  std::string DescribeClasses(std::span<const Example> examples) const {
    constexpr size_t kMaxShown = 12;
    std::vector<std::pair<int64_t, std::string>> counts;
    for (const std::string& name : classes) counts.emplace_back(0, name);
    for (const Example& example : examples) ++counts[ids_.at(example.label)].first;
    std::ranges::sort(counts);
    Strings parts;
    for (const auto& [count, name] : std::span(counts).first(std::min(counts.size(), kMaxShown)))
      parts.push_back(Format("{} of \"{}\"", count, name));
    return Format("The data has {}{}.", Join(parts),
                  counts.size() > kMaxShown ? ", and no fewer of each other class" : "");
  }

  tasks::ConfiguredModel source_;
  bool is_tiny_;
  std::map<std::string, int64_t> ids_;  // by label
};

}  // namespace

std::unique_ptr<TuningTask> MakeClassesTask(const TaskSetup& setup) {
  return std::make_unique<ClassesTask>(setup);
}

}  // namespace skiff::train
