#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace skiff {

enum class ErrorKind : uint8_t {
  kType,         // An attribute or a tensor has the wrong type.
  kValue,        // The type is right, but a value, a shape or a LoD is not.
  kNotFound,     // A variable, feed, slot, attribute or weight is missing or unknown.
  kUnsupported,  // Valid in Paddle, but this build of skiff cannot do it.
  kFormat,       // A file or a message is malformed.
  kIo,           // A file cannot be read or written.
  kMemory,       // A tensor cannot be allocated, or a run would pass its memory limit.
  kDevice,       // A GPU or its driver failed. CUDA may stay unusable until the process ends.
  kCancelled,    // A run was asked to stop.
  kDeadline,     // A run passed its deadline.
};

// What every skiff function throws on bad input. The object that threw stays usable.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

  // The same error, with "`where`: " in front of its message.
  Error In(const std::string& where) const { return {kind_, where + ": " + what()}; }

 private:
  ErrorKind kind_;
};

}  // namespace skiff
#pragma GCC visibility pop
