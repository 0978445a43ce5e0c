// Parses the requests of protocol.h.

#include <simdjson.h>
#include <yaml-cpp/binary.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "executor/data/lod_text.h"
#include "executor/data/text.h"
#include "executor/serve/json_numbers.h"
#include "executor/serve/protocol.h"
#include "framework/check.h"
#include "skiff/data/picture.h"

namespace skiff::serve {
namespace {

namespace dom = simdjson::dom;

template <typename T>
constexpr const char* kKindOf = std::is_same_v<T, dom::object>        ? "an object"
                                : std::is_same_v<T, dom::array>       ? "an array"
                                : std::is_same_v<T, std::string_view> ? "a string"
                                : std::is_same_v<T, bool>             ? "true or false"
                                : std::is_same_v<T, int64_t>          ? "an integer"
                                                                      : "a number";

template <typename T>
T As(dom::element element, std::string_view what) {
  T value{};
  if (element.get(value) != simdjson::SUCCESS)
    Fail("{} is {:.60}, expected {}", what, simdjson::minify(element), kKindOf<T>);
  return value;
}

template <typename T>
std::optional<T> OptionalIn(std::optional<dom::object> object, std::string_view key) {
  dom::element element;
  if (!object || object->at_key(key).get(element) != simdjson::SUCCESS || element.is_null())
    return std::nullopt;
  return As<T>(element, key);
}

template <typename T>
T RequiredIn(dom::object object, std::string_view key) {
  const std::optional<T> value = OptionalIn<T>(object, key);
  if (!value) Fail("{} is missing", key);
  return *value;
}

// Refuses the parameters that would change the meaning of the response. Other unknown parameters
// are ignored.
std::optional<dom::object> ParametersOf(dom::object object) {
  const std::optional parameters = OptionalIn<dom::object>(object, "parameters");
  for (const char* key : {"classification", "shared_memory_region"}) {
    if (parameters && parameters->at_key(key).error() == simdjson::SUCCESS)
      Fail("the parameter {} is not supported", key);
  }
  return parameters;
}

DType DatatypeNamed(std::string_view name) {
  std::vector<std::string> known;
  for (const DTypeInfo& info : AllDTypes()) {
    if (info.protocol_name == name) return info.dtype;
    known.emplace_back(info.protocol_name);
  }
  Fail("datatype is \"{:.60}\", expected one of {}", name, Join(known));
}

// null is read as NaN, because responses write NaN that way. `RespellNumbers` writes the strings.
double RealFrom(dom::element element) {
  if (element.is_null()) return std::numeric_limits<double>::quiet_NaN();
  if (std::string_view word; element.get(word) == simdjson::SUCCESS) {
    if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (word == "Infinity") return std::numeric_limits<double>::infinity();
    if (word == "-Infinity") return -std::numeric_limits<double>::infinity();
  }
  return As<double>(element, "an element");
}

template <typename T>
T ElementFrom(dom::element element) {
  if constexpr (std::is_same_v<T, bool>) {
    return As<bool>(element, "an element");
  } else if constexpr (std::is_integral_v<T>) {
    const auto value = As<int64_t>(element, "an element");
    if (!std::in_range<T>(value)) Fail("{} does not fit the datatype", value);
    return static_cast<T>(value);
  } else {
    const double value = RealFrom(element);
    const T narrow = Saturate<T>(value);
    if (std::isfinite(value) && !std::isfinite(static_cast<double>(narrow)))
      Fail("{} does not fit the datatype", value);
    return narrow;
  }
}

// Data is flat, or nested as the shape is. `visit` gets each innermost array.
template <typename Visit>
void ForEachRow(dom::array array, std::span<const int64_t> dims, const Visit& visit) {
  if (dims.size() <= 1) {
    visit(array);
    return;
  }
  int64_t rows = 0;
  for (const dom::element row : array) {
    ForEachRow(As<dom::array>(row, "a row of data"), dims.subspan(1), visit);
    ++rows;
  }
  if (rows != dims[0]) Fail("data has a list of {} rows, where the shape has {}", rows, dims[0]);
}

LoDTensor TensorFromJson(DType dtype, const Dims& dims, dom::array data) {
  const bool nested = dims.size() > 1 && data.begin() != data.end() && (*data.begin()).is_array();
  const Dims lists = nested ? dims : Dims{Numel(dims)};
  ForEachRow(data, lists, [&](dom::array row) {
    const int64_t count = std::distance(row.begin(), row.end());
    if (count != lists.back())
      Fail("data has a list of {} elements, where the shape takes {}", count, lists.back());
  });
  LoDTensor tensor(dtype, dims);
  Visit(kTensorTypes, dtype, [&]<typename T>() {
    T* next = tensor.data<T>().data();
    ForEachRow(data, lists, [&](dom::array row) {
      for (const dom::element element : row) *next++ = ElementFrom<T>(element);
    });
  });
  return tensor;
}

// Removes `size` bytes from the front of `rest`.
std::string_view TakeBytes(int64_t size, std::string_view& rest) {
  if (size < 0 || size > std::ssize(rest))
    Fail("binary_data_size is {}, but the body has only {} bytes left", size, rest.size());
  const std::string_view bytes = rest.substr(0, static_cast<size_t>(size));
  rest.remove_prefix(bytes.size());
  return bytes;
}

LoDTensor TensorFromBytes(DType dtype, const Dims& dims, int64_t size, std::string_view& rest) {
  const int64_t needed = (Dim(Numel(dims)) * SizeOf(dtype)).value();
  if (size != needed) Fail("binary_data_size is {}, but the shape takes {} bytes", size, needed);
  const std::string_view bytes = TakeBytes(size, rest);
  if (dtype == DType::kBool && bytes.find_first_not_of({"\0\1", 2}) != std::string_view::npos)
    Fail("a BOOL is a byte of 0 or 1");
  LoDTensor tensor(dtype, dims);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
  return tensor;
}

LoDTensor ReadInputTensor(dom::object input, std::string_view& binary) {
  constexpr size_t kMaxAxes = 32;
  const DType dtype = DatatypeNamed(RequiredIn<std::string_view>(input, "datatype"));
  Dims dims;
  for (const dom::element extent : RequiredIn<dom::array>(input, "shape")) {
    dims.push_back(As<int64_t>(extent, "an extent of shape"));
    if (dims.back() < 0) Fail("shape has the extent {}, expected at least 0", dims.back());
    if (dims.size() > kMaxAxes) Fail("shape has more than {} axes", kMaxAxes);
  }
  const std::optional parameters = ParametersOf(input);
  const std::optional size = OptionalIn<int64_t>(parameters, "binary_data_size");
  if (size && OptionalIn<dom::array>(input, "data")) Fail("it has both data and binary_data_size");
  const LoDTensor tensor = size
                               ? TensorFromBytes(dtype, dims, *size, binary)
                               : TensorFromJson(dtype, dims, RequiredIn<dom::array>(input, "data"));
  const std::optional lod = OptionalIn<std::string_view>(parameters, "lod");
  return lod ? tensor.WithLoD(ParseLengths(*lod)) : tensor;
}

// The one element of BYTES. In binary it follows its length, and in JSON it is base64.
std::string ReadInputPicture(dom::object input, std::string_view& binary) {
  const auto shape = RequiredIn<dom::array>(input, "shape");
  for (const dom::element extent : shape) {
    if (As<int64_t>(extent, "an extent of shape") != 1)
      Fail("shape is {:.60}, expected [1]: a request has one picture", simdjson::minify(shape));
  }
  if (const std::optional size = OptionalIn<int64_t>(ParametersOf(input), "binary_data_size")) {
    if (OptionalIn<dom::array>(input, "data")) Fail("it has both data and binary_data_size");
    const std::string_view bytes = TakeBytes(*size, binary);
    uint64_t length = 0;
    for (size_t i = 0; i < 4 && i < bytes.size(); ++i)
      length |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    if (length + 4 != bytes.size())
      Fail("its {} bytes are not a length of four bytes and an element of that length", *size);
    return std::string(bytes.substr(4));
  }
  auto data = RequiredIn<dom::array>(input, "data");
  while (data.size() == 1 && (*data.begin()).is_array())
    data = As<dom::array>(*data.begin(), "data");
  if (data.size() != 1) Fail("data has {} elements, expected one picture", data.size());
  auto text = As<std::string_view>(*data.begin(), "the picture");
  if (text.starts_with("data:")) text.remove_prefix(text.find(',') + 1);  // as a browser gives it
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(std::string(text));
  if (bytes.empty()) Fail("the picture is not base64");
  return {bytes.begin(), bytes.end()};
}

template <typename Ports>
std::vector<InferRequest::Output> AllOutputs(const Ports& ports, bool binary) {
  std::vector<InferRequest::Output> outputs;
  outputs.reserve(ports.size());
  for (const auto& port : ports) outputs.push_back({outputs.size(), port.name, binary});
  return outputs;
}

// Those of `all` that the request lists, or else all of them.
std::vector<InferRequest::Output> ListedOutputs(dom::object root,
                                                const std::vector<InferRequest::Output>& all) {
  std::vector<InferRequest::Output> outputs;
  if (const std::optional listed = OptionalIn<dom::array>(root, "outputs")) {
    for (const dom::element entry : *listed) {
      const auto output = As<dom::object>(entry, "an output");
      const auto name = RequiredIn<std::string_view>(output, "name");
      const auto found = std::ranges::find(all, name, &InferRequest::Output::name);
      if (found == all.end()) Fail("there is no output \"{:.100}\"", name);
      if (std::ranges::count(outputs, name, &InferRequest::Output::name) > 0)
        Fail("the output \"{}\" is asked for twice", name);
      outputs.push_back(*found);
      outputs.back().binary =
          OptionalIn<bool>(ParametersOf(output), "binary_data").value_or(found->binary);
    }
  }
  return outputs.empty() ? all : outputs;
}

[[noreturn]] void FailWithoutPictures() {
  Fail(
      "the model takes no picture or other BYTES, since it has no toolkit's file that skiff can "
      "use");
}

// Throws unless the model takes this kind of request.
std::vector<InferRequest::Output> OutputsFor(bool is_picture, const Interface& interface,
                                             bool binary) {
  if (is_picture && interface.pictures) return AllOutputs(interface.pictures->outputs, binary);
  if (!is_picture && interface.model) return AllOutputs(interface.model->outputs(), binary);
  if (!is_picture) Fail("the model takes one input, a picture of the datatype BYTES");
  FailWithoutPictures();
}

constexpr std::string_view kJsonLength = "inference-header-content-length";

size_t JsonLength(const HttpRequest& request) {
  const auto header = request.headers.find(kJsonLength);
  if (header == request.headers.end()) return request.body.size();
  const std::optional length = ParseNumber<size_t>(header->second);
  if (!length || *length > request.body.size()) {
    Fail("Inference-Header-Content-Length is {}, but the body has {} bytes", header->second,
         request.body.size());
  }
  return *length;
}

// Returns the declared shape, with its unknown extent set so that the tensor has `size` bytes. If
// both the batch size and another extent are unknown, the batch size is 1.
Dims RawShape(const VarDesc& input, int64_t size) {
  Dims dims = input.dims.empty() ? Dims{-1} : input.dims;
  const auto is_open = [](int64_t extent) { return extent < 0; };
  if (is_open(dims.front()) && std::ranges::count_if(dims, is_open) > 1) dims.front() = 1;
  if (std::ranges::count_if(dims, is_open) > 1)
    Fail("its shape has several open extents, so the request needs JSON that states them");
  const auto open = std::ranges::find_if(dims, is_open);
  if (open != dims.end()) *open = 1;
  const int64_t unit = (Dim(Numel(dims)) * SizeOf(input.dtype)).value();
  if (open == dims.end() ? size != unit : unit == 0 || size % unit != 0)
    Fail("the body has {} bytes, expected {}{}", size, open == dims.end() ? "" : "a multiple of ",
         unit);
  if (open != dims.end()) *open = size / unit;
  return dims;
}

// The binary extension's form with no JSON: the body is the only input, and all outputs are binary.
InferRequest ParseRawRequest(std::string_view body, const Model& model) {
  if (model.inputs().size() != 1)
    Fail("a request with no JSON gives one input, but the model takes {}", model.inputs().size());
  const VarDesc& input = model.inputs().front();
  InferRequest parsed;
  Within(fmt::format("input \"{}\"", input.name), [&] {
    const int64_t size = std::ssize(body);
    parsed.feeds[input.name] = TensorFromBytes(input.dtype, RawShape(input, size), size, body);
  });
  parsed.outputs = AllOutputs(model.outputs(), /*binary=*/true);
  return parsed;
}

// The result points into `parser`.
dom::element ParseJson(dom::parser& parser, std::string_view text) {
  dom::element document;
  simdjson::error_code error = parser.parse(text.data(), text.size()).get(document);
  // Respelling takes longer than parsing, and few requests need it.
  if (error != simdjson::SUCCESS) error = parser.parse(RespellNumbers(text)).get(document);
  if (error != simdjson::SUCCESS)
    Fail("the request is not valid JSON: {}", simdjson::error_message(error));
  return document;
}

}  // namespace

InferRequest ParseInferRequest(const HttpRequest& request, const Interface& interface) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view text = std::string_view(request.body).substr(0, JsonLength(request));
  std::string_view binary = std::string_view(request.body).substr(text.size());
  const bool has_length = request.headers.contains(kJsonLength);
  const bool is_raw = has_length && text.empty();
  if (is_raw && interface.model) return ParseRawRequest(binary, *interface.model);
  // A body that is a picture file, as curl sends it, gets JSON back.
  if (is_raw || (!has_length && data::IsPicture(text)))
    return {.picture = request.body, .outputs = OutputsFor(true, interface, is_raw)};

