// The first frame of a picture file, as ImageMagick decodes it. The library is loaded on first use,
// because linking it would add a third to the start-up time of every command.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace skiff::data {

struct Extents {
  int64_t width = 0;
  int64_t height = 0;
};

using Rgba = std::array<uint16_t, 4>;

class Raster {
 public:
  enum class Part : uint8_t { kHeader, kPixels };

  // `format` names the one coder that may see the bytes. Throws if they are cut short or damaged.
  Raster(std::string_view bytes, std::string_view format, Part part);
  ~Raster();

  // The largest size that the system's policy for ImageMagick allows.
  static Extents MaxSize();

  // A GIF's frame may cover only part of this. The rest is transparent.
  Extents size() const;
  // Empty if there is none.
  std::string_view exif() const;
  // Fills `size().width` pixels. It needs `Part::kPixels`.
  void ReadRow(int64_t y, Rgba* row) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace skiff::data
