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
#include <variant>
#include <vector>

#include "executor/serve/http_server.h"
#include "skiff/model.h"

namespace skiff::serve {

// The server has only one version of each model.
inline constexpr std::string_view kModelVersion = "1";

// An input or an output, as the metadata describes it.
struct Port {
  std::string name;
  std::string_view datatype;
  Dims dims;
  int lod_level = 0;
  bool any_rank = false;
};

struct Signature {
  std::vector<Port> inputs, outputs;
};

// What a name answers: tensors for `model`, a picture, or either.
struct Interface {
  std::optional<Model> model{};
  std::optional<Signature> pictures{};
};

// An output: a tensor, or the elements of one of BYTES.
using Value = std::variant<LoDTensor, std::vector<std::string>>;

struct InferRequest {
  struct Output {
    size_t position;  // among the outputs for this kind of request
    std::string name;
    bool binary;
  };

  std::optional<std::string> id{};
  Feeds feeds{};
  std::optional<std::string> picture{};  // encoded, in place of the feeds
  std::vector<Output> outputs{};
};

// Throws `Error` if the request is invalid. It never allocates a tensor that the body is too short
// to fill. It is exported for its fuzzer.
[[gnu::visibility("default")]] InferRequest ParseInferRequest(const HttpRequest& request,
                                                              const Interface& interface);

HttpResponse InferResponse(std::string_view name, const InferRequest& request,
                           std::span<const Value> results);
HttpResponse ServerMetadata();
HttpResponse ModelMetadata(std::string_view name, const Interface& interface);
HttpResponse ModelConfig(std::string_view name, const Interface& interface);
HttpResponse RepositoryIndex(std::span<const std::string> names);
HttpResponse ModelReady(std::string_view name);
HttpResponse ErrorResponse(unsigned status, std::string_view message);

}  // namespace skiff::serve
