// NumPy's file format for one array.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "skiff/tensor.h"

namespace skiff::cli {

// Takes either element order, either byte order, and header versions 1 to 3. int8, int16 and uint16
// become int32; uint32 and uint64 become int64.
LoDTensor DecodeNpy(std::string_view bytes);
LoDTensor ReadNpy(const std::filesystem::path& file);

// Row-major and little-endian. The format has no place for the LoD.
std::string EncodeNpy(const LoDTensor& tensor);

}  // namespace skiff::cli
