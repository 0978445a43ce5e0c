// Paddle's collective operators, on the ranks of `Options::group`.

#include "framework/device.h"
#include "operators/train/family.h"
#include "skiff/group.h"

namespace skiff::ops {
namespace {

struct Collective {
  bool sums = false;
  int64_t ring = 0;
  int64_t root = 0;
};

void InferCollective(const Collective& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
}

void EmitCollective(const Collective& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  Group* group = emit.target().group;
  const int ranks = group != nullptr ? group->size() : 1;
  Require(attrs.root < ranks, "root is {}, but the ranks are 0 to {}", attrs.root, ranks - 1);
  if (group == nullptr) {
    emit.View(out, x.address);
    return;
  }
  emit.AllowOverwrite(out, x);
  emit.RawStep([attrs, group, from = x.address, to = out.address, count = out.numel(),
                dtype = out.dtype](const Frame& frame) {
    void* data = frame.Pointer<void>(to);
    if (data != frame.Pointer<void>(from)) CopyWithin(frame, to, from, count * SizeOf(dtype));
    const Group::Buffer buffer{data, count, dtype,
                               frame.stream != nullptr ? frame.stream->native() : nullptr};
    if (frame.stream != nullptr) frame.stream->Watch([group] { group->CheckQueued(); });
    attrs.sums ? group->AllReduceSum(buffer)
               : group->Broadcast(buffer, static_cast<int>(attrs.root));
  });
}

// The other ranks' values are unknown before a run, so a collective is treated like a random
// operator.
OpDefiner<Collective> DefineCollective(OpRegistry& ops, const char* type,
                                       const std::string& summary, bool sums) {
  return ops.Define<Collective>(type, summary + " Without other ranks, it is X.", {.sums = sums})
      .In("X")
      .Out("Out")
      .Attr("ring_id", &Collective::ring, 0, Between(0, 0))
      .Ignore("use_calc_stream")
      .Random()
      .Infer(InferCollective)
      .Kernel(EmitCollective);
}

}  // namespace

void RegisterCollectives(OpRegistry& ops) {
  DefineCollective(ops, "c_allreduce_sum", "The sum of X over all ranks.", /*sums=*/true)
      .Types(Types<float, double, int32_t, int64_t>{})
      .Ignore("use_model_parallel");
  DefineCollective(ops, "c_broadcast", "The X of the rank root.", /*sums=*/false)
      .Attr("root", &Collective::root, 0, AtLeast(0));
}

}  // namespace skiff::ops
