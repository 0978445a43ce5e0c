#pragma once

#include <csignal>
#include <stop_token>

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

}  // namespace skiff::python
