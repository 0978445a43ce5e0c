// Not part of skiff's interface. `Emitter` has templates that build these structs, so they must be
// installed, but their members may change in any release.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <typeinfo>
#include <vector>

#include "skiff/error.h"
#include "skiff/op_context.h"
#include "skiff/threads.h"

#pragma GCC visibility push(default)
namespace skiff {

class Device;
class Group;
class Stream;

// The memory and threads of one run.
struct Frame {
  std::byte* const* buffers;
  Threads& threads;
  // These two are for a run on a device.
  Stream* stream = nullptr;
  uint64_t* status = nullptr;

  // Null for an absent operand.
  template <typename T>
  T* Pointer(Address address) const {
    if (address.buffer < 0) return nullptr;
    return reinterpret_cast<T*>(buffers[address.buffer] + address.offset);
  }
};

// One piece of a run. It may be called from several threads at once, with different frames.
using Step = std::function<void(const Frame&)>;

// What `Emitter::Map` or `Emitter::Check` asks for, with its types erased.
struct BodyCall {
  static constexpr size_t kMaxOperands = 16;
  using Pointers = std::array<void*, kMaxOperands>;

  const std::type_info* signature;  // a `BodySignature`
  // Calls the body on the host for [begin, end). Returns where a check fails, or else `end`.
  int64_t (*loop)(const void* body, int64_t begin, int64_t end, void* const* pointers);
  std::vector<std::byte> body;
  int64_t count;
  std::vector<Address> operands;
  int64_t largest;        // the most elements of an operand
  int team_size = 0;      // the threads of a GPU that share an item, if the body takes a team
  std::string problem{};  // of a check

  bool is_check() const { return !problem.empty(); }
  Pointers Locate(const Frame& frame) const;
  Error FailureAt(int64_t index) const;
};

struct DeviceTarget {
  Device* device = nullptr;  // null for the host
  bool allow_tf32 = false;
  Group* group = nullptr;  // null for a single process
};

}  // namespace skiff
#pragma GCC visibility pop
