// A DB text detector, whose labels are PaddleOCR's lists of polygons. An export has only the map of
// probabilities, and not the branch that learns thresholds, so that map alone has a loss.

#include <algorithm>
#include <clipper.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "executor/tune/head.h"
#include "executor/tune/task.h"
#include "skiff/layers.h"

namespace skiff::train {
namespace {

using Polygon = std::vector<cv::Point2f>;

constexpr int kCropSide = 320;
// Thinner text is neither taught nor punished, as in PaddleOCR.
constexpr float kMinTextSide = 8;

struct TextRegion {
  Polygon outline;
  bool is_ignored;
};

std::vector<TextRegion> ParseRegions(const std::string& label) try {
  const nlohmann::json list = nlohmann::json::parse(label);
  Require(list.is_array(), "the label is not a JSON list of regions");
  std::vector<TextRegion> regions;
  for (const nlohmann::json& item : list) {
    const std::string text = item.value("transcription", "");
    TextRegion& region = regions.emplace_back(
        TextRegion{{}, text == "###" || text == "*" || item.value("difficult", false)});
    for (const auto& [x, y] : item.at("points").get<std::vector<std::array<float, 2>>>()) {
      Require(std::abs(x) < 1e6 && std::abs(y) < 1e6, "region {} has the point ({}, {})",
              regions.size(), x, y);
      region.outline.emplace_back(x, y);
    }
    Require(region.outline.size() >= 3, "region {} has {} points, expected three or more",
            regions.size(), region.outline.size());
  }
  return regions;
} catch (const nlohmann::json::exception& error) {
  const std::string_view cause = error.what();
  Fail(ErrorKind::kFormat,
       R"(the label is not like [{{"transcription": "a", "points": [[x, y], ...]}}]: {})",
       cause.substr(cause.find(' ') + 1));
}

// Coordinates have this many bits after the point, for Clipper and for drawing.
constexpr int kFractionBits = 4;
constexpr float kUnit = 1 << kFractionBits;

ClipperLib::Path ToPath(const Polygon& outline) {
  ClipperLib::Path path;
  for (const cv::Point2f point : outline)
    path.emplace_back(cvRound(point.x * kUnit), cvRound(point.y * kUnit));
  return path;
}

// Returns the outline, moved inwards by `distance`.
std::vector<std::vector<cv::Point>> Shrunk(const Polygon& outline, double distance) {
  ClipperLib::ClipperOffset offset;
  offset.AddPath(ToPath(outline), ClipperLib::jtRound, ClipperLib::etClosedPolygon);
  ClipperLib::Paths parts;
  offset.Execute(parts, -distance * kUnit);
  std::vector<std::vector<cv::Point>> polygons;
  for (const ClipperLib::Path& part : parts) {
    polygons.emplace_back();
    for (const ClipperLib::IntPoint point : part)
      polygons.back().emplace_back(static_cast<int>(point.X), static_cast<int>(point.Y));
  }
  return polygons;
}

// The distance d by which a rectangle must shrink, so that decoding grows it back to its size. That
// adds ratio × area / perimeter of the core, whose area is A - L d + 4 d² and perimeter L - 8 d.
double ShrinkDistance(const Polygon& outline, double ratio) {
  const double a = 4 * ratio + 8;
  const double b = (ratio + 1) * cv::arcLength(outline, /*closed=*/true);
  return (b - std::sqrt(std::max(b * b - 4 * a * ratio * cv::contourArea(outline), 0.0))) / (2 * a);
}

double SharedArea(const Polygon& a, const Polygon& b) {
  ClipperLib::Clipper clipper;
  clipper.AddPath(ToPath(a), ClipperLib::ptSubject, /*Closed=*/true);
  clipper.AddPath(ToPath(b), ClipperLib::ptClip, /*Closed=*/true);
  ClipperLib::Paths parts;
  clipper.Execute(ClipperLib::ctIntersection, parts);
  double area = 0;
  for (const ClipperLib::Path& part : parts) area += ClipperLib::Area(part) / kUnit / kUnit;
  return area;
}

class TextBoxesTask : public TuningTask {
 public:
  explicit TextBoxesTask(const TaskSetup& setup) : source_(setup.source) {
    Require(setup.options.labels.empty(), "a text detector takes no FineTuneOptions::labels");
    CheckEach(setup.examples, setup.options.model.execution.threads, [](const Example& example) {
      for (int number = 0; const TextRegion& region : ParseRegions(example.label)) {
        ++number;
        Require(!(cv::boundingRect(region.outline) & cv::Rect({}, example.size)).empty(),
                "region {} lies outside the picture of {} by {} pixels", number, example.size.width,
                example.size.height);
      }
    });
    RequireNoProblems(setup.examples);
  }

  Traits traits() const override {
    return {.model = "a text detector",
            .loss = "DB's on the shrunken text, as cross-entropy plus Dice",
            .metric = "hmean",
            .tally_size = 3,
            .batch_size = 4,
            .rate = 1e-4F,
            .steps = 200};
  }

  Variable AppendLosses(const Variable& output) const override {
    Builder& net = output.builder();
    const OpDesc* source = SourceOf(net.main(), output);
    // A probability may round to 0 or 1, and then has no slope.
    const Variable logits = source != nullptr && source->type == "sigmoid"
                                ? net.Var(source->Input("X").front())
                                : layers::Log(output + 1e-12F) - layers::Log((1 - output) + 1e-7F);
    const Variable cores = net.Data(kTarget, {-1, 1, -1, -1});
    const Variable counts = net.Data(kTargetExtra, {-1, 1, -1, -1});
    const auto sum = [](const Variable& map) { return layers::ReduceSum(map, {1, 2, 3}); };
    const Variable entropy =
        layers::ReduceMean(layers::SigmoidCrossEntropy(logits, cores) * counts, {1, 2, 3});
    const Variable found = output * counts;
    const Variable dice = 1 - (2 * sum(found * cores) + 1) / (sum(found) + sum(cores * counts) + 1);
    return 5 * entropy + dice;
  }