  if (text.starts_with("--"))
    Fail(
        "the request is a form. Send JSON, or a picture as the whole body, as curl's --data-binary "
        "does");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  dom::parser parser;
  const auto root = As<dom::object>(ParseJson(parser, text), "the request");
  InferRequest parsed;
  if (const std::optional id = OptionalIn<std::string_view>(root, "id")) parsed.id = *id;
  const auto inputs = RequiredIn<dom::array>(root, "inputs");
  for (const dom::element entry : inputs) {
    const auto input = As<dom::object>(entry, "an input");
    const auto name = RequiredIn<std::string_view>(input, "name");
    Within(fmt::format("input \"{:.100}\"", name), [&] {
      if (RequiredIn<std::string_view>(input, "datatype") == "BYTES") {
        if (!interface.pictures) FailWithoutPictures();
        if (inputs.size() > 1) Fail("a picture must be the only input");
        parsed.picture = ReadInputPicture(input, binary);
      } else if (!parsed.feeds.emplace(name, ReadInputTensor(input, binary)).second) {
        Fail("it is given twice");
      }
    });
  }
  if (!binary.empty()) Fail("the body ends with {} bytes that no input takes", binary.size());
  const bool all_binary =
      OptionalIn<bool>(ParametersOf(root), "binary_data_output").value_or(false);
  parsed.outputs =
      ListedOutputs(root, OutputsFor(parsed.picture.has_value(), interface, all_binary));
  return parsed;
}

}  // namespace skiff::serve
