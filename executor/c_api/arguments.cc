// Options and requests.

#include <algorithm>

#include "executor/c_api/handles.h"
#include "skiff/op_library.h"

namespace skiff::c_api {

ModelOptions OptionsOf(const skiff_options* options) {
  return options != nullptr ? Open(options).options : ModelOptions{};
}

RunOptions RunOptionsOf(const skiff_request* request) {
  RunOptions options{.into = Open(request).into, .stop = request->stop.get_token()};
  if (request->timeout.count() > 0)
    options.deadline = std::chrono::steady_clock::now() + request->timeout;
  return options;
}

#pragma GCC visibility push(default)
extern "C" {

skiff_status skiff_options_create(skiff_options** options) {
  return Create(options, [] { return skiff_options{}; });
}

void skiff_options_destroy(skiff_options* options) { Destroy(options); }

skiff_status skiff_options_set_threads(skiff_options* options, int threads) {
  return Guarded([&] {
    Require(threads >= 0, "the thread count is {}, expected at least 0", threads);
    Open(options).options.execution.threads = threads;
  });
}

skiff_status skiff_options_set_cuda_device(skiff_options* options, int device) {
  return Guarded([&] {
    Require(device >= -1, "the device is {}, expected at least -1", device);
    Open(options).options.place = device < 0 ? Place(CPUPlace{}) : CUDAPlace{device};
  });
}

skiff_status skiff_options_set_precision(skiff_options* options, skiff_dtype precision) {
  return Guarded([&] {
    Precision& option = Open(options).options.execution.precision;
    switch (precision) {
      case SKIFF_FLOAT32: option = Precision::kFloat32; break;
      case SKIFF_FLOAT16: option = Precision::kFloat16; break;
      case SKIFF_INT16: option = Precision::kInt16; break;
      default:
        Fail(ErrorKind::kValue,
             "the precision is {}, expected SKIFF_FLOAT32, SKIFF_INT16 or SKIFF_FLOAT16",
             precision);
    }
  });
}

skiff_status skiff_options_set_seed(skiff_options* options, uint64_t seed) {
  return Guarded([&] { Open(options).options.execution.seed = seed; });
}

skiff_status skiff_options_set_memory_limit(skiff_options* options, int64_t bytes) {
  return Guarded([&] {
    Require(bytes >= 0, "the memory limit is {}, expected at least 0", bytes);
    Open(options).options.execution.memory_limit = bytes;
  });
}

skiff_status skiff_options_set_loop_limit(skiff_options* options, int64_t iterations) {
  return Guarded([&] {
    Require(iterations >= 0, "the loop limit is {}, expected at least 0", iterations);
    Open(options).options.execution.loop_limit = iterations;
  });
}

skiff_status skiff_options_add_fetch(skiff_options* options, const char* name) {
  return Guarded([&] { Open(options).options.fetches.emplace_back(NotNull(name, "name")); });
}

skiff_status skiff_options_add_ops(skiff_options* options, const char* library) {
  return Guarded([&] {
    std::vector libraries = Open(options).op_libraries;
    libraries.push_back(std::filesystem::absolute(NotNull(library, "library")));
    Open(options).options.execution.ops = &LoadOps(libraries);
    Open(options).op_libraries = std::move(libraries);
  });
}

skiff_status skiff_request_create(skiff_request** request) {
  return Create(request, [] { return skiff_request{}; });
}

void skiff_request_destroy(skiff_request* request) { Destroy(request); }

skiff_status skiff_request_set_input(skiff_request* request, const char* name,
                                     const skiff_tensor* tensor) {
  return Guarded(
      [&] { Open(request).feeds.insert_or_assign(NotNull(name, "name"), Open(tensor).tensor); });
}

skiff_status skiff_request_set_output(skiff_request* request, const char* name,
                                      const skiff_tensor* memory) {
  return Guarded(
      [&] { Open(request).into.insert_or_assign(NotNull(name, "name"), Open(memory).tensor); });
}

skiff_status skiff_request_set_timeout(skiff_request* request, double seconds) {
  constexpr double kDecades = 1e9;  // which the clock can still add
  return Guarded([&] {
    Require(seconds >= 0, "the timeout is {}, expected at least 0", seconds);
    Open(request).timeout = std::chrono::ceil<std::chrono::steady_clock::duration>(
        std::chrono::duration<double>(std::min(seconds, kDecades)));
  });
}

skiff_status skiff_request_cancel(skiff_request* request) {
  return Guarded([&] { Open(request).stop.request_stop(); });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace skiff::c_api