  Feeds Load(const Example& example, std::span<const Example* const> /*batch*/,
             Augmenter& random) const override {
    const std::vector<TextRegion> regions = ParseRegions(example.label);
    const cv::Size crop(kCropSide, kCropSide);
    const cv::Vec2d scale = ScaleOf(example.size);
    const cv::Matx23d transform =
        random.Transform({.degrees = 4, .zoom = 0.25, .stretch = 0.1},
                         ChooseCenter(example.size, scale, regions, random), crop, scale);
    cv::Mat picture = Warped(example.Read(), transform, crop);
    random.ChangeLook(picture);

    const LoDTensor cores(DType::kFloat32, {1, 1, kCropSide, kCropSide});
    const LoDTensor counts(DType::kFloat32, cores.dims());
    cv::Mat core_map = tasks::MatOver(cores, kCropSide, kCropSide, CV_32F).setTo(0);
    cv::Mat count_map = tasks::MatOver(counts, kCropSide, kCropSide, CV_32F).setTo(0);
    const auto placed = [&](Polygon outline) {
      for (cv::Point2f& point : outline)
        point = cv::Point2d(transform * cv::Vec3d(point.x - 0.5, point.y - 0.5, 1));
      return outline;
    };
    const auto fill = [](cv::Mat& map, const Polygon& outline, double distance, double value) {
      cv::fillPoly(map, Shrunk(outline, distance), value, cv::LINE_8, kFractionBits);
    };
    const cv::Size2f size = example.size;
    fill(count_map, placed({{0, 0}, {size.width, 0}, {size.width, size.height}, {0, size.height}}),
         0, 1);
    for (const TextRegion& region : regions) {
      const Polygon outline = placed(region.outline);
      const cv::Size2f sides = cv::minAreaRect(outline).size;
      if (region.is_ignored || std::min(sides.width, sides.height) < kMinTextSide) {
        fill(count_map, outline, 0, 0);
      } else {
        fill(core_map, outline, ShrinkDistance(outline, source_.config.db.unclip_ratio), 1);
      }
    }
    return {{tasks::ImageInput(source_.model).name,
             ToInput(picture, ColorsOf(source_.config), kCropSide)},
            {kTarget, cores},
            {kTargetExtra, counts}};
  }

  // As in ICDAR 2015: a box matches one region, if their intersection is over half of their union.
  Tally Judge(const Example& example, const tasks::Result& result) const override {
    std::vector<TextRegion> unmatched = ParseRegions(example.label);
    const int64_t expected = std::ranges::count(unmatched, false, &TextRegion::is_ignored);
    int64_t found = 0;
    int64_t matches = 0;
    for (const tasks::Box& box : std::get<std::vector<tasks::Box>>(result)) {
      Polygon outline;
      for (const tasks::Point corner : box.corners) outline.emplace_back(corner.x, corner.y);
      const double area = cv::contourArea(outline);
      const auto hides = [&](const TextRegion& region) {
        return region.is_ignored && 2 * SharedArea(outline, region.outline) > area;
      };
      if (std::ranges::any_of(unmatched, hides)) continue;
      ++found;
      const auto match = std::ranges::find_if(unmatched, [&](const TextRegion& region) {
        return !region.is_ignored &&
               3 * SharedArea(outline, region.outline) > area + cv::contourArea(region.outline);
      });
      if (match == unmatched.end()) continue;
      ++matches;
      unmatched.erase(match);
    }
    return {matches, found, expected};
  }

  Validation Summarize(const Tally& tally) const override {
    return {.score = Ratio(2 * tally[0], tally[1] + tally[2])};
  }

 private:
  // At which the model will see such a picture.
  cv::Vec2d ScaleOf(cv::Size size) const {
    cv::Size2d resized = size;
    for (const tasks::Transform& transform : source_.config.transforms) {
      if (const auto* resize = std::get_if<tasks::Resize>(&transform))
        resized = resize->rule(resized).size;
    }
    return {resized.width / size.width, resized.height / size.height};
  }

  // Most crops are near some text, and all lie within the picture if they can.
  static cv::Point2d ChooseCenter(cv::Size size, cv::Vec2d scale,
                                  std::span<const TextRegion> regions, Augmenter& random) {
    const cv::Point2d reach(kCropSide / scale[0] / 2, kCropSide / scale[1] / 2);
    cv::Rect2d near({}, size);
    if (!regions.empty() && random.Uniform(0, 1) < 0.8) {
      near = cv::boundingRect(
          regions[static_cast<size_t>(random.Uniform(0, static_cast<double>(regions.size())))]
              .outline);
      near = {near.tl() - reach / 2, near.br() + reach / 2};
    }
    const auto choose = [&](double low, double high, double margin, double extent) {
      margin = std::min(margin, extent / 2);
      return std::clamp(random.Uniform(low, high), margin, extent - margin);
    };
    return {choose(near.x, near.br().x, reach.x, size.width),
            choose(near.y, near.br().y, reach.y, size.height)};
  }

  tasks::ConfiguredModel source_;
};

}  // namespace

std::unique_ptr<TuningTask> MakeTextBoxesTask(const TaskSetup& setup) {
  return std::make_unique<TextBoxesTask>(setup);
}

}  // namespace skiff::train
