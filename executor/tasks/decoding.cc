#include "executor/tasks/decoding.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

namespace skiff::tasks {
namespace {

bool IsReal(const LoDTensor& tensor) { return IsFloat(tensor.dtype()); }

LoDTensor AsFloat32(const LoDTensor& tensor) {
  return tensor.dtype() == DType::kFloat32 ? tensor : tensor.Cast(DType::kFloat32);
}

void RequireFinite(std::span<const float> values) {
  Require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "the model gives values that are not finite");
}

template <typename T>
void SortBestFirst(std::vector<T>& items) {
  std::ranges::stable_sort(items, std::greater(), &T::score);
}

// A row is a class, a score, and two corners of an upright box or four of a rotated one. Layout
// models add one or two numbers for the reading order to an upright box.
bool HasBoxRows(const LoDTensor& output) {
  if (!IsReal(output) || output.rank() != 2) return false;
  const int64_t width = output.dims()[1];
  return (width >= 6 && width <= 8) || width == 10;
}

Corners CornersOfRow(std::span<const float> v) {
  if (v.size() == 4) return {{{v[0], v[1]}, {v[2], v[1]}, {v[2], v[3]}, {v[0], v[3]}}};
  return {{{v[0], v[1]}, {v[2], v[3]}, {v[4], v[5]}, {v[6], v[7]}}};
}

cv::Point2f ToOriginal(cv::Point2d point, const Geometry& geometry) {
  const cv::Point2d moved = point - geometry.offset;
  return cv::Point2d(moved.x / geometry.scale[0], moved.y / geometry.scale[1]);
}

// From [classes, pixels]. The first class wins a tie.
LoDTensor BestClasses(const LoDTensor& scores, int64_t height, int64_t width) {
  const int64_t pixels = height * width;
  const std::span values = scores.data<float>();
  LoDTensor ids = LoDTensor::From({height, width}, std::vector<int32_t>(pixels));
  const std::span id = ids.data<int32_t>();
  std::vector<float> best(values.begin(), values.begin() + pixels);
  for (int32_t c = 1; c < scores.dims()[1]; ++c) {
    const std::span plane = values.subspan(c * pixels, pixels);
    for (int64_t i = 0; i < pixels; ++i) {
      id[i] = plane[i] > best[i] ? c : id[i];
      best[i] = std::max(best[i], plane[i]);
    }
  }
  return ids;
}

// Returns int32 [height, width].
LoDTensor IdsOf(const LoDTensor& output) {
  const Dims& d = output.dims();
  if (output.numel() > 0 && d.size() >= 3 && d[0] == 1) {
    if (IsReal(output) && d.size() == 4 && d[1] > 1)
      return BestClasses(AsFloat32(output), d[2], d[3]);
    if (!IsReal(output) && (d.size() == 3 || (d.size() == 4 && d[3] == 1 && d[1] > 1)))
      return output.Cast(DType::kInt32).Reshaped({d[1], d[2]});
    if (!IsReal(output) && d.size() == 4 && d[1] == 1)
      return output.Cast(DType::kInt32).Reshaped({d[2], d[3]});
  }
  Fail(ErrorKind::kUnsupported,
       "the model gives {}, but a segmenter gives ids as [1, height, width], or scores for two "
       "classes or more as [1, classes, height, width]",
       output.meta());
}

std::vector<Class> SharesOf(std::span<const int32_t> ids, const std::vector<std::string>& labels) {
  std::map<int32_t, int64_t> counts;
  for (auto run = ids.begin(); run != ids.end();) {
    const auto end = std::find_if(run, ids.end(), [id = *run](int32_t next) { return next != id; });
    counts[*run] += end - run;
    run = end;
  }
  std::vector<Class> classes;
  classes.reserve(counts.size());
  for (const auto& [id, count] : counts) {
    const double share = static_cast<double>(count) / static_cast<double>(ids.size());
    classes.push_back({id, LabelOf(labels, id), static_cast<float>(share)});
  }
  SortBestFirst(classes);
  return classes;
}

}  // namespace

