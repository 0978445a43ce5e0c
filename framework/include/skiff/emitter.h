// What an operator's kernel sees.
//
// A kernel is called once per plan, when shapes are known and addresses are not. It makes its
// decisions then, and emits the steps that every run repeats.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "skiff/internal/steps.h"
#include "skiff/op_context.h"
#include "skiff/threads.h"

#pragma GCC visibility push(default)
namespace skiff {

// Steps take their operands as pointers: T* for a `Typed<T>`, and a pointer to the launch's element
// type for an `Operand`. An absent operand is a null pointer.
class Emitter : public OpContext {
 public:
  Emitter(const OpContext& inputs, const Operands& outputs, DeviceTarget target = {})
      : OpContext(inputs), outputs_(outputs), target_(target) {}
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
    const int64_t largest = std::max({NumelOf(first), NumelOf(rest)...});
    Visit(types, first.dtype, [&]<typename T>() {
      AddBody(Erase(body, count, largest, Type<T>(first), Type<T>(rest)...));
    });
  }

  // Emits a check of data: the run fails with "`problem` at index i" for the first i in [0, count)
  // where `body(i, pointer)` is false.
  template <typename... Ts, typename Body>
  void Check(Types<Ts...> types, int64_t count, const Body& body, const Operand& operand,
             const std::string& problem) {
    Visit(types, operand.dtype, [&]<typename T>() {
      BodyCall call = Erase(body, count, count, operand.As<T>());
      call.problem = problem;
      AddBody(std::move(call));
    });
  }

  // Emits `function(threads, pointers...)`, with T as the element type. This is for tuned CPU code.
  template <typename T, typename Function, typename... Args>
  void Host(Function function, const Args&... operands) {
    AddStep(Bind(std::move(function), Type<T>(operands)...));
  }

  // These two are for skiff's own operators: what the plan is for, and a step that finds its own
  // operands. Such a step may queue a library's work on `frame.stream`.
  const DeviceTarget& target() const { return target_; }
  void RawStep(Step step) { AddStep(std::move(step)); }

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
  // By default a step that runs it on the host.
  virtual void AddBody(BodyCall call);

 private:
  friend class StepEmitter;  // which passes on what the steps of a recipe emit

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

  template <typename Body, typename... Ts>
  static int64_t Loop(const void* bytes, int64_t begin, int64_t end, void* const* pointers) {
    const auto loop = [&]<size_t... kOperand>(std::index_sequence<kOperand...>) {
      const Body body = *static_cast<const Body*>(bytes);  // A copy, which the stores cannot alias.
      const std::array<void*, sizeof...(Ts)> at = {pointers[kOperand]...};
      for (int64_t i = begin; i < end; ++i) {
        if constexpr (std::is_void_v<decltype(body(i, static_cast<Ts*>(at[kOperand])...))>) {
          body(i, static_cast<Ts*>(at[kOperand])...);
        } else if (!body(i, static_cast<Ts*>(at[kOperand])...)) {
          return i;
        }
      }
      return end;
    };
    return loop(std::index_sequence_for<Ts...>());
  }

  template <typename Body, typename... Ts>
  static BodyCall Erase(const Body& body, int64_t count, int64_t largest, Typed<Ts>... operands) {
    static_assert(std::is_trivially_copyable_v<Body> && alignof(Body) <= alignof(std::max_align_t));
    static_assert(sizeof...(Ts) <= BodyCall::kMaxOperands);
    BodyCall call =
        Describe(typeid(BodySignature<Body, Ts...>), Loop<Body, Ts...>,
                 std::as_bytes(std::span(&body, 1)), count, {operands.address...}, largest);
    if constexpr (requires { body.team_size(); }) call.team_size = body.team_size();
    return call;
  }
  static BodyCall Describe(const std::type_info& signature, decltype(BodyCall::loop) loop,
                           std::span<const std::byte> body, int64_t count,
                           std::initializer_list<Address> operands, int64_t largest);

  template <typename Function, typename... Ts>
  static Step Bind(Function function, Typed<Ts>... operands) {
    return [function = std::move(function), operands...](const Frame& frame) {
      function(frame.threads, frame.Pointer<Ts>(operands.address)...);
    };
  }

  const Operands& outputs_;
  DeviceTarget target_;
};

}  // namespace skiff
#pragma GCC visibility pop
