#include "executor/tasks/config/steps.h"

#include <algorithm>
#include <cmath>

#include "executor/data/text.h"

namespace skiff::tasks {

Transforms ReadSteps(std::vector<Settings> steps, const StepReaders& readers) {
  Transforms transforms;
  for (Settings& step : steps) {
    const bool is_flat = step.Has("type");
    if (!is_flat && step.keys().size() != 1) {
      Fail(ErrorKind::kFormat, "a step has the keys \"{}\", expected its name alone or a type",
           Join(step.keys()));
    }
    const std::string name = is_flat ? step.String("type") : step.keys().front();
    const auto reader = readers.find(name);
    if (reader == readers.end()) Unsupported("the preprocessing step", name);
    Within(name, [&] {
      Settings settings = is_flat ? step : step.Section(name);
      std::ranges::move(reader->second(settings), std::back_inserter(transforms));
      settings.RequireAllRead();
    });
  }
  return transforms;
}

Transforms IgnoreStep(Settings& step) {
  for (const std::string& key : step.keys()) step.Ignore({key});
  return {};
}

std::string PaddleX3Name(Settings& file) { return file.Section("Global").String("model_name", ""); }

int CvInterpolation(Settings& step, std::string_view key, const std::string& fallback) {
  const std::string given = step.String(key, fallback);
  const std::string name = Lowercase(given);
  if (name == "0" || name == "nearest") return cv::INTER_NEAREST;
  if (name == "1" || name == "linear" || name == "bilinear") return cv::INTER_LINEAR;
  if (name == "2" || name == "cubic" || name == "bicubic") return cv::INTER_CUBIC;
  if (name == "3" || name == "area") return cv::INTER_AREA;
  if (name == "4" || name == "lanczos" || name == "lanczos4") return cv::INTER_LANCZOS4;
  Unsupported("the interpolation", given);
}

SizeRule FitEitherWay(cv::Size size) {
  return [size](cv::Size from) {
    const auto [small, large] = std::minmax(size.width, size.height);
    const auto [short_side, long_side] = std::minmax(from.width, from.height);
    const double factor = std::min(1.0 * large / long_side, 1.0 * small / short_side);
    return Scaling{cv::Size2d(from) * factor};
  };
}

Normalize ReadNormalize(Settings& step, double unit, const cv::Scalar& mean,
                        const cv::Scalar& stddev) {
  return Normalize::Of(unit, step.Channels("mean", mean), step.Channels("std", stddev));
}

Pad::Anchor ReadAnchor(Settings& step) {
  const std::string mode = step.String("pad_mode", "0");
  if (mode == "0") return Pad::Anchor::kTopLeft;
  if (mode == "1") return Pad::Anchor::kCenter;
  if (mode == "2") return Pad::Anchor::kBottomRight;
  Unsupported("the pad_mode", mode);
}

SizeRule LimitSide(double side, const std::string& type, double max_side) {
  if (type != "max" && type != "min" && type != "resize_long") Unsupported("the limit_type", type);
  return [=](cv::Size from) {
    const auto [short_side, long_side] = std::minmax(from.width, from.height);
    const double factor = type == "min"   ? std::max(side / short_side, 1.0)
                          : type == "max" ? std::min(side / long_side, 1.0)
                                          : side / long_side;
    const double excess = std::min(max_side / std::floor(long_side * factor), 1.0);
    const auto extent = [&](int pixels) {
      return std::max(std::nearbyint(std::floor(std::floor(pixels * factor) * excess) / 32), 1.0) *
             32;
    };
    return Scaling{{extent(from.width), extent(from.height)}};
  };
}

}  // namespace skiff::tasks
