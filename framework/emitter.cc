#include "skiff/emitter.h"

#include "framework/check.h"

namespace skiff {

BodyCall::Pointers BodyCall::Locate(const Frame& frame) const {
  Pointers pointers;
  for (size_t i = 0; i < operands.size(); ++i) pointers[i] = frame.Pointer<void>(operands[i]);
  return pointers;
}

Error BodyCall::FailureAt(int64_t index) const {
  return {ErrorKind::kValue, Format("{} at index {}", problem, index)};
}

BodyCall Emitter::Describe(const std::type_info& signature, decltype(BodyCall::loop) loop,
                           std::span<const std::byte> body, int64_t count,
                           std::initializer_list<Address> operands, int64_t largest) {
  return {&signature, loop, {body.begin(), body.end()}, count, operands, largest};
}

void Emitter::AddBody(BodyCall call) {
  // The cycles per element of a typical body, most of which go into splitting the index into
  // coordinates. A body that handles a whole line or plane costs proportionally more.
  constexpr int64_t kBodyCost = 32;
  const int64_t cost =
      kBodyCost * std::max<int64_t>(1, call.largest / std::max<int64_t>(call.count, 1));
  AddStep([cost, call = std::move(call)](const Frame& frame) {
    const BodyCall::Pointers pointers = call.Locate(frame);
    if (!call.is_check()) {
      frame.threads.ParallelFor(call.count, cost, [&](int64_t begin, int64_t end, int /*worker*/) {
        call.loop(call.body.data(), begin, end, pointers.data());
      });
    } else if (const int64_t stop = call.loop(call.body.data(), 0, call.count, pointers.data());
               stop < call.count) {
      throw call.FailureAt(stop);
    }
  });
}

}  // namespace skiff
