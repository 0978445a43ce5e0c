// Writes the responses of protocol.h. The JSON is written directly as text, because building a tree
// with a node for each element would take longer than running most models.

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <type_traits>

#include "executor/data/lod_text.h"
#include "executor/serve/json_string.h"
#include "executor/serve/protocol.h"
#include "framework/check.h"

namespace skiff::serve {
namespace {

std::string_view DatatypeOf(DType dtype) {
  const auto known = std::ranges::find(AllDTypes(), dtype, &DTypeInfo::dtype);
  return known != AllDTypes().end() ? known->protocol_name : "INVALID";
}

// Returns the JSON members for a tensor's name, type and shape.
std::string TensorMembers(std::string_view name, std::string_view datatype, const Dims& dims) {
  return fmt::format(R"("name":{},"datatype":"{}","shape":[{}])", Quoted(name), datatype,
                     fmt::join(dims, ","));
}

template <typename T>
void AppendElement(std::string& text, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (kIsHalf<T>) {
    AppendElement(text, static_cast<float>(value));
  } else if (std::isnan(static_cast<double>(value))) {
    text += "null";  // which NumPy turns into NaN
  } else if (std::isinf(static_cast<double>(value))) {
    // This is valid JSON, unlike Infinity, and rounds to infinity as a double. Triton's client
    // refuses a larger exponent.
    text += value > 0 ? "2e308" : "-2e308";
  } else {
    std::array<char, 32> digits{};  // the shortest form that round-trips
    text.append(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  }
}

void AppendOutput(std::string& text, std::string_view name, const LoDTensor& tensor, bool binary) {
  text += '{' + TensorMembers(name, DatatypeOf(tensor.dtype()), tensor.dims());
  std::vector<std::string> parameters;
  if (binary) parameters.push_back(fmt::format(R"("binary_data_size":{})", tensor.size_bytes()));
  if (!tensor.lod().empty())
    parameters.push_back(R"("lod":)" + Quoted(FormatLengths(tensor.lod())));
  if (!parameters.empty()) text += R"(,"parameters":{)" + Join(parameters, ",") + '}';
  if (!binary) {
    text += R"(,"data":[)";
    Visit(kTensorTypes, tensor.dtype(), [&]<typename T>() {
      for (const T value : tensor.data<T>()) {
        if (text.back() != '[') text += ',';
        AppendElement(text, value);
      }
    });
    text += ']';
  }
  text += '}';
}

// In binary, each element of BYTES follows its length, which has four bytes, the lowest first.
std::string BinaryOf(const std::vector<std::string>& strings) {
  std::string bytes;
  for (const std::string& element : strings) {
    for (int i = 0; i < 4; ++i) bytes += static_cast<char>(element.size() >> 8 * i);
    bytes += element;
  }
  return bytes;
}

std::string_view BinaryOf(const LoDTensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

void AppendOutput(std::string& text, std::string_view name, const std::vector<std::string>& strings,
                  bool binary) {
  text += '{' + TensorMembers(name, "BYTES", {std::ssize(strings)});
  if (binary) {
    text += fmt::format(R"(,"parameters":{{"binary_data_size":{}}}}})", BinaryOf(strings).size());
    return;
  }
  std::vector<std::string> quoted(strings.size());
  std::ranges::transform(strings, quoted.begin(), Quoted);
  text += R"(,"data":[)" + Join(quoted, ",") + "]}";
}

std::string PortMetadata(const Port& port) {
  std::vector<std::string> parameters;
  if (port.lod_level > 0) parameters.push_back(fmt::format(R"("lod_level":{})", port.lod_level));
  if (port.any_rank) parameters.emplace_back(R"("any_rank":true)");
  return '{' + TensorMembers(port.name, port.datatype, port.dims) +
         (parameters.empty() ? "" : R"(,"parameters":{)" + Join(parameters, ",") + '}') + '}';
}

std::string PortConfig(const Port& port) {
  return fmt::format(R"({{"name":{},"data_type":"TYPE_{}","dims":[{}]}})", Quoted(port.name),
                     port.datatype == "BYTES" ? "STRING" : port.datatype,
                     fmt::join(port.dims, ","));
}

std::string ListPorts(const std::vector<Port>& ports, std::string (*describe)(const Port&)) {
  std::vector<std::string> described(ports.size());
  std::ranges::transform(ports, described.begin(), describe);
  return Join(described, ",");
}

// An input with no dims takes any rank, and an output with none may then have any too. The protocol
// would read [] as a scalar, so these are described as vectors of any length.
std::vector<Port> PortsOf(const Model& model, const std::vector<VarDesc>& vars) {
  const bool takes_any_rank =
      std::ranges::any_of(model.inputs(), [](const VarDesc& input) { return input.dims.empty(); });
  std::vector<Port> ports;
  for (const VarDesc& var : vars) {
    const bool any_rank = takes_any_rank && var.dims.empty();
    ports.push_back(
        {var.name, DatatypeOf(var.dtype), any_rank ? Dims{-1} : var.dims, var.lod_level, any_rank});
  }
  return ports;
}

// The protocol has one signature for a name, so that of the tensors comes first.
Signature MainSignature(const Interface& interface) {
  if (!interface.model) return interface.pictures.value_or(Signature());
  const Model& model = *interface.model;
  return {PortsOf(model, model.inputs()), PortsOf(model, model.outputs())};
}

std::string SignatureMembers(const Signature& signature) {
  return fmt::format(R"("inputs":[{}],"outputs":[{}])", ListPorts(signature.inputs, PortMetadata),
                     ListPorts(signature.outputs, PortMetadata));
}

}  // namespace

HttpResponse InferResponse(std::string_view name, const InferRequest& request,
                           std::span<const Value> results) {
  HttpResponse response;
  std::string& body = response.body;
  body = fmt::format(R"({{"model_name":{},"model_version":"{}",{}"outputs":[)", Quoted(name),
                     kModelVersion, request.id ? R"("id":)" + Quoted(*request.id) + ',' : "");
  for (const InferRequest::Output& output : request.outputs) {
    if (body.back() != '[') body += ',';
    std::visit([&](const auto& value) { AppendOutput(body, output.name, value, output.binary); },
               results[output.position]);
  }
  body += "]}";
  if (std::ranges::none_of(request.outputs, &InferRequest::Output::binary)) return response;

  response.headers = {{"Content-Type", "application/octet-stream"},
                      {"Inference-Header-Content-Length", std::to_string(body.size())}};
  for (const InferRequest::Output& output : request.outputs) {
    if (output.binary)
      std::visit([&](const auto& value) { body += BinaryOf(value); }, results[output.position]);
  }
  return response;
}

HttpResponse ServerMetadata() {
  return {.body = R"({"name":"skiff","version":")" SKIFF_VERSION
                  R"(","extensions":["binary_tensor_data","model_configuration","statistics"]})"};
}

HttpResponse ModelMetadata(std::string_view name, const Interface& interface) {
  const std::string pictures =
      interface.model && interface.pictures
          ? R"(,"pictures":{)" + SignatureMembers(*interface.pictures) + '}'
          : "";
  return {.body = fmt::format(R"({{"name":{},"versions":["{}"],"platform":"paddle",{}{}}})",
                              Quoted(name), kModelVersion,
                              SignatureMembers(MainSignature(interface)), pictures)};
}

HttpResponse ModelConfig(std::string_view name, const Interface& interface) {
  // A max_batch_size of 0 says that the dims are whole shapes.
  const Signature signature = MainSignature(interface);
  return {.body = fmt::format(R"({{"name":{},"platform":"paddle","backend":"skiff",)"
                              R"("max_batch_size":0,"input":[{}],"output":[{}]}})",
                              Quoted(name), ListPorts(signature.inputs, PortConfig),
                              ListPorts(signature.outputs, PortConfig))};
}

HttpResponse RepositoryIndex(std::span<const std::string> names) {
  std::vector<std::string> entries;
  for (const std::string& name : names) {
    entries.push_back(fmt::format(R"({{"name":{},"version":"{}","state":"READY"}})", Quoted(name),
                                  kModelVersion));
  }
  return {.body = '[' + Join(entries, ",") + ']'};
}

HttpResponse ModelReady(std::string_view name) {
  return {.body = fmt::format(R"({{"name":{},"ready":true}})", Quoted(name))};
}

HttpResponse ErrorResponse(unsigned status, std::string_view message) {
  return {status, R"({"error":)" + Quoted(message) + '}'};
}

}  // namespace skiff::serve
