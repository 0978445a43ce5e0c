// channel_shuffle and its older name shuffle_channel: the channels, seen as a matrix with a row for
// each group, are transposed.

#include "operators/common/strided_copy.h"
#include "operators/rearrange/family.h"

namespace skiff::ops {
namespace {

struct ChannelShuffle {
  int64_t groups = 1;
  Layout layout = Layout::kNCHW;

  int axis() const { return layout == Layout::kNCHW ? 1 : 3; }
};

Operand Checked(const ChannelShuffle& attrs, const Operand& x) {
  Require(x.rank() == 4, "{} has the shape {}, expected rank 4", x, x.shape);
  Require(x.dim(attrs.axis()).MayBeMultipleOf(attrs.groups),
          "{} has {} channels, which do not make {} groups", x, x.dim(attrs.axis()), attrs.groups);
  return x;
}

// The gradient is the inverse transposition.
template <bool kIsGrad, auto kEmitCopy>
void EmitShuffle(const ChannelShuffle& attrs, Emitter& emit) {
  const Operand& x = emit.In(kIsGrad ? "Out@GRAD" : "X");
  const auto [outer, channels, inner] = Around(x, attrs.axis());
  const int64_t rows = kIsGrad ? channels / attrs.groups : attrs.groups;
  kEmitCopy(emit, Permute(x.address, {outer, rows, channels / rows, inner}, {0, 2, 1, 3}),
            emit.Out(kIsGrad ? "X@GRAD" : "Out"));
}

template <bool kIsGrad>
OpDefiner<ChannelShuffle> WithKernels(OpDefiner<ChannelShuffle> op) {
  return op
      .Infer([](const ChannelShuffle& attrs, InferContext& ctx) {
        ctx.Output(kIsGrad ? "X@GRAD" : "Out", Checked(attrs, ctx.In(kIsGrad ? "Out@GRAD" : "X")));
      })
      .Kernel(EmitShuffle<kIsGrad, EmitCopy>)
      .Fast(Always<EmitShuffle<kIsGrad, EmitFastCopy>>)
      .Gpu(Always<EmitShuffle<kIsGrad, EmitFastCopy>>);
}

void DefineShuffle(OpDefiner<ChannelShuffle> op) {
  op.In("X", {.rank = 4}).Out("Out").ChannelsLast(SwitchLayout);
  WithKernels<true>(WithKernels<false>(op).Grad({.of = {"X"}})).Linear();
}

}  // namespace

void RegisterChannelShuffles(OpRegistry& ops) {
  DefineShuffle(
      ops.Define<ChannelShuffle>("channel_shuffle",
                                 "Takes a channel from each group in turn, as ShuffleNet does.")
          .Attr("groups", &ChannelShuffle::groups, 1, AtLeast(1))
          .Choice("data_format", &ChannelShuffle::layout, kLayoutNames));
  DefineShuffle(ops.Define<ChannelShuffle>("shuffle_channel", "The same as channel_shuffle.")
                    .Attr("group", &ChannelShuffle::groups, 1, AtLeast(1)));
}

}  // namespace skiff::ops
