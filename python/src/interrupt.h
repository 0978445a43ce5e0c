#pragma once

#include <csignal>
#include <optional>
#include <stop_token>

#include "python/src/bindings.h"
#include "skiff/model.h"

namespace skiff::python {

// While this exists on Python's main thread, Ctrl-C requests a stop. Python's own handler, which
// only takes note of the signal, is called too. It does nothing on other threads, which Python
// never interrupts. Make it while holding the GIL.
class StopOnInterrupt {
 public:
  StopOnInterrupt();
  StopOnInterrupt(const StopOnInterrupt&) = delete;
  StopOnInterrupt& operator=(const StopOnInterrupt&) = delete;
  ~StopOnInterrupt();

  std::stop_token token() const;

 private:
  bool is_active_ = false;
};

// The timeout is in seconds.
RunOptions WithTimeout(std::optional<double> timeout);

// Returns `run(options)`, which is called without the GIL, and which Ctrl-C stops.
template <typename Run>
auto RunInterruptibly(std::optional<double> timeout, const Run& run) {
  RunOptions options = WithTimeout(timeout);
  while (true) {
    try {
      const StopOnInterrupt interrupt;
      options.stop = interrupt.token();
      return WithoutGil([&] { return run(options); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) throw;
    }
    // As with a system call, the run starts again if the signal's handler raises nothing.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace skiff::python
