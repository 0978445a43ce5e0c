// An HTTP server that answers the Open Inference Protocol v2 for models and pipelines
// (docs/serving.md).

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "skiff/model.h"
#include "skiff/tasks/ocr.h"
#include "skiff/tasks/predictor.h"

#pragma GCC visibility push(default)
namespace skiff::serve {

struct ServerOptions {
  // The address and port to listen on. "0.0.0.0" is every interface, and port 0 is any free port.
  std::string host = "127.0.0.1";
  uint16_t port = 8000;
  // The name in the routes /v2/models/NAME, for a server of one model.
  std::string model_name = "model";
  // The number of requests that run at the same time, each with the model's `Options::threads`.
  int64_t workers = 1;
  // The number of requests that may wait for a worker. Further ones get status 503.
  int64_t max_queued = 64;
  // A request with a larger body gets status 413.
  size_t max_body_bytes = size_t{64} << 20;
  // A request that takes longer than this to wait and run gets status 504. It is a year at most.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  // Where the model runs. If that is a GPU and it is lost, the health probes start to fail.
  Place place = CPUPlace{};

  // The two callbacks are optional. The threads of several connections may call them at once.

  // Rewrites the message of a failed inference request before the client gets it.
  std::function<std::string(std::string message)> rewrite_error{};
  // Receives the body of each response with status 500, for instance to log it.
  std::function<void(std::string_view body)> on_internal_error{};

  // A picture with more pixels gets status 413 before it is decoded. An A4 page at 600 dpi fits.
  int64_t max_pixels = 40'000'000;
  // The most waiting requests that share one run. That happens only where a trial has shown it to
  // be faster, and to give each request the same bits as a run of its own.
  int64_t max_batch = 8;
  // Requests with a picture for a classifier may always be batched. This says the same of requests
  // with tensors: that in each model, no row of an output depends on another row of the inputs.
  bool batch_tensors = false;
};

// A model takes tensors, and OCR takes an encoded picture. A predictor takes either.
using Served = std::variant<Model, tasks::Predictor, tasks::Ocr>;

struct NamedModel {
  std::string name;  // in the routes /v2/models/NAME: printable text without a slash
  std::function<Served()> load;
};

// Serves on threads of its own from construction until destruction. Any thread may call its
// methods. It installs no signal handlers, and keeps at most half of the process's limit on open
// files for idle or slow clients.
class Server {
 public:
  // Calls `load` and then starts to listen. The server keeps `load` for `Reload`. Throws if an
  // option is invalid or the address cannot be used, and passes on what `load` throws.
  Server(const ServerOptions& options, std::function<Model()> load);
  // The same for several models, which share the workers and the queue.
  Server(const ServerOptions& options, std::vector<NamedModel> models);
  // Stops accepting connections, and waits for the requests in progress to be answered, but no
  // longer than about `ServerOptions::timeout`.
  ~Server();

  // The address that it listens on, such as "http://127.0.0.1:8000".
  const std::string& url() const;

  // Calls each `load` again on this thread, and serves the result. Requests in progress finish with
  // the old model. A model whose `load` throws stays as it was, and the first such exception is
  // passed on once the others have been loaded.
  void Reload();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace skiff::serve
#pragma GCC visibility pop
