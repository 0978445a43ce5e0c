#include "skiff/tasks/picture.h"

#include <algorithm>

#include "executor/data/files.h"
#include "executor/data/png.h"
#include "executor/tasks/opencv.h"
#include "skiff/data/picture.h"

namespace skiff::tasks {

LoDTensor ReadPicture(const std::filesystem::path& file, int64_t max_pixels) {
  const std::string bytes = ReadFile(file);
  return Within(file.string(),
                [&] { return data::DecodePixels(bytes, {.max_pixels = max_pixels}); });
}

std::string EncodePng(const LoDTensor& picture_or_ids) {
  const Dims& dims = picture_or_ids.dims();
  if (picture_or_ids.dtype() != DType::kInt32 || dims.size() != 2 || picture_or_ids.numel() == 0) {
    const cv::Mat picture = PictureMat(picture_or_ids);
    return data::EncodePng(picture_or_ids.data<uint8_t>(), picture.rows, picture.cols);
  }
  const auto [lowest, highest] = std::ranges::minmax(picture_or_ids.data<int32_t>());
  Require(lowest >= 0 && highest <= 255, "the mask has ids from {} to {}, but a PNG holds 0 to 255",
          lowest, highest);
  const LoDTensor levels = picture_or_ids.Cast(DType::kUint8);
  return data::EncodePng(levels.data<uint8_t>(), dims[0], dims[1]);
}

}  // namespace skiff::tasks
