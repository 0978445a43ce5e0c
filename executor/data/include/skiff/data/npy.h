// NumPy's .npy format, which holds one array. The functions are thread-safe, and their results
// share no memory with their arguments.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff::data {

// Accepts C and Fortran order, both byte orders, and format versions 1 to 3. int8, int16 and uint16
// become int32; uint32 and uint64 become int64. Throws `Error` if the bytes are not such an array.
LoDTensor DecodeNpy(std::string_view bytes);
// Reads a file or a pipe, and decodes it.
LoDTensor ReadNpy(const std::filesystem::path& file);

// Returns the contents of a row-major, little-endian file. The format cannot store the LoD.
std::string EncodeNpy(const LoDTensor& tensor);

}  // namespace skiff::data
#pragma GCC visibility pop
