// Pictures as float32 tensors of shape [1, channels, height, width].

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "skiff/tensor.h"

namespace skiff::cli {

// Whether the extension is that of a PNG or JPEG file.
bool IsPictureFile(const std::filesystem::path& file);

// A JPEG stands as its EXIF orientation says. Values are in 0..1. One to four channels are
// grey, grey and alpha, RGB, and RGB and alpha.
LoDTensor ReadPicture(const std::filesystem::path& file, int64_t channels);

// Bilinear between pixel centres, without antialiasing, as OpenCV's INTER_LINEAR is.
LoDTensor Resize(const LoDTensor& picture, int64_t height, int64_t width);

// Whether the shape is [N, 1 or 3, H, W], and not empty.
bool IsDrawable(const LoDTensor& tensor);

// A PNG file's contents for each item of a drawable batch. Black to white is 0 to 1, or 0 to 255
// for uint8, widened as far as the finite values reach.
std::vector<std::string> EncodePngs(const LoDTensor& batch);

}  // namespace skiff::cli
