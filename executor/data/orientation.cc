#include "executor/data/orientation.h"

#include <cstdint>

namespace skiff::data {

Orientation TakeOrientation(std::string& tiff) {
  constexpr std::string_view kExifPrefix("Exif\0\0", 6);
  constexpr uint64_t kBigTiffVersion = 43;
  constexpr uint64_t kOrientationTag = 274;
  constexpr uint64_t kLongType = 4;

  const size_t start = tiff.starts_with(kExifPrefix) ? kExifPrefix.size() : 0;
  const std::string_view bytes = std::string_view(tiff).substr(start);
  const bool big_endian = bytes.starts_with("MM");
  // Reading beyond the end gives 0.
  const auto number = [&](uint64_t at, size_t size) {
    uint64_t value = 0;
    if (at > bytes.size() || size > bytes.size() - at) return value;
    for (size_t i = 0; i < size; ++i)
      value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : size - 1 - i)]);
    return value;
  };

  // A directory is a count and that many entries. An entry is a tag and a type of two bytes each,
  // then a count and a value of a word each.
  const size_t word = number(2, 2) == kBigTiffVersion ? 8 : 4;
  const size_t count_size = word == 8 ? 8 : 2;
  const uint64_t directory = number(word, word);
  uint64_t entry = directory + count_size;
  for (uint64_t left = number(directory, count_size); left > 0 && entry < bytes.size(); --left) {
    if (number(entry, 2) == kOrientationTag) {
      const uint64_t value = entry + 4 + word;
      const size_t size = number(entry + 2, 2) == kLongType ? 4 : 2;
      const uint64_t code = number(value, size);
      if (code < 1 || code > 8) break;
      tiff[start + value + (big_endian ? size - 1 : 0)] = 1;
      return {code >= 5, code == 2 || code == 3 || code == 6 || code == 7,
              code == 3 || code == 4 || code == 7 || code == 8};
    }
    entry += 4 + 2 * word;
  }
  return {};
}

std::string_view ExifChunkOfPng(std::string_view file) {
  if (!file.starts_with("\x89PNG")) return {};
  // After the signature, each chunk is a big-endian length, a type, its data and a checksum.
  for (uint64_t at = 8; at + 8 <= file.size();) {
    uint64_t length = 0;
    for (const unsigned char byte : file.substr(at, 4)) length = length << 8 | byte;
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, length);
    at += 12 + length;
  }
  return {};
}

}  // namespace skiff::data
