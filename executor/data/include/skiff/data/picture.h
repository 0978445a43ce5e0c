// Pictures as float32 tensors of shape [1, channels, height, width].

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/tensor.h"

namespace skiff::data {

inline constexpr std::string_view kPictureFormats = "PNG, JPEG, BMP, GIF, TIFF or WebP";

// Whether the bytes start like a file in one of `kPictureFormats`.
bool IsPicture(std::string_view bytes);

struct PictureOptions {
  // One to four are grey, grey and alpha, RGB, and RGB and alpha. Without alpha, the picture is
  // composited onto white.
  int64_t channels = 3;
  // Called before any pixel is decoded, with a description such as "its 640 by 480 pixels" and the
  // memory that they need. It throws to refuse them.
  std::function<void(const std::string& what, int64_t bytes)> check_memory{};
};

// The first frame or page, turned as its EXIF orientation says, with values from 0 to 1. Throws
// `ErrorKind::kFormat` if the file is cut short or damaged. It prints nothing.
LoDTensor DecodePicture(std::string_view bytes, const PictureOptions& options = {});

// Bilinear between pixel centres, without antialiasing, as OpenCV's INTER_LINEAR is.
LoDTensor Resize(const LoDTensor& picture, int64_t height, int64_t width);

// Whether the shape is [N, 1 or 3, H, W], and not empty.
bool IsDrawable(const LoDTensor& tensor);

// A PNG file's contents for each item of a drawable batch. Black to white is 0 to 1, or 0 to 255
// for uint8, widened as far as the finite values reach.
std::vector<std::string> EncodePngs(const LoDTensor& batch);

}  // namespace skiff::data
