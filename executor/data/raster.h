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

  // `format` names the only decoder that may read the bytes. Throws if they are damaged.
  Raster(std::string_view bytes, std::string_view format, Part part);
  ~Raster();

  // The largest size that the system's policy for ImageMagick allows.
  static Extents MaxSize();

  // The size of the whole picture. Where a GIF's frame does not cover it, it is transparent.
  Extents size() const;
  // The EXIF block, which is empty if the file has none.
  std::string_view exif() const;
  // Fills `size().width` pixels. It needs `Part::kPixels`.
  void ReadRow(int64_t y, Rgba* row) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

enum class Filter : uint8_t { kTriangle, kCatmullRom, kLanczos };

// Resizes dense RGB bytes with a filter that widens as the picture shrinks, as Pillow's does.
void ResizeAntialiased(const uint8_t* source, Extents from, uint8_t* target, Extents to,
                       Filter filter);

}  // namespace skiff::data
