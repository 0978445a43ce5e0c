#include "tests/ptx/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>

#include "tests/ptx/races.h"

namespace skiff::ptx {
namespace {

using Kind = Instruction::Kind;
using Mode = RaceDetector::Mode;

constexpr std::byte kUnset{0xFF};  // NaN in every float type

struct Thread {
  std::vector<uint64_t> registers;
  std::vector<std::byte> local;
  std::vector<size_t> returns{};
  size_t next = 0;  // instruction
  const Instruction* waits_at = nullptr;
  int64_t instructions = 0;
  ThreadClock clock{};

  size_t index() const { return clock.thread - clock.block_start; }
  uint32_t mask() const { return static_cast<uint32_t>(registers[waits_at->sources[3]]); }
};

uint64_t LowBytes(uint64_t bits, size_t bytes, bool extend_sign = false) {
  const size_t unused = 64 - 8 * bytes;
  return extend_sign ? static_cast<uint64_t>(static_cast<int64_t>(bits << unused) >> unused)
                     : bits << unused >> unused;
}

class Machine {
 public:
  Machine(const Kernel& kernel, cuda::Grid grid, std::vector<std::byte> parameters,
          std::span<const Region> memory)
      : kernel_(kernel),
        grid_(grid),
        parameters_(std::move(parameters)),
        constants_(kernel.constants),
        memory_(memory) {}

  Cost Run() {
    for (uint64_t block = 0; block < grid_.blocks; ++block) RunBlock(block);
    return cost_;
  }

 private:
  // A thread runs until it ends or must wait, and then the next that is ready does.
  void RunBlock(uint64_t block) {
    shared_.assign(kernel_.shared_bytes, kUnset);
    shared_races_.Clear();
    threads_.resize(size_t{grid_.width} * grid_.height);
    for (size_t index = 0; index < threads_.size(); ++index) {
      ready_.push_back(&StartThread(block, index));
      for (; !ready_.empty(); ready_.pop_front()) Resume(*ready_.front());
    }
    for (const std::unique_ptr<Thread>& thread : threads_) {
      if (thread != nullptr) Fail(*thread, *thread->waits_at, "waits for threads that never come");
    }
  }

  // nvcc reads no register before it has written it, so a thread may take over those of another.
  Thread& StartThread(uint64_t block, size_t index) {
    if (ended_.empty()) ended_.push_back(std::make_unique<Thread>(Thread{kernel_.registers, {}}));
    threads_[index] = std::move(ended_.back());
    ended_.pop_back();
    Thread& thread = *threads_[index];
    thread.local.assign(kernel_.local_bytes, kUnset);
    thread.next = 0;
    thread.instructions = 0;
    const uint64_t first = block * threads_.size();
    thread.clock = {first + index, first, first + threads_.size()};
    thread.registers[kThreadX] = index % grid_.width;
    thread.registers[kThreadY] = index / grid_.width;
    thread.registers[kBlockWidth] = grid_.width;
    thread.registers[kBlockHeight] = grid_.height;
    thread.registers[kBlock] = block;
    thread.registers[kBlocks] = grid_.blocks;
    return thread;
  }

  void Resume(Thread& thread) {
    for (;;) {
      const Instruction& op = kernel_.code[thread.next++];
      ++thread.instructions;
      if ((thread.registers[op.guard] != 0) != op.runs_if) continue;
      switch (op.kind) {
        case Kind::kCompute: Compute(thread, op); break;
        case Kind::kPack:
        case Kind::kUnpack: Repack(thread, op); break;
        case Kind::kLoad: Load(thread, op); break;
        case Kind::kStore: Store(thread, op); break;
        case Kind::kAtomic: Update(thread, op); break;
        case Kind::kCopyLocal: CopyLocal(thread, op); break;
        case Kind::kCall: thread.returns.push_back(thread.next); [[fallthrough]];
        case Kind::kBranch: thread.next = op.target; break;
        case Kind::kReturn:
          if (!Return(thread)) return;
          break;
        default: Arrive(thread, op); return;
      }
    }
  }

  // False if that ends the thread.
  bool Return(Thread& thread) {
    if (!thread.returns.empty()) {
      thread.next = thread.returns.back();
      thread.returns.pop_back();
      return true;
    }
    cost_.longest_thread = std::max(cost_.longest_thread, thread.instructions);
    ended_.push_back(std::move(threads_[thread.index()]));
    return false;
  }

