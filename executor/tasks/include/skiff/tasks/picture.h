// Pictures for the tasks: uint8 [height, width, 3] in RGB order, on the host. `data::DecodePixels`
// makes one from the bytes of a file. The functions are thread-safe.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "skiff/tasks/results.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff::tasks {

// An A3 page at 600 dpi has 70 million.
inline constexpr int64_t kDefaultMaxPixels = 100'000'000;

LoDTensor ReadPicture(const std::filesystem::path& file, int64_t max_pixels = kDefaultMaxPixels);

// Returns a copy of the picture with the result on it.
LoDTensor Draw(const LoDTensor& picture, const Result& result);

// Encodes a picture, or the ids of a mask as grey levels, which must then be at most 255.
std::string EncodePng(const LoDTensor& picture_or_ids);

}  // namespace skiff::tasks
#pragma GCC visibility pop
