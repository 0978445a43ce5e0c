#include "python/src/interrupt.h"

#include "python/src/bindings.h"

namespace skiff::python {
namespace {

// Only the main thread writes these. They are never destroyed, since a handler may be running.
struct sigaction pythons_action;
std::stop_source& interrupted = *new std::stop_source;

// With no callbacks on the source, requesting a stop only sets a flag.
void OnInterrupt(int signal) {
  pythons_action.sa_handler(signal);
  interrupted.request_stop();
}

bool IsMainThread() {
  static const nb::handle kMainThread =
      nb::object(nb::module_::import_("threading").attr("main_thread")).release();
  return nb::cast<uint64_t>(kMainThread().attr("ident")) == PyThread_get_thread_ident();
}

}  // namespace

StopOnInterrupt::StopOnInterrupt() {
  struct sigaction action{};
  if (!IsMainThread() || sigaction(SIGINT, nullptr, &action) != 0) return;
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN)
    return;
  if (interrupted.stop_requested()) interrupted = {};
  // A child that was forked during a run has inherited the replacement.
  if (action.sa_handler != OnInterrupt) pythons_action = action;
  action.sa_handler = OnInterrupt;
  is_active_ = sigaction(SIGINT, &action, nullptr) == 0;
}

StopOnInterrupt::~StopOnInterrupt() {
  if (is_active_) sigaction(SIGINT, &pythons_action, nullptr);
}

std::stop_token StopOnInterrupt::token() const {
  return is_active_ ? interrupted.get_token() : std::stop_token();
}

RunOptions WithTimeout(std::optional<double> timeout) {
  if (!timeout) return {};
  Require(*timeout >= 0, "the timeout is {}, expected at least 0", *timeout);
  constexpr double kForever = 1e9;  // seconds, which the clock can still add
  const std::chrono::duration<double> seconds(std::min(*timeout, kForever));
  return {.deadline = std::chrono::steady_clock::now() +
                      std::chrono::duration_cast<std::chrono::nanoseconds>(seconds)};
}

}  // namespace skiff::python
