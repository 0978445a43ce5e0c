#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#pragma GCC visibility push(default)
namespace skiff {

enum class Severity : uint8_t { kDebug, kWarning };

using LogSink = std::function<void(Severity, std::string_view message)>;

// Routes the library's messages, which are dropped while there is no sink. The sink is called on
// whichever thread has something to say, one call at a time, and must not call skiff.
void SetLogSink(LogSink sink);

}  // namespace skiff
#pragma GCC visibility pop
