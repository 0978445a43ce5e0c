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

#include "executor/serve/http_server.h"
#include "skiff/model.h"

namespace skiff::serve {

// The server has only one version of its model.
inline constexpr std::string_view kModelVersion = "1";

struct InferRequest {
  struct Output {
    size_t position;  // in the model's outputs
    bool binary;
  };

  std::optional<std::string> id{};
  Feeds feeds{};
  std::vector<Output> outputs{};
};

// Throws `Error` if the request is invalid. It never allocates a tensor that the body is too short
// to fill. It is exported for its fuzzer.
[[gnu::visibility("default")]] InferRequest ParseInferRequest(const HttpRequest& request,
                                                              const Model& model);

HttpResponse InferResponse(std::string_view name, const Model& model, const InferRequest& request,
                           std::span<const LoDTensor> results);
HttpResponse ServerMetadata();
HttpResponse ModelMetadata(std::string_view name, const Model& model);
HttpResponse ModelConfig(std::string_view name, const Model& model);
HttpResponse RepositoryIndex(std::string_view name);
HttpResponse ModelReady(std::string_view name);
HttpResponse ErrorResponse(unsigned status, std::string_view message);

}  // namespace skiff::serve