  static void Compute(Thread& thread, const Instruction& op) {
    std::vector<uint64_t>& r = thread.registers;
    if (op.rounding != FE_TONEAREST) std::fesetround(op.rounding);
    r[op.results[0]] = r[op.results[1]] =
        op.function({r[op.sources[0]], r[op.sources[1]], r[op.sources[2]], r[op.sources[3]]});
    if (op.rounding != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }

  static void Repack(Thread& thread, const Instruction& op) {
    std::vector<uint64_t>& r = thread.registers;
    uint64_t whole = op.kind == Kind::kPack ? 0 : r[op.sources[0]];
    for (size_t i = 0; i < op.count; ++i) {
      if (op.kind == Kind::kPack) {
        whole |= LowBytes(r[op.sources[i]], op.bytes) << 8 * op.bytes * i;
      } else {
        r[op.results[i]] = LowBytes(whole >> 8 * op.bytes * i, op.bytes);
      }
    }
    if (op.kind == Kind::kPack) r[op.results[0]] = whole;
  }

  void Load(Thread& thread, const Instruction& op) {
    const std::byte* from = Access(thread, op, Mode::kRead);
    for (size_t i = 0; i < op.count; ++i) {
      uint64_t bits = 0;
      std::memcpy(&bits, from + i * op.bytes, op.bytes);
      thread.registers[op.results[i]] = LowBytes(bits, op.bytes, op.is_signed);
    }
  }

  void Store(Thread& thread, const Instruction& op) {
    std::byte* to = Access(thread, op, Mode::kWrite);
    for (size_t i = 0; i < op.count; ++i)
      std::memcpy(to + i * op.bytes, &thread.registers[op.sources[i]], op.bytes);
  }

  void Update(Thread& thread, const Instruction& op) {
    std::byte* at = Access(thread, op, op.is_float ? Mode::kWrite : Mode::kCommute);
    uint64_t old = 0;
    std::memcpy(&old, at, op.bytes);
    const uint64_t updated = op.function({old, thread.registers[op.sources[0]]});
    std::memcpy(at, &updated, op.bytes);
    thread.registers[op.results[0]] = old;
  }

  static void CopyLocal(Thread& thread, const Instruction& op) {
    const auto at = [&](Register address) {
      return &thread.local.at(thread.registers[address] % kSpaceBytes);
    };
    std::memcpy(at(op.address), at(op.sources[0]), op.bytes);
  }

  std::byte* Access(Thread& thread, const Instruction& op, Mode mode) {
    uint64_t address = thread.registers[op.address] + static_cast<uint64_t>(op.offset);
    if (op.space == Space::kShared) address = LowBytes(address, 4);
    const size_t bytes = op.bytes * op.count;
    const auto space = static_cast<Space>(std::min(address, StartOf(Space::kGlobal)) / kSpaceBytes);
    const bool is_read_only = space == Space::kParameters || space == Space::kConstants;
    if (!Reaches(op.space, space) || (is_read_only && mode != Mode::kRead))
      Fail(thread, op, "has an address of the wrong space");
    if (address % bytes != 0) Fail(thread, op, "has a misaligned address");

    const Region region = RegionAt(thread, space, address);
    if (address - region.address + bytes > region.bytes.size())
      Fail(thread, op, "is out of bounds");
    if (space == Space::kGlobal) cost_.bytes_moved += static_cast<int64_t>(bytes);
    if (space == Space::kGlobal || space == Space::kShared) {
      RaceDetector& races = space == Space::kGlobal ? global_races_ : shared_races_;
      if (const auto other = races.Note(thread.clock, time_, address, bytes, mode))
        Fail(thread, op, fmt::format("races with thread {}", *other));
    }
    return &region.bytes[address - region.address];
  }

  // Whether an instruction for one space may have an address that lies in another.
  static bool Reaches(Space named, Space found) {
    return named == found || named == Space::kGeneric ||
           (named == Space::kGlobal && found == Space::kConstants) ||
           (named == Space::kParameters && found == Space::kLocal);
  }

  Region RegionAt(Thread& thread, Space space, uint64_t address) {
    switch (space) {
      case Space::kParameters: return {StartOf(space), parameters_};
      case Space::kLocal: return {StartOf(space), thread.local};
      case Space::kShared: return {StartOf(space), shared_};
      case Space::kConstants: return {StartOf(space), constants_};
      default: break;
    }
    const auto found = std::ranges::find_if(memory_, [&](const Region& region) {
      return address - region.address < region.bytes.size();
    });
    return found != memory_.end() ? *found : Region{address, {}};
  }

  // The last thread to come does the work, and lets them all go on.
  void Arrive(Thread& thread, const Instruction& op) {
    thread.waits_at = &op;
    if (op.kind == Kind::kBlockBarrier) {
      if (++at_block_barrier_ == threads_.size()) ReleaseBlock();
      return;
    }
    const uint32_t mask = thread.mask();
    const size_t warp = thread.index() / kWarpSize * kWarpSize;
    if ((mask >> (thread.index() - warp) & 1) == 0) Fail(thread, op, "is not in its own mask");
    members_.clear();
    for (uint32_t left = mask; left != 0; left &= left - 1) {
      const size_t index = warp + static_cast<size_t>(std::countr_zero(left));
      Thread* member = index < threads_.size() ? threads_[index].get() : nullptr;
      if (member == nullptr || member->waits_at != &op || member->mask() != mask) return;
      members_.push_back(member);
    }
    ReleaseMembers(op);
  }

  void ReleaseBlock() {
    at_block_barrier_ = 0;
    ++time_;
    const Instruction* first = threads_[0]->waits_at;
    for (const std::unique_ptr<Thread>& thread : threads_) {
      if (thread->waits_at != first)
        Fail(*thread, *thread->waits_at, "is another barrier than thread 0's");
      thread->waits_at = nullptr;
      thread->clock.block_barrier = time_;
      ready_.push_back(thread.get());
    }
  }

  void ReleaseMembers(const Instruction& op) {
    if (op.kind == Kind::kWarpBarrier) ++time_;
    std::array<uint64_t, kWarpSize> values{};  // by lane
    for (const Thread* member : members_)
      values[member->index() % kWarpSize] = member->registers[op.sources[0]];
    for (Thread* member : members_) {
      member->registers[op.results[0]] = ResultOf(*member, op, values);
      member->registers[op.results[1]] = 1;  // A shuffle's lane is in range.
      member->waits_at = nullptr;
      ready_.push_back(member);
    }
  }

  uint64_t ResultOf(Thread& thread, const Instruction& op,
                    const std::array<uint64_t, kWarpSize>& values) {
    const size_t lane = thread.index() % kWarpSize;
    if (op.kind == Kind::kShuffleXor) {
      const size_t other = (lane ^ thread.registers[op.sources[1]]) % kWarpSize;
      if (LowBytes(thread.registers[op.sources[2]], 4) != kWarpSize - 1)
        Fail(thread, op, "splits its warp, which the interpreter does not know");
      if ((thread.mask() >> other & 1) == 0) Fail(thread, op, "reads a lane outside its mask");
      return values[other];
    }
    uint64_t result = 0;
    for (const Thread* member : members_) {
      const size_t other = member->index() % kWarpSize;
      if (op.kind == Kind::kWarpBarrier) thread.clock.warp_barriers[other] = time_;
      if (op.kind == Kind::kVoteAny) result |= values[other];
      if (op.kind == Kind::kMatchAny && values[other] == values[lane])
        result |= uint64_t{1} << other;
    }
    return result;
  }

  [[noreturn]] static void Fail(const Thread& thread, const Instruction& op,
                                std::string_view problem) {
    throw Fault(fmt::format("in thread {}, `{}` {}", thread.clock.thread, op.text, problem));
  }

  const Kernel& kernel_;
  cuda::Grid grid_;
  std::vector<std::byte> parameters_, constants_, shared_;
  std::span<const Region> memory_;
  RaceDetector global_races_, shared_races_;
  uint32_t time_ = 1;
  Cost cost_;

  std::vector<std::unique_ptr<Thread>> threads_;  // of the block in hand; null unless it is running
  std::vector<std::unique_ptr<Thread>> ended_;
  std::deque<Thread*> ready_;
  std::vector<Thread*> members_;  // of the collective in hand
  size_t at_block_barrier_ = 0;
};

}  // namespace

Cost Run(const Kernel& kernel, cuda::Grid grid,
         std::span<const std::span<const std::byte>> arguments, std::span<const Region> memory) {
  const uint64_t threads = uint64_t{grid.width} * grid.height;
  if (grid.blocks == 0 || threads == 0 || threads > kernel.max_threads)
    throw Fault(fmt::format("a kernel cannot have {} blocks of {} threads", grid.blocks, threads));
  if (arguments.size() != kernel.parameters.size())
    throw Fault("a kernel has other parameters than arguments");
  std::vector<std::byte> parameters(kernel.parameter_bytes);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto [offset, bytes] = kernel.parameters[i];
    if (arguments[i].size() != bytes)
      throw Fault(
          fmt::format("argument {} has {} bytes, expected {}", i, arguments[i].size(), bytes));
    std::ranges::copy(arguments[i], &parameters[offset]);
  }
  return Machine(kernel, grid, std::move(parameters), memory).Run();
}

}  // namespace skiff::ptx
