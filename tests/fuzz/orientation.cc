// The orientation in TIFF files, EXIF blocks and PNG files. Once it is taken, they are upright.

#include "executor/data/orientation.h"

#include <stdexcept>

#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  for (const std::string_view block : {bytes, data::ChunkOfPng(bytes, "eXIf")}) {
    std::string tiff(block);
    data::StartAtPage(tiff, data::FindPages(tiff).back());
    data::TakeOrientation(tiff);
    const data::Orientation left = data::TakeOrientation(tiff);
    if (left.transposed || left.mirrored || left.upside_down)
      throw std::logic_error("it is still turned");
  }
}
