#include "executor/tasks/side_inputs.h"

#include <algorithm>
#include <cmath>

namespace skiff::tasks {
namespace {

// PaddleDetection 2 gives im_shape two values, the resized size. Before that it had three, and held
// the original size.
std::vector<double> SideInput(const VarDesc& input, const TaskConfig& config, const Geometry& at) {
  const auto sides = [](cv::Size size, std::optional<double> third = {}) {
    std::vector<double> values = {1.0 * size.height, 1.0 * size.width};
    if (third) values.push_back(*third);
    return values;
  };
  if (input.name == "scale_factor") return {at.scale[1], at.scale[0]};
  if (input.name == "im_size") return sides(at.original);
  if (input.name == "im_shape")
    return input.dims.empty() || input.dims.back() != 3 ? sides(at.resized) : sides(at.original, 1);
  if (input.name == "im_info")
    return sides(config.im_info_has_padding ? at.input : at.resized, at.factor);
  Fail(ErrorKind::kUnsupported,
       "the model's input \"{}\" is not a picture, scale_factor, im_shape, im_size or im_info",
       input.name);
}

LoDTensor ChannelsLast(const LoDTensor& planes) {
  const int64_t rows = planes.dims()[2];
  const int64_t columns = planes.dims()[3];
  LoDTensor result(DType::kFloat32, {1, rows, columns, 3});
  cv::transpose(MatOver(planes, 3, rows * columns, CV_32F),
                MatOver(result, rows * columns, 3, CV_32F));
  return result;
}

}  // namespace

Feeds MakeFeeds(const Model& model, const TaskConfig& config, const Sample& sample) {
  const VarDesc& image = ImageInput(model);
  const bool channels_last = image.dims[1] != 3 && image.dims[3] == 3;
  if (!channels_last && image.dims[1] > 0 && image.dims[1] != 3) {
    Fail(ErrorKind::kUnsupported, "the model's input \"{}\" has {} channels, but a picture has 3",
         image.name, image.dims[1]);
  }
  Feeds feeds;
  for (const VarDesc& input : model.inputs()) {
    LoDTensor& feed = feeds[input.name];
    if (&input == &image) {
      feed = channels_last ? ChannelsLast(sample.tensor) : sample.tensor;
    } else {
      const std::vector<double> values = SideInput(input, config, sample.geometry);
      feed = LoDTensor::From({1, std::ssize(values)}, values);
    }
    if (feed.dtype() != input.dtype) feed = feed.Cast(input.dtype);
  }
  return feeds;
}

bool KnowsOriginalSize(const Model& model) {
  return std::ranges::any_of(model.inputs(), [](const VarDesc& input) {
    return input.name == "scale_factor" || input.name == "im_size" || input.name == "im_info";
  });
}

LoDTensor LineInput(const cv::Mat& picture, const LineShape& shape, const Colors& colors) {
  const double natural = shape.size.height * (1.0 * picture.cols / picture.rows);
  const auto width =
      static_cast<int>(std::clamp<double>(natural, shape.size.width, shape.max_width));
  Require(int64_t{width} * shape.size.height <= 1 << 25, "a line of {} by {} pixels is too large",
          width, shape.size.height);
  cv::Mat resized;
  cv::resize(picture, resized,
             {static_cast<int>(std::min<double>(std::ceil(natural), width)), shape.size.height});
  return ToInput(resized, colors, width);
}

}  // namespace skiff::tasks
