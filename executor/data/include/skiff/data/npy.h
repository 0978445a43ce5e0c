// NumPy's .npy format, which holds one array. The functions are thread-safe, and their results
// share no memory with their arguments.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff::data {

// Accepts C and Fortran order, both byte orders, and format versions 1 to 3. uint16 becomes int32,
// and uint32 and uint64 become int64. Throws `Error` if the bytes are not such an array.
LoDTensor DecodeNpy(std::string_view bytes);
// Reads a file or a pipe, and decodes it.
LoDTensor ReadNpy(const std::filesystem::path& file);

// Converts an array between integer types, or to a narrower floating-point type, since NumPy's
// defaults are wider than most models' types. Throws if a value does not fit. For any other pair of
// types it returns the array as it is.
LoDTensor ConvertWidth(const LoDTensor& array, DType dtype);

// Returns the contents of a row-major, little-endian file. The format cannot store the LoD, and
// bfloat16 is written as float32.
std::string EncodeNpy(const LoDTensor& tensor);

}  // namespace skiff::data
#pragma GCC visibility pop
