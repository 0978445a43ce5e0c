#include "executor/data/orientation.h"

#include <algorithm>
#include <set>

namespace skiff::data {

namespace {

// A directory is a count, that many entries, and the offset of the next directory. An entry is a
// tag and a type of two bytes each, then a count and a value of a word each.
struct Tiff {
  struct Field {
    uint64_t at;
    size_t size;
  };

  // Reading beyond the end gives 0.
  uint64_t Number(Field field) const {
    uint64_t value = 0;
    if (field.at > bytes.size() || field.size > bytes.size() - field.at) return value;
    for (size_t i = 0; i < field.size; ++i)
      value = value << 8 | static_cast<uint8_t>(bytes[ByteOf(field, field.size - 1 - i)]);
    return value;
  }

  // Where the byte of this significance is.
  uint64_t ByteOf(Field field, size_t significance) const {
    return field.at + (bytes.starts_with("MM") ? field.size - 1 - significance : significance);
  }

  Field First() const { return {word, word}; }

  Field Next(uint64_t directory) const {
    return {directory + count_size + Number({directory, count_size}) * entry_size, word};
  }

  // The value of a tag, or an empty field.
  Field Find(uint64_t directory, uint64_t tag) const {
    constexpr uint64_t kLongType = 4;
    constexpr uint64_t kMaxEntries = 4096;  // as in libtiff
    uint64_t entry = directory + count_size;
    for (uint64_t left = std::min(Number({directory, count_size}), kMaxEntries); left > 0; --left) {
      if (Number({entry, 2}) == tag)
        return {entry + 4 + word, Number({entry + 2, 2}) == kLongType ? 4U : 2U};
      entry += entry_size;
    }
    return {0, 0};
  }

  static constexpr uint64_t kBigTiffVersion = 43;

  std::string_view bytes;
  size_t word = Number({2, 2}) == kBigTiffVersion ? 8 : 4;
  size_t count_size = word == 8 ? 8 : 2;
  size_t entry_size = 4 + 2 * word;
};

}  // namespace

Orientation TakeOrientation(std::string& tiff) {
  constexpr std::string_view kExifPrefix("Exif\0\0", 6);
  constexpr uint64_t kOrientationTag = 274;
  const size_t start = tiff.starts_with(kExifPrefix) ? kExifPrefix.size() : 0;
  const Tiff file{std::string_view(tiff).substr(start)};
  const Tiff::Field field = file.Find(file.Number(file.First()), kOrientationTag);
  const uint64_t code = file.Number(field);
  if (code < 1 || code > 8) return {};
  tiff[start + file.ByteOf(field, 0)] = 1;
  return {code >= 5, code == 2 || code == 3 || code == 6 || code == 7,
          code == 3 || code == 4 || code == 7 || code == 8};
}

std::vector<uint64_t> FindPages(std::string_view tiff) {
  constexpr uint64_t kSubfileTypeTag = 254;
  constexpr uint64_t kThumbnailOrMask = 0b101;
  const Tiff file{tiff};
  std::vector<uint64_t> pages = {file.Number(file.First())};
  std::set<uint64_t> seen = {0, pages.front()};
  // A page can be numbered up to 65,535.
  for (uint64_t at = file.Number(file.Next(pages.front()));
       seen.size() <= UINT16_MAX && seen.insert(at).second; at = file.Number(file.Next(at))) {
    if ((file.Number(file.Find(at, kSubfileTypeTag)) & kThumbnailOrMask) == 0) pages.push_back(at);
  }
  return pages;
}

void StartAtPage(std::string& tiff, uint64_t page) {
  const Tiff file{tiff};
  const Tiff::Field first = file.First();
  if (tiff.size() < first.at + first.size) return;
  for (size_t i = 0; i < first.size; ++i)
    tiff[file.ByteOf(first, i)] = static_cast<char>(page >> 8 * i);
}

std::string_view ChunkOfPng(std::string_view file, std::string_view type) {
  if (!file.starts_with("\x89PNG")) return {};
  // After the signature, each chunk is a big-endian length, a type, its data and a checksum.
  for (uint64_t at = 8; at + 8 <= file.size();) {
    uint64_t length = 0;
    for (const unsigned char byte : file.substr(at, 4)) length = length << 8 | byte;
    if (file.substr(at + 4, 4) == type) return file.substr(at + 8, length);
    at += 12 + length;
  }
  return {};
}

}  // namespace skiff::data
