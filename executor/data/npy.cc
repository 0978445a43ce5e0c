#include "skiff/data/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "executor/data/files.h"
#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::data {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  DType dtype;
  std::string_view code;
};

// The integer types that tensors lack, and the types that they are read as.
constexpr std::array<TypeCode, 3> kWidenedCodes = {
    {{DType::kInt32, "u2"}, {DType::kInt64, "u4"}, {DType::kInt64, "u8"}}};

struct Header {
  TypeCode type;
  bool big_endian = false;
  bool column_major = false;
  Dims dims;
};

// Removes `count` bytes from the front of `bytes`, and returns them.
std::string_view Take(std::string_view& bytes, size_t count, std::string_view part) {
  if (count > bytes.size()) {
    Fail("it is truncated: its {} needs {} bytes, but {} are left", part, count, bytes.size());
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// Returns the text after `key` in a Python dictionary that has no spaces and only single quotes.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const size_t at = dictionary.find(label);
  if (at == std::string_view::npos) Fail("its header has no {}", key);
  return dictionary.substr(at + label.size());
}

std::string_view Enclosed(std::string_view value, char open, char close) {
  const size_t end = value.find(close, 1);
  if (!value.starts_with(open) || end == std::string_view::npos) Fail("its header is malformed");
  return value.substr(1, end - 1);
}

TypeCode ParseType(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) Fail("it holds pickled Python objects, expected numbers");
  for (const DTypeInfo& info : AllDTypes()) {
    if (!code.empty() && info.npy_code == code) return {info.dtype, info.npy_code};
  }
  const auto* widened = std::ranges::find(kWidenedCodes, code, &TypeCode::code);
  if (widened != kWidenedCodes.end()) return *widened;
  Fail(
      "its elements have the NumPy type {}, expected float16, float32, float64, an integer or bool",
      descr);
}

Dims ParseDims(std::string_view tuple) {
  if (tuple.ends_with(',')) tuple.remove_suffix(1);
  Dims dims;
  for (std::string_view part : Split(tuple, ',')) {
    if (part.ends_with('L')) part.remove_suffix(1);  // Python 2's long integers
    dims.push_back(ParseNumber<int64_t>(part).value_or(-1));
    if (dims.back() < 0) Fail("its shape has the extent \"{}\"", part);
  }
  return dims;
}

Header ParseHeader(std::string dictionary) {
  std::erase_if(dictionary, [](char c) { return c == ' ' || c == '\t' || c == '\n'; });
  std::ranges::replace(dictionary, '"', '\'');
  const std::string_view type = ValueOf(dictionary, "descr");
  if (type.starts_with('[')) Fail("it holds records with named fields, expected numbers");
  const std::string_view descr = Enclosed(type, '\'', '\'');
  const std::string_view order = ValueOf(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) Fail("its header is malformed");
  return {.type = ParseType(descr),
          .big_endian = descr.starts_with('>'),
          .column_major = order.starts_with("True"),
          .dims = ParseDims(Enclosed(ValueOf(dictionary, "shape"), '(', ')'))};
}

Header TakeHeader(std::string_view& bytes) {
  if (bytes.starts_with("PK")) Fail("it is a .npz archive; save the one array with numpy.save");
  if (bytes.starts_with('\x80')) Fail("it is a Python pickle; save the array with numpy.save");
  if (bytes.starts_with("version https://git-lfs"))
    Fail("it is a Git LFS pointer; `git lfs pull` fetches the real file");
  if (!bytes.starts_with(kMagic))
    Fail("it is not a .npy file, or a PNG, JPEG, BMP, GIF, TIFF or WebP picture");
  bytes.remove_prefix(kMagic.size());

  const int version = static_cast<uint8_t>(Take(bytes, 2, "version")[0]);
  if (version < 1 || version > 3) Fail("its format is version {}, expected 1 to 3", version);
  uint32_t length = 0;
  const std::string_view field = Take(bytes, version == 1 ? 2 : 4, "header length");
  field.copy(reinterpret_cast<char*>(&length), field.size());
  return ParseHeader(std::string(Take(bytes, length, "header")));
}

// Copies elements of `size` bytes from column-major `source` to row-major `target`.
void CopyColumnMajor(std::string_view source, const Dims& dims, int64_t size, char* target) {
  // Axes of extent 1 change nothing, and leaving them out bounds the work per element.
  Dims extents = dims;
  std::erase(extents, 1);
  const int64_t numel = std::ssize(source) / size;
  for (int64_t i = 0; i < numel; ++i) {
    int64_t rest = i;
    int64_t row_major = 0;
    for (const int64_t extent : extents) {
      row_major = row_major * extent + rest % extent;
      rest /= extent;
    }
    std::copy_n(source.begin() + i * size, size, target + row_major * size);
  }
}

