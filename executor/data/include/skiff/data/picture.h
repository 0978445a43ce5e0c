// Pictures as float32 tensors of shape [1, channels, height, width]. The functions are
// thread-safe, and their results share no memory with their arguments.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff::data {

inline constexpr std::string_view kPictureFormats = "PNG, JPEG, BMP, GIF, TIFF or WebP";

// Whether the bytes start like a file in one of `kPictureFormats`.
bool IsPicture(std::string_view bytes);

// The number of pages in a TIFF file, and 1 for any other bytes.
int64_t CountPages(std::string_view bytes);

struct PictureOptions {
  // 1 is grey, 2 is grey and alpha, 3 is RGB and 4 is RGBA. Without an alpha channel, a transparent
  // picture is composited onto white.
  int64_t channels = 3;
  // Called before any pixel is decoded, with a description such as "its 640 by 480 pixels" and the
  // memory that they need. It may throw to refuse the picture.
  std::function<void(const std::string& what, int64_t bytes)> check_memory{};
  // A picture with more is refused with `ErrorKind::kMemory`, before any pixel is decoded.
  int64_t max_pixels = INT64_MAX;
  // Which page of a TIFF file to decode, from 0.
  std::optional<int64_t> page{};
};

// Decodes the first frame or page into values from 0 to 1, and applies its EXIF orientation. Throws
// `ErrorKind::kFormat` if the file is truncated or damaged. The first call loads ImageMagick.
LoDTensor DecodePicture(std::string_view bytes, const PictureOptions& options = {});

// The same as uint8 [height, width, channels], which is how skiff/tasks/ takes a picture. It
// refuses a file of several pages unless `options` names one, so that no page is lost unnoticed.
// A transparent picture that would vanish on white goes onto black.
LoDTensor DecodePixels(std::string_view bytes, const PictureOptions& options = {});

// Interpolates bilinearly between pixel centres, without antialiasing, like OpenCV's INTER_LINEAR.
LoDTensor Resize(const LoDTensor& picture, int64_t height, int64_t width);

struct NormalizeOptions {
  // Swaps red and blue first, so `mean` and `stddev` are in the model's channel order, as in
  // PaddleOCR.
  bool bgr = false;
  // Each has one value for all channels, or one for each channel.
  std::vector<float> mean = {0};
  std::vector<float> stddev = {1};
};

// Replaces each value by (value - mean) / stddev, in place. Copies of the tensor see the change.
void Normalize(LoDTensor& picture, const NormalizeOptions& options);

// Whether the tensor has the shape [N, 1 or 3, H, W] and is not empty.
bool IsDrawable(const LoDTensor& tensor);

// Encodes each item of a drawable batch as a PNG file. 0 is black, and 1 is white, or 255 for
// uint8. That range is widened if necessary to cover all finite values.
std::vector<std::string> EncodePngs(const LoDTensor& batch);

}  // namespace skiff::data
#pragma GCC visibility pop
