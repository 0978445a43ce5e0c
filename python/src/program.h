#pragma once

#include <span>

#include "python/src/bindings.h"
#include "skiff/io.h"

namespace skiff::python {

using ShapeTuple = nb::typed<nb::tuple, std::optional<int64_t>, nb::ellipsis>;

// An unknown extent becomes None.
ShapeTuple ToTuple(const Shape& shape);

// "x: float32[?, 3], y: int64[1]".
std::string Describe(std::span<const VarDesc> vars);

// `FindModel`, but it raises a `FileNotFoundError` if there is none.
ModelFiles LocateModel(const std::filesystem::path& path);

inline std::string_view View(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace skiff::python