std::vector<Class> DecodeClasses(const LoDTensor& scores, const TaskConfig& config) {
  Require(IsReal(scores) && scores.rank() >= 2 && scores.dims()[1] == scores.numel(),
          "the model gives {}, but a classifier gives scores as [1, classes]", scores.meta());
  const LoDTensor floats = AsFloat32(scores);
  const std::span values = floats.data<float>();
  RequireFinite(values);
  if (config.is_yes_or_no) {
    Require(values.size() == 2, "the model gives {}, expected two classes", scores.meta());
    const int64_t id = values[1] >= config.threshold ? 1 : 0;
    return {{id, LabelOf(config.labels.names, id), id == 1 ? values[1] : 1 - values[1]}};
  }
  std::vector<int64_t> ids(values.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, std::greater(), [&](int64_t id) { return values[id]; });
  std::vector<Class> classes;
  for (const int64_t id : ids) {
    if (std::ssize(classes) == config.top_k || values[id] <= config.threshold) break;
    classes.push_back({id, LabelOf(config.labels.names, id), values[id]});
  }
  return classes;
}

std::vector<Box> DecodeBoxes(std::span<const LoDTensor> outputs, const TaskConfig& config,
                             const Geometry& geometry, bool in_original) {
  const auto found = std::ranges::find_if(outputs, HasBoxRows);
  if (found == outputs.end()) {
    // Paddle 1's suppression gives a single -1 when it finds nothing.
    if (outputs.front().numel() <= 1) return {};
    Fail(ErrorKind::kUnsupported,
         "the model gives {}, but a detector gives rows of a class, a score and a box; export it "
         "with its post-processing and its NMS",
         outputs.front().meta());
  }
  const LoDTensor rows = AsFloat32(*found);
  const auto width = static_cast<size_t>(rows.dims()[1]);
  const bool is_upright = width != 10;
  const cv::Size2d unit = config.relative_boxes ? geometry.input : cv::Size(1, 1);
  std::vector<Box> boxes;
  for (std::span rest = rows.data<float>(); !rest.empty(); rest = rest.subspan(width)) {
    if (rest[0] < 0 || rest[1] <= config.threshold) continue;
    RequireFinite(rest.first(width));
    Corners corners = CornersOfRow(rest.subspan(2, is_upright ? 4 : 8));
    for (cv::Point2f& corner : corners) {
      if (!in_original)
        corner = ToOriginal({corner.x * unit.width, corner.y * unit.height}, geometry);
    }
    const Quad quad = ToQuad(corners, geometry.original);
    // An upright box may lie wholly outside the picture, or be turned inside out.
    if (is_upright && (quad[2].x <= quad[0].x || quad[2].y <= quad[0].y)) continue;
    const auto id = Saturate<int64_t>(rest[0]);
    boxes.push_back({id, LabelOf(config.labels.names, id), rest[1], quad});
  }
  SortBestFirst(boxes);
  return boxes;
}

std::vector<Box> DecodeTextBoxes(const LoDTensor& map, const TaskConfig& config,
                                 const Geometry& geometry) {
  const cv::Mat probabilities = ProbabilityMap(map);
  const double x_scale = 1.0 * geometry.original.width / probabilities.cols;
  const double y_scale = 1.0 * geometry.original.height / probabilities.rows;
  std::vector<Box> boxes;
  for (auto [corners, score] : FindTextBoxes(probabilities, config.db)) {
    for (cv::Point2f& corner : corners)
      corner = cv::Point2d(std::nearbyint(corner.x * x_scale), std::nearbyint(corner.y * y_scale));
    boxes.push_back({0, "text", score, ToQuad(corners, geometry.original)});
  }
  SortBestFirst(boxes);
  return boxes;
}

Mask DecodeMask(std::span<const LoDTensor> outputs, const TaskConfig& config,
                const Geometry& geometry) {
  const auto found = std::ranges::find_if(
      outputs, [](const LoDTensor& output) { return !IsReal(output) && output.rank() >= 3; });
  const LoDTensor ids = IdsOf(found != outputs.end() ? *found : outputs.front());
  cv::Mat whole = MatOver(ids, ids.dims()[0], ids.dims()[1], CV_32S);
  if (whole.size() != geometry.input)
    cv::resize(whole, whole, geometry.input, 0, 0, cv::INTER_NEAREST);
  const cv::Size2d covered(geometry.original.width * geometry.scale[0],
                           geometry.original.height * geometry.scale[1]);
  const cv::Rect unpadded =
      cv::Rect(cv::Point(geometry.offset), cv::Size(covered)) & cv::Rect({}, geometry.input);

  const auto [width, height] = geometry.original;
  Mask mask{LoDTensor(DType::kInt32, {height, width}), {}};
  cv::resize(whole(unpadded), MatOver(mask.ids, height, width, CV_32S), geometry.original, 0, 0,
             cv::INTER_NEAREST);
  mask.classes = SharesOf(mask.ids.data<int32_t>(), config.labels.names);
  return mask;
}

}  // namespace skiff::tasks
