#include "skiff/options.h"

#include <charconv>

#include "framework/check.h"

namespace skiff {

Place ParsePlace(std::string_view text) {
  constexpr std::string_view kCuda = "cuda:";
  if (text == "cpu") return CPUPlace{};
  if (text == "cuda") return CUDAPlace{};
  if (text.starts_with(kCuda)) {
    int device = -1;
    const char* end = std::from_chars(text.begin() + kCuda.size(), text.end(), device).ptr;
    if (end == text.end() && device >= 0) return CUDAPlace{device};
  }
  Fail("the place is \"{}\", expected cpu, cuda or cuda:N", text);
}

Precision ParsePrecision(std::string_view text) {
  if (text == "float32") return Precision::kFloat32;
  if (text == "float16") return Precision::kFloat16;
  if (text == "int16") return Precision::kInt16;
  Fail("the precision is \"{}\", expected float32, int16 or float16", text);
}

}  // namespace skiff