// Turns the `Stored` elements at the start of the tensor's bytes into its own elements. It goes
// backwards, so that none is overwritten before it is read.
template <typename Stored, typename Wide>
void WidenInPlace(LoDTensor& tensor) {
  const std::span values = tensor.data<Wide>();
  for (size_t i = values.size(); i-- > 0;) {
    Stored value = 0;
    std::memcpy(&value, &tensor.bytes()[i * sizeof(value)], sizeof(value));
    if (!std::in_range<Wide>(value)) Fail("the value {} does not fit in int64", value);
    values[i] = static_cast<Wide>(value);
  }
}

void Widen(std::string_view code, LoDTensor& tensor) {
  if (code == "u2") WidenInPlace<uint16_t, int32_t>(tensor);
  if (code == "u4") WidenInPlace<uint32_t, int64_t>(tensor);
  if (code == "u8") WidenInPlace<uint64_t, int64_t>(tensor);
}

// An integer must keep its value, and a float must stay finite.
template <typename Wide>
void RequireKept(const LoDTensor& array, const LoDTensor& converted) {
  const LoDTensor before = array.Cast(DTypeOf<Wide>());
  const LoDTensor after = converted.Cast(DTypeOf<Wide>());
  const auto is_kept = [](Wide a, Wide b) {
    return std::is_integral_v<Wide> ? a == b : std::isfinite(a) == std::isfinite(b);
  };
  const auto lost = std::ranges::mismatch(before.data<Wide>(), after.data<Wide>(), is_kept).in1;
  if (lost != before.data<Wide>().end())
    Fail("the value {} does not fit in {}", *lost, ToString(converted.dtype()));
}

}  // namespace

LoDTensor DecodeNpy(std::string_view bytes) {
  const Header header = TakeHeader(bytes);
  const int64_t size = header.type.code[1] - '0';
  // The header may claim any size, so check that the data is there before allocating the tensor.
  const std::string_view data =
      Take(bytes, static_cast<size_t>((Dim(Numel(header.dims)) * size).value()), "data");

  LoDTensor tensor(header.type.dtype, header.dims);
  const std::span target(reinterpret_cast<char*>(tensor.bytes().data()), data.size());
  if (header.column_major) {
    CopyColumnMajor(data, header.dims, size, target.data());
  } else {
    std::ranges::copy(data, target.begin());
  }
  if (header.big_endian) {
    for (auto at = target.begin(); at != target.end(); at += size) std::reverse(at, at + size);
  }
  // NumPy takes any byte but 0 as true; C++ allows only 1.
  if (header.type.dtype == DType::kBool) {
    for (char& byte : target) byte = byte == 0 ? 0 : 1;
  }
  Widen(header.type.code, tensor);
  return tensor;
}

LoDTensor ConvertWidth(const LoDTensor& array, DType dtype) {
  const auto is_integer = [](DType type) { return !IsFloat(type) && type != DType::kBool; };
  const bool narrows_floats =
      IsFloat(array.dtype()) && IsFloat(dtype) && SizeOf(dtype) < SizeOf(array.dtype());
  if (array.dtype() == dtype ||
      !(narrows_floats || (is_integer(array.dtype()) && is_integer(dtype))))
    return array;
  LoDTensor converted = array.Cast(dtype);
  narrows_floats ? RequireKept<double>(array, converted) : RequireKept<int64_t>(array, converted);
  return converted;
}

LoDTensor ReadNpy(const std::filesystem::path& file) {
  const std::string bytes = ReadFile(file);
  return Within(file.string(), [&] { return DecodeNpy(bytes); });
}

std::string EncodeNpy(const LoDTensor& tensor) {
  if (InfoOf(tensor.dtype()).npy_code.empty())
    return EncodeNpy(tensor.Cast(WideType(tensor.dtype())));
  std::vector<std::string> extents;
  for (const int64_t extent : tensor.dims()) extents.push_back(std::to_string(extent));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  SizeOf(tensor.dtype()) == 1 ? '|' : '<', InfoOf(tensor.dtype()).npy_code,
                  Join(extents), extents.size() == 1 ? "," : "");

  // The format pads the header so that the data starts at a multiple of 64 bytes.
  constexpr size_t kPreamble = kMagic.size() + 4;
  header.append(63 - (kPreamble + header.size()) % 64, ' ').push_back('\n');
  if (header.size() > 0xffff) Fail("a .npy file cannot hold a tensor of rank {}", tensor.rank());

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return bytes;
}

}  // namespace skiff::data
