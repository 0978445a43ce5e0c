#include "executor/tasks/opencv.h"

#include <algorithm>
#include <mutex>

namespace skiff::tasks {

cv::Mat PictureMat(const LoDTensor& picture) {
  if (picture.dtype() != DType::kUint8 || picture.rank() != 3 || picture.dims()[2] != 3) {
    Fail(picture.dtype() != DType::kUint8 ? ErrorKind::kType : ErrorKind::kValue,
         "the picture is {}, expected uint8[height, width, 3]", picture.meta());
  }
  Require(picture.on_host(), "the picture is on a GPU, expected it on the host");
  Require(picture.numel() > 0 && picture.numel() <= INT32_MAX,
          "the picture is {}, expected at least one pixel and less than 2 GiB", picture.meta());
  return MatOver(picture, picture.dims()[0], picture.dims()[1], CV_8UC3);
}

cv::Mat MatOver(const LoDTensor& tensor, int64_t rows, int64_t columns, int type) {
  return {static_cast<int>(rows), static_cast<int>(columns), type, tensor.address()};
}

Quad ToQuad(const Corners& corners, cv::Size bounds) {
  Quad quad;
  std::ranges::transform(corners, quad.begin(), [&](cv::Point2f corner) {
    return Point{std::clamp(corner.x, 0.0F, static_cast<float>(bounds.width)),
                 std::clamp(corner.y, 0.0F, static_cast<float>(bounds.height))};
  });
  return quad;
}

void KeepOpenCvOnOneThread() {
  static std::once_flag once;
  std::call_once(once, cv::setNumThreads, 0);
}

}  // namespace skiff::tasks
