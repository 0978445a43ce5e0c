// The server's inference requests, from the body to the results. A first line that is a number
// stands for the header that gives the length of the JSON.

#include "executor/serve/protocol.h"
#include "skiff/skiff.h"
#include "tests/fuzz/exercise.h"

namespace skiff::fuzz {
namespace {

// It takes sequences of indices, and a tensor of any rank.
Model MakeModel() {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable ids = net.Data("ids", {-1, 1}, {.dtype = DType::kInt64, .lod_level = 1});
  const Variable rows = net.Append({"sequence_pool", {{"X", {nn::Embedding(ids, 4, 3)}}}})[0];
  const Variable y = layers::Softmax(net.Data("x", {}) + layers::Mean(rows));
  Executor executor(CPUPlace{});
  executor.Run(startup);
  return {main,
          executor.scope(),
          {.fetches = {y, rows}, .execution = {.threads = 1, .memory_limit = 1 << 20}}};
}

}  // namespace

void Fuzz(std::string_view bytes) {
  static const Model kModel = MakeModel();
  serve::HttpRequest request{"POST", "/"};
  if (const size_t end = bytes.find('\n'); end != std::string_view::npos && bytes[0] != '{') {
    request.headers["inference-header-content-length"] = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
  }
  request.body = bytes;
  const serve::Interface either{
      kModel, serve::Signature{.inputs = {}, .outputs = {{"text", "BYTES", {-1}}}}};
  kModel.Run(serve::ParseInferRequest(request, either).feeds);
}

}  // namespace skiff::fuzz
