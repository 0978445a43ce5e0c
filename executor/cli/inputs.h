// The INPUT arguments: NAME=FILE and NAME:OPTION=VALUE.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command.h"
#include "random.h"
#include "skiff/options.h"
#include "skiff/program.h"

namespace skiff::cli {

inline constexpr std::string_view kInputHelp = R"(
MODEL is a model's folder, its program file, or that file's name without the extension.

Inputs:
  NAME=FILE.npy          a NumPy array
  NAME=PICTURE           PNG, JPEG, BMP, GIF, TIFF or WebP, as [1, C, H, W] in 0..1 (uint8: 0..255)
  NAME:shape=1x3x48x320  resizes a picture; with no file, seeded random values
  NAME:order=bgr         swaps a picture's red and blue
  NAME:mean=A,B,C        is then subtracted from its channels
  NAME:std=A,B,C         and divides them
  NAME:lod=2,1/3,1,4     the lengths of its sequences, by level, or a .npy file of lengths
)";

// Returns one set of feeds for each shape in the lists `NAME:shape=A,B`, and at least one set.
std::vector<Feeds> ReadFeeds(Arguments arguments, std::span<const VarDesc> inputs,
                             const ValueOptions& options);

// Returns `given` and those `earlier` arguments that it does not replace. Giving another file for
// an input also drops that input's earlier options.
std::vector<std::string> CompleteInputs(Arguments given, Arguments earlier,
                                        std::span<const VarDesc> inputs);

using Shapes = std::map<std::string, Dims, std::less<>>;

// Reads the arguments of a command that needs no values, and so accepts only `NAME:shape=`.
Shapes ReadShapes(Arguments arguments, std::span<const VarDesc> inputs);

}  // namespace skiff::cli
