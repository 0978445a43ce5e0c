// A segmenter, whose labels are pictures of class ids, as in PaddleSeg's lists.

#include <algorithm>
#include <mutex>

#include "executor/data/files.h"
#include "executor/data/png.h"
#include "executor/tasks/side_inputs.h"
#include "executor/tune/class_names.h"
#include "executor/tune/head.h"
#include "skiff/data/picture.h"
#include "skiff/layers.h"
#include "skiff/tasks/picture.h"

namespace skiff::train {
namespace {

constexpr int kUnlabelled = 255;
constexpr int kMaxWindow = 512;

// Returns the grey levels, or the indices into the palette.
cv::Mat ReadIds(const Example& example) {
  const std::filesystem::path file = ListedFile(*example.list, example.label);
  const std::string bytes = data::WithGreyPalette(ReadFile(file));
  return Within(file.string(), [&] {
    Require(!bytes.starts_with("\xFF\xD8"), "it is a JPEG file, whose compression changes the ids");
    const LoDTensor pixels = data::DecodePixels(bytes, {.max_pixels = tasks::kDefaultMaxPixels});
    std::array<cv::Mat, 3> planes;
    cv::split(tasks::PictureMat(pixels), planes.data());
    Require(cv::norm(planes[0], planes[1]) + cv::norm(planes[0], planes[2]) == 0,
            "it is in colour, expected the ids as grey levels or as a palette's indices");
    Require(planes[0].size() == example.size,
            "it has {} by {} pixels, but its picture has {} by {}", planes[0].cols, planes[0].rows,
            example.size.width, example.size.height);
    return planes[0];
  });
}

class MaskTask : public TuningTask {
 public:
  explicit MaskTask(const TaskSetup& setup) : source_(setup.source) {
    old_classes = OwnClasses(setup);
    classes = ListedClasses(setup);
    std::mutex mutex;
    std::set<int64_t> used;
    CheckEach(setup.examples, setup.options.model.execution.threads, [&](const Example& example) {
      std::array<bool, kUnlabelled + 1> occurs{};
      for (const uint8_t id : cv::Mat_<uint8_t>(ReadIds(example))) occurs[id] = true;
      const std::scoped_lock lock(mutex);
      for (int id = 0; id < kUnlabelled; ++id) {
        if (!occurs[id]) continue;
        Require(classes.empty() || id < std::ssize(classes),
                "its mask has the id {}, but there are {} classes", id, classes.size());
        used.insert(id);
      }
    });
    RequireNoProblems(setup.examples);
    Require(used.size() >= 2,
            "the masks have fewer than two classes. Number the classes from 0, since {} marks a "
            "pixel with no label",
            kUnlabelled);
    if (classes.empty()) ChooseClassesForIds(setup, used, *this);
    labels = classes;

    const Dims& declared = tasks::ImageInput(source_.model).dims;
    Require(declared[1] == 3 || declared[3] != 3,
            "a segmenter whose input has its channels last cannot be fine-tuned");
    window_ = source_.Preprocess(setup.examples.front().Read()).geometry.input;
    if (declared[2] < 0)
      window_ = {std::min(window_.width, kMaxWindow), std::min(window_.height, kMaxWindow)};
  }

  Traits traits() const override {
    return {.model = "a segmenter",
            .loss = "cross-entropy for each pixel",
            .metric = "mean IoU",
            .tally_size = 2 * classes.size(),
            .batch_size = 4,
            .rate = 1e-4F,
            .steps = 200};
  }

  Variable AppendLosses(const Variable& output) const override {
    const auto [logits, axis] = LogitsBehind(output);
    const Variable ids = output.builder().Data(kTarget, {-1, -1, -1}, {.dtype = DType::kInt64});
    return layers::SoftmaxCrossEntropy(logits, layers::Unsqueeze(ids, {axis}), axis);
  }

  // The picture is prepared whole, and a window of a fixed size is cut from that.
  Feeds Load(const Example& example, std::span<const Example* const> /*batch*/,
             Augmenter& random) const override {
    const cv::Matx23d distortion =
        random.Transform({.degrees = 4, .zoom = 0.2, .stretch = 0.1, .shift = 0.05},
                         CenterOf(example.size), example.size);
    cv::Mat picture = Warped(example.Read(), distortion, example.size);
    random.ChangeLook(picture);
    const tasks::Sample whole = source_.Preprocess(picture);
    const tasks::Geometry& at = whole.geometry;
    const cv::Size shared(std::min(window_.width, at.input.width),
                          std::min(window_.height, at.input.height));
    const cv::Point corner{
        static_cast<int>(random.Uniform(0, at.input.width - shared.width + 1)),
        static_cast<int>(random.Uniform(0, at.input.height - shared.height + 1))};

    const LoDTensor input(DType::kFloat32, {1, 3, window_.height, window_.width});
    const cv::Mat to =
        tasks::MatOver(input, int64_t{3} * window_.height, window_.width, CV_32F).setTo(0);
    const cv::Mat from =
        tasks::MatOver(whole.tensor, int64_t{3} * at.input.height, at.input.width, CV_32F);
    for (int c = 0; c < 3; ++c)
      from({corner + cv::Point(0, c * at.input.height), shared})
          .copyTo(to({{0, c * window_.height}, shared}));

    const cv::Point2d offset =
        at.offset - cv::Point2d(corner) + cv::Point2d(at.scale - cv::Vec2d(1, 1)) / 2;
    const cv::Matx23d placing(at.scale[0], 0, offset.x, 0, at.scale[1], offset.y);
    cv::Mat ids = ReadIds(example);
    for (const auto& [transform, size] :
         {std::pair(distortion, example.size), std::pair(placing, window_)})
      cv::warpAffine(ids.clone(), ids, transform, size, cv::INTER_NEAREST, cv::BORDER_CONSTANT,
                     kUnlabelled);
    constexpr int64_t kIgnoredByLoss = -100;
    LoDTensor target(DType::kInt64, {1, window_.height, window_.width});
    std::ranges::transform(cv::Mat_<uint8_t>(ids), target.data<int64_t>().begin(),
                           [](uint8_t id) { return id == kUnlabelled ? kIgnoredByLoss : id; });
    return {{tasks::ImageInput(source_.model).name, input}, {kTarget, target}};
  }

  // The pixels of each class's intersection, and then of its union.
  Tally Judge(const Example& example, const tasks::Result& result) const override {
    Tally tally(2 * classes.size());
    const int32_t* found = std::get<tasks::Mask>(result).ids.data<int32_t>().data();
    for (const int32_t expected : cv::Mat_<uint8_t>(ReadIds(example))) {
      const int32_t id = *found++;
      if (expected == kUnlabelled) continue;
      ++tally.at(classes.size() + expected);
      ++tally.at(id == expected ? id : classes.size() + id);
    }
    return tally;
  }

  // A class that is neither expected nor found does not count.
  Validation Summarize(const Tally& tally) const override {
    const std::span unions = std::span(tally).subspan(classes.size());
    const int64_t present = std::ssize(unions) - std::ranges::count(unions, 0);
    double sum = 0;
    for (size_t id = 0; id < unions.size(); ++id) sum += Ratio(tally[id], unions[id]);
    return {.score = sum * Ratio(1, present)};
  }

 private:
  tasks::ConfiguredModel source_;
  cv::Size window_;
};

}  // namespace

std::unique_ptr<TuningTask> MakeMaskTask(const TaskSetup& setup) {
  return std::make_unique<MaskTask>(setup);
}

}  // namespace skiff::train
