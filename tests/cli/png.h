// Writes PNG files from their specification.

#pragma once

#include <zlib.h>

#include <cstdint>
#include <string>

namespace skiff::cli {

inline std::string BigEndian(uint64_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

inline std::string PngChunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return BigEndian(data.size()) + body +
         BigEndian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

// Each of the `rows` starts with the number of its filter. `chunks` go before the pixels.
inline std::string Png(uint32_t width, uint32_t height, char depth, char colour_type,
                       const std::string& rows, const std::string& chunks = "") {
  uLongf size = compressBound(rows.size());
  std::string deflated(size, '\0');
  compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  const std::string header =
      BigEndian(width) + BigEndian(height) + depth + colour_type + std::string(3, '\0');
  return "\x89PNG\r\n\x1a\n" + PngChunk("IHDR", header) + chunks +
         PngChunk("IDAT", deflated.substr(0, size)) + PngChunk("IEND", "");
}

}  // namespace skiff::cli
