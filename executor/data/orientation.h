// The directories of TIFF, whose layout EXIF blocks share. ImageMagick 6 does not apply their
// orientation to PNG and WebP files, and applies it twice to a TIFF file with JPEG compression.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)  // for its fuzzer
namespace skiff::data {

// How a stored picture is to be shown: transposed first, then flipped.
struct Orientation {
  bool transposed = false;
  bool mirrored = false;
  bool upside_down = false;
};

// Returns the orientation in a TIFF file or an EXIF block, and sets the tag there to upright. One
// that is absent or malformed counts as upright.
Orientation TakeOrientation(std::string& tiff);

// The offsets of a TIFF file's pages, without its thumbnails. There is always at least one.
std::vector<uint64_t> FindPages(std::string_view tiff);

// Makes the page at this offset the first of the file.
void StartAtPage(std::string& tiff, uint64_t page);

// The data of a PNG file's first chunk of this type, such as eXIf, which ImageMagick 6 skips. It is
// empty if there is no such chunk, or if the file is not a PNG.
std::string_view ChunkOfPng(std::string_view file, std::string_view type);

}  // namespace skiff::data
#pragma GCC visibility pop
