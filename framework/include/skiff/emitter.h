// What an operator's kernel sees.
//
// A kernel runs once per plan, when shapes are known and addresses are not. It does its thinking
// there, and emits the steps that every run then repeats.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "skiff/error.h"
#include "skiff/op_context.h"
#include "skiff/threads.h"

namespace skiff {

// The memory and threads of one run.
struct Frame {
  std::byte* const* buffers;
  Threads& threads;

  // Null for an absent operand.
  template <typename T>
  T* Pointer(Address address) const {
    if (address.buffer < 0) return nullptr;
    return reinterpret_cast<T*>(buffers[address.buffer] + address.offset);
  }
};

// One piece of a run. It may be called from several threads at once, with different frames.
using Step = std::function<void(const Frame&)>;

// Steps take their operands as pointers: T* for a `Typed<T>`, and a pointer to the launch's element
// type for an `Operand`. An absent operand is a null pointer.
class Emitter : public OpContext {
 public:
  Emitter(const OpContext& inputs, const Operands& outputs)
      : OpContext(inputs), outputs_(outputs) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  // False for an optional output that nothing needs.
  const Operand& Out(std::string_view slot) const;
  std::span<const Operand> OutList(std::string_view slot) const;

  // Emits `body(i, pointers...)` for each i in [0, count), in any order and on any threads. The
  // element type is that of the first operand, which is one of `types`.
  //
  // A body is a trivially copyable struct whose call operator is `SKIFF_HOST_DEVICE` and does not
  // throw, so that the same code can be a GPU kernel.
  template <typename... Ts, typename Body, typename... Rest>
  void Map(Types<Ts...> types, int64_t count, const Body& body, const Operand& first,
           const Rest&... rest) {
    static_assert(std::is_trivially_copyable_v<Body>);
    // A body that handles a whole line or plane costs as much more.
    const int64_t largest = std::max({NumelOf(first), NumelOf(rest)...});
    const int64_t cost = kBodyCost * std::max<int64_t>(1, largest / std::max<int64_t>(count, 1));
    const auto loop = [count, cost, body](Threads& threads, auto*... pointers) {
      threads.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int /*worker*/) {
        for (int64_t i = begin; i < end; ++i) body(i, pointers...);
      });
    };
    Visit(types, first.dtype, [&]<typename T>() { Host<T>(loop, first, rest...); });
  }

  // Emits a check of data: the run fails with "`problem` at index i" for the first i in [0, count)
  // where `body(i, pointer)` is false.
  template <typename... Ts, typename Body>
  void Check(Types<Ts...> types, int64_t count, const Body& body, const Operand& operand,
             const std::string& problem) {
    static_assert(std::is_trivially_copyable_v<Body>);
    const auto loop = [count, body, problem](Threads& /*threads*/, const auto* pointer) {
      for (int64_t i = 0; i < count; ++i) {
        if (body(i, pointer)) continue;
        throw Error(ErrorKind::kValue, problem + " at index " + std::to_string(i));
      }
    };
    Visit(types, operand.dtype, [&]<typename T>() { Host<T>(loop, operand); });
  }

  // Emits `function(threads, pointers...)`, with T as the element type. This is for tuned CPU code.
  template <typename T, typename Function, typename... Args>
  void Host(Function function, const Args&... operands) {
    AddStep(Bind(std::move(function), Type<T>(operands)...));
  }

  // Memory for this operator alone, unset at the start of each run.
  virtual Operand Scratch(DType dtype, const Dims& dims) = 0;

  // Values worked out now, for steps to read.
  virtual Operand Constant(LoDTensor tensor) = 0;
  template <typename T>
  Typed<T> Table(const std::vector<T>& values) {
    return {Constant(LoDTensor::From<T>({static_cast<int64_t>(values.size())}, values)).address};
  }

  // One random integer, drawn anew in each run. The operator must be declared `Random`.
  virtual Typed<int64_t> RandomKey() = 0;

  // Makes `output` the memory at `source`, in an input or a constant, in place of computing it.
  virtual void View(const Operand& output, Address source) = 0;

  // Promises that the steps still work if `output` lies exactly on top of `input`.
  virtual void AllowOverwrite(const Operand& output, const Operand& input) = 0;

  // The number of workers that `Threads::ParallelFor` may use, for sizing their scratch.
  virtual int workers() const = 0;

 protected:
  virtual void AddStep(Step step) = 0;

 private:
  // Cycles per element of a typical body, most of which go into dividing the index.
  static constexpr int64_t kBodyCost = 32;

  static int64_t NumelOf(const Operand& operand) { return operand.numel(); }
  template <typename Own>
  static int64_t NumelOf(Typed<Own> /*operand*/) {
    return 0;
  }
  template <typename T>
  static Typed<T> Type(const Operand& operand) {
    return operand.As<T>();
  }
  template <typename T, typename Own>
  static Typed<Own> Type(Typed<Own> operand) {
    return operand;
  }

  template <typename Function, typename... Ts>
  static Step Bind(Function function, Typed<Ts>... operands) {
    return [function = std::move(function), operands...](const Frame& frame) {
      function(frame.threads, frame.Pointer<Ts>(operands.address)...);
    };
  }

  const Operands& outputs_;
};

}  // namespace skiff
