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
std::string TensorMembers(std::string_view name, DType dtype, const Dims& dims) {
  return fmt::format(R"("name":{},"datatype":"{}","shape":[{}])", Quoted(name), DatatypeOf(dtype),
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
  text += '{' + TensorMembers(name, tensor.dtype(), tensor.dims());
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

std::string PortMetadata(const VarDesc& var, bool any_rank) {
  std::vector<std::string> parameters;
  if (var.lod_level > 0) parameters.push_back(fmt::format(R"("lod_level":{})", var.lod_level));
  if (any_rank) parameters.emplace_back(R"("any_rank":true)");
  return '{' + TensorMembers(var.name, var.dtype, var.dims) +
         (parameters.empty() ? "" : R"(,"parameters":{)" + Join(parameters, ",") + '}') + '}';
}

std::string PortConfig(const VarDesc& var, bool /*any_rank*/) {
  return fmt::format(R"({{"name":{},"data_type":"TYPE_{}","dims":[{}]}})", Quoted(var.name),
                     DatatypeOf(var.dtype), fmt::join(var.dims, ","));
}

// An input with no dims takes any rank, and an output with none may then have any too. The protocol
// would read [] as a scalar, so these are described as vectors of any length.
std::string ListPorts(const Model& model, const std::vector<VarDesc>& vars,
                      std::string (*describe)(const VarDesc& var, bool any_rank)) {
  const bool takes_any_rank =
      std::ranges::any_of(model.inputs(), [](const VarDesc& input) { return input.dims.empty(); });
  std::vector<std::string> ports;
  for (VarDesc var : vars) {
    const bool any_rank = takes_any_rank && var.dims.empty();
    if (any_rank) var.dims = {-1};
    ports.push_back(describe(var, any_rank));
  }
  return Join(ports, ",");
}

}  // namespace

HttpResponse InferResponse(std::string_view name, const Model& model, const InferRequest& request,
                           std::span<const LoDTensor> results) {
  HttpResponse response;
  std::string& body = response.body;
  body = fmt::format(R"({{"model_name":{},"model_version":"{}",{}"outputs":[)", Quoted(name),
                     kModelVersion, request.id ? R"("id":)" + Quoted(*request.id) + ',' : "");
  for (const auto& [position, binary] : request.outputs) {
    if (body.back() != '[') body += ',';
    AppendOutput(body, model.outputs()[position].name, results[position], binary);
  }
  body += "]}";
  if (std::ranges::none_of(request.outputs, &InferRequest::Output::binary)) return response;

  response.headers = {{"Content-Type", "application/octet-stream"},
                      {"Inference-Header-Content-Length", std::to_string(body.size())}};
  for (const auto& [position, binary] : request.outputs) {
    const std::span bytes = results[position].bytes();
    if (binary) body.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return response;
}

HttpResponse ServerMetadata() {
  return {.body = R"({"name":"skiff","version":")" SKIFF_VERSION
                  R"(","extensions":["binary_tensor_data","model_configuration","statistics"]})"};
}

HttpResponse ModelMetadata(std::string_view name, const Model& model) {
  return {.body = fmt::format(
              R"({{"name":{},"versions":["{}"],"platform":"paddle","inputs":[{}],"outputs":[{}]}})",
              Quoted(name), kModelVersion, ListPorts(model, model.inputs(), PortMetadata),
              ListPorts(model, model.outputs(), PortMetadata))};
}

HttpResponse ModelConfig(std::string_view name, const Model& model) {
  // A max_batch_size of 0 says that the dims are whole shapes, and that the server does not
  // batch requests.
  return {.body = fmt::format(R"({{"name":{},"platform":"paddle","backend":"skiff",)"
                              R"("max_batch_size":0,"input":[{}],"output":[{}]}})",
                              Quoted(name), ListPorts(model, model.inputs(), PortConfig),
                              ListPorts(model, model.outputs(), PortConfig))};
}

HttpResponse RepositoryIndex(std::string_view name) {
  return {.body = fmt::format(R"([{{"name":{},"version":"{}","state":"READY"}}])", Quoted(name),
                              kModelVersion)};
}

HttpResponse ModelReady(std::string_view name) {
  return {.body = fmt::format(R"({{"name":{},"ready":true}})", Quoted(name))};
}

HttpResponse ErrorResponse(unsigned status, std::string_view message) {
  return {status, R"({"error":)" + Quoted(message) + '}'};
}

}  // namespace skiff::serve
