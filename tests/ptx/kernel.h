// A kernel as the interpreter runs it: decoded, and joined with the functions that it calls.

#pragma once

#include <array>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace skiff::ptx {

// What a GPU would not forgive, or what the interpreter does not know.
struct Fault : std::logic_error {
  using std::logic_error::logic_error;
};

// Every operand is a register of 64 bits, of which an instruction reads as many as its type has.
// Constants and addresses are registers that start with that value.
using Register = uint32_t;
enum Special : uint8_t {
  kZero,
  kSink,  // for results that nothing reads
  kCarry,
  kThreadX,
  kThreadY,
  kBlockWidth,
  kBlockHeight,
  kBlock,
  kBlocks,
  kSpecialCount,
};

// All spaces share one range of addresses, so that converting an address changes nothing. Each of
// the small ones starts at its number times `kSpaceBytes`, and global memory lies above them.
enum class Space : uint8_t { kGeneric, kParameters, kLocal, kShared, kConstants, kGlobal };
inline constexpr uint64_t kSpaceBytes = uint64_t{1} << 24;

constexpr uint64_t StartOf(Space space) { return static_cast<uint64_t>(space) * kSpaceBytes; }

using Inputs = std::array<uint64_t, 4>;
using Function = uint64_t (*)(const Inputs&);

struct Instruction {
  enum class Kind : uint8_t {
    kCompute,  // results[0] and results[1] = function(sources)
    kPack,     // results[0] = `count` sources of `bytes` each, the first lowest
    kUnpack,
    kLoad,
    kStore,
    kAtomic,     // memory = function(memory, sources[0])
    kCopyLocal,  // `bytes` from the address in sources[0], for the arguments of a call
    kBranch,
    kCall,
    kReturn,
    // At these, a thread waits for its block, or for the lanes of its warp in the mask sources[3].
    kBlockBarrier,
    kWarpBarrier,
    kShuffleXor,
    kMatchAny,
    kVoteAny,
  };

  Kind kind = Kind::kCompute;
  Register guard = kZero;
  bool runs_if = false;  // the guard has this value
  std::array<Register, 4> results = {kSink, kSink, kSink, kSink};
  std::array<Register, 4> sources{};
  Function function = nullptr;
  int rounding = FE_TONEAREST;

  Space space = Space::kGeneric;
  Register address = kZero;
  int64_t offset = 0;
  size_t bytes = 0;  // of an element
  size_t count = 1;  // of elements
  bool is_signed = false;
  bool is_float = false;

  size_t target = 0;  // of a branch or a call
  std::string text{};
};

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };

  std::vector<Instruction> code;
  std::vector<uint64_t> registers = std::vector<uint64_t>(kSpecialCount);  // as a thread starts
  std::vector<Parameter> parameters;
  std::vector<std::byte> constants;
  size_t parameter_bytes = 0, local_bytes = 0, shared_bytes = 0;
  uint64_t max_threads = 1024;  // in a block
};

}  // namespace skiff::ptx
