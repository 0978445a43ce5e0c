#pragma once

#include <optional>
#include <vector>

#include "executor/serve/batcher.h"
#include "executor/serve/protocol.h"
#include "executor/serve/request_queue.h"
#include "skiff/serve/server.h"

namespace skiff::serve {

// A model or a pipeline as it was loaded once. It is thread-safe.
class Deployment {
 public:
  // `options` must outlive it.
  Deployment(Served served, const ServerOptions& options);

  const Interface& interface() const { return interface_; }

  // `request` was parsed for `interface()`.
  std::vector<Value> Answer(const InferRequest& request, Turn& turn);

 private:
  std::vector<LoDTensor> Run(const Model& model, const Feeds& feeds, bool may_batch, Turn& turn);

  const Served served_;
  const ServerOptions& options_;
  const Interface interface_;
  Batcher batcher_;
};

}  // namespace skiff::serve
