// The messages of the Open Inference Protocol v2, with Triton's binary tensor extension: the JSON
// is followed by the bytes of the tensors that state a binary_data_size.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/http_server.h"
#include "skiff/model.h"

namespace skiff::cli {

inline constexpr auto kDatatypes = std::to_array<std::pair<DType, std::string_view>>({
    {DType::kBool, "BOOL"},
    {DType::kUint8, "UINT8"},
    {DType::kInt32, "INT32"},
    {DType::kInt64, "INT64"},
    {DType::kFloat16, "FP16"},
    {DType::kFloat32, "FP32"},
    {DType::kFloat64, "FP64"},
});

// A model has just this one.
inline constexpr std::string_view kModelVersion = "1";

struct InferRequest {
  struct Output {
    size_t position;  // among the model's
    bool binary;
  };

  std::optional<std::string> id{};
  Feeds feeds{};
  std::vector<Output> outputs{};
};

// Throws with the cause, and allocates no tensor that the body is too short to fill.
InferRequest ParseInferRequest(const HttpRequest& request, const Model& model);

HttpResponse InferResponse(std::string_view name, const Model& model, const InferRequest& request,
                           std::span<const LoDTensor> results);
HttpResponse ServerMetadata();
HttpResponse ModelMetadata(std::string_view name, const Model& model);
HttpResponse ModelConfig(std::string_view name, const Model& model);
HttpResponse RepositoryIndex(std::string_view name);
HttpResponse ModelReady(std::string_view name);
HttpResponse ErrorResponse(unsigned status, std::string_view message);

}  // namespace skiff::cli
