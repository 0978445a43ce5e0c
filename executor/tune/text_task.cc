// A recogniser of one line, whose labels are the texts.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "executor/data/text.h"
#include "executor/tasks/ctc.h"
#include "executor/tasks/side_inputs.h"
#include "executor/tune/head.h"
#include "executor/tune/task.h"
#include "skiff/layers.h"

namespace skiff::train {
namespace {

using Characters = std::vector<std::string_view>;

// The text is valid UTF-8.
Characters CharactersOf(std::string_view text) {
  Characters characters;
  while (!text.empty()) {
    characters.push_back(
        text.substr(0, std::max(std::countl_one(static_cast<uint8_t>(text.front())), 1)));
    text.remove_prefix(characters.back().size());
  }
  return characters;
}

int64_t EditDistance(const Characters& a, const Characters& b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::string_view character : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const int64_t replacing = diagonal + (character == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replacing, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

Strings WithBlank(Strings alphabet) {
  alphabet.insert(alphabet.begin(), "");
  return alphabet;
}

class TextTask : public TuningTask {
 public:
  explicit TextTask(const TaskSetup& setup)
      : source_(setup.source), line_(LineShapeOf(source_.config)) {
    labels = source_.config.labels.names;
    old_classes = WithBlank(labels);
    if (!setup.options.labels.empty()) {
      Strings given = tasks::ReadAlphabet(setup.options.labels).names;
      if (given != labels && given.back() != " ") given.emplace_back(" ");
      labels = given;
    }
    classes = WithBlank(labels);
    for (int32_t id = 1; id < std::ssize(classes); ++id) ids_.emplace(classes[id], id);

    const double frames_per_pixel = CountFrames() / line_.size.width;
    CheckEach(setup.examples, setup.options.model.execution.threads,
              [&](const Example& example) { Encode(example.label); });
    RequireNoProblems(setup.examples);
    Strings crowded;
    for (const Example& example : setup.examples) {
      const std::vector<int32_t> ids = Encode(example.label);
      max_length_ = std::max(max_length_, std::ssize(ids));
      // A blank must come between two equal characters.
      const int64_t needed = std::inner_product(ids.begin() + 1, ids.end(), ids.begin(),
                                                std::ssize(ids), std::plus(), std::equal_to());
      if (static_cast<double>(needed) > WidthOf(example) * frames_per_pixel)
        crowded.push_back(example.Where());
    }
    if (!crowded.empty())
      Log(Severity::kWarning,
          "these labels are too long for their pictures, and teach nothing: " + Join(crowded));
  }

  Traits traits() const override {
    return {.model = "a text recogniser",
            .loss = "CTC",
            .metric = "line accuracy",
            .tally_size = 4,
            .batch_size = 8,
            .rate = 1e-4F,
            .steps = 250,
            .groups_by_shape = true};
  }

  Variable AppendLosses(const Variable& output) const override {
    Builder& net = output.builder();
    const Variable logits = layers::Transpose(LogitsBehind(output).values, {1, 0, 2});
    const Variable text = net.Data(kTarget, {-1, -1}, {.dtype = DType::kInt32});
    const Variable length = net.Data(kTargetExtra, {-1}, {.dtype = DType::kInt64});
    // The padding counts as frames too, as it does when the model reads.
    const Variable frames =
        layers::Cast(layers::Slice(layers::ShapeOf(logits), {0}, {0}, {1}), DType::kInt64);
    const Variable frames_of_each = layers::FillLike(length, 0) + frames;
    const std::string loss = net.NewName("ctc");
    net.Append({"warpctc",
                {{"Logits", {logits}},
                 {"Label", {text}},
                 {"LogitsLength", {frames_of_each}},
                 {"LabelLength", {length}}},
                {{"Loss", {loss}}},
                {{"blank", 0}}});
    return net.Var(loss);
  }

  Feeds Load(const Example& example, std::span<const Example* const> batch,
             Augmenter& random) const override {
    cv::Mat picture = example.Read();
    if (random.enabled()) {
      // The ends of a long line would leave the picture at any larger angle.
      const Distortion most{.degrees = 6 / std::max(example.size.aspectRatio(), 3.0),
                            .shift = 0.04};
      const cv::Vec2d scale{1 + random.Within(0.1), 0.97 + random.Within(0.08)};
      const cv::Size size(std::max(cvRound(picture.cols * scale[0]), 1), picture.rows);
      picture = Warped(picture, random.Transform(most, CenterOf(example.size), size, scale), size,
                       cv::INTER_CUBIC);
    }
    random.ChangeLook(picture);

    // Few widths mean few plans.
    constexpr int kWidthStep = 64;
    int width = 0;
    for (const Example* other : batch) width = std::max(width, WidthOf(*other));
    width =
        line_.size.width + (width - line_.size.width + kWidthStep - 1) / kWidthStep * kWidthStep;
    std::vector<int32_t> ids = Encode(example.label);
    const int64_t length = std::ssize(ids);
    ids.resize(max_length_);
    return {{tasks::ImageInput(source_.model).name,
             LineInput(picture, {{width, line_.size.height}, width}, ColorsOf(source_.config))},
            {kTarget, LoDTensor::From({1, max_length_}, ids)},
            {kTargetExtra, LoDTensor::From<int64_t>({1}, {length})}};
  }

  Tally Judge(const Example& example, const tasks::Result& result) const override {
    const Characters expected = CharactersOf(example.label);
    const int64_t errors = EditDistance(CharactersOf(std::get<tasks::Text>(result).text), expected);
    return {errors == 0, 1, errors, std::ssize(expected)};
  }

  Validation Summarize(const Tally& tally) const override {
    return {.score = Ratio(tally[0], tally[1]), .character_error = Ratio(tally[2], tally[3])};
  }

 private:
  // In a line of the least width.
  double CountFrames() const {
    const cv::Mat blank(line_.size, CV_8UC3, cv::Scalar::all(255));
    const Feeds feeds = MakeFeeds(source_.model, source_.config, source_.Preprocess(blank));
    return static_cast<double>(source_.model.Run(feeds).front().dims().at(1));
  }

  int WidthOf(const Example& example) const {
    return static_cast<int>(std::clamp<double>(line_.size.height * example.size.aspectRatio(),
                                               line_.size.width, line_.max_width));
  }

  // From left to right.
  std::vector<int32_t> Encode(std::string_view text) const {
    Characters characters = CharactersOf(text);
    if (tasks::IsRightToLeft(text)) tasks::ReverseLine(characters);
    std::vector<int32_t> ids;
    std::set<std::string> unknown;
    for (const std::string_view character : characters) {
      if (const auto found = ids_.find(character); found != ids_.end()) {
        ids.push_back(found->second);
      } else {
        unknown.insert(Format("\"{}\"", character));
      }
    }
    Require(unknown.empty(),
            "the alphabet lacks {}; give a larger one with FineTuneOptions::labels",
            Join(Strings(unknown.begin(), unknown.end())));
    return ids;
  }

  tasks::ConfiguredModel source_;
  tasks::LineShape line_;
  std::map<std::string, int32_t, std::less<>> ids_;
  int64_t max_length_ = 1;
};

}  // namespace

std::unique_ptr<TuningTask> MakeTextTask(const TaskSetup& setup) {
  return std::make_unique<TextTask>(setup);
}

}  // namespace skiff::train
