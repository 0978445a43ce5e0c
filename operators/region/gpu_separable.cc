#include "operators/region/gpu_separable.h"

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/region/gpu_bodies.h"

namespace skiff::ops {
namespace {

bool AreNarrow(const Regions& regions) {
  const auto& [binning, in, out] = regions;
  return IsNarrow(in.pixels() * in.channels) && IsNarrow(out.pixels() * out.channels) &&
         IsNarrow(out.batch * (out.height * in.height + out.width * in.width));
}

ChannelPacks PacksOf(const Image& image, int pack) {
  return {PackedRows(image.channels, pack), Divisor(image.width), Divisor(image.height)};
}

// The tables of weights, and the passes that read them. Arguments have their channels last.
class Separable {
 public:
  template <typename Taps>
  Separable(const RegionPool& attrs, Emitter& emit, const Regions& regions, Taps /*taps*/)
      : emit_(emit),
        in_(regions.in),
        out_(regions.out),
        layout_{{static_cast<int>(out_.height), static_cast<int>(out_.width),
                 static_cast<int>(in_.height), static_cast<int>(in_.width)},
                regions.binning},
        boxes_(PrepareBoxes(attrs, emit)),
        spans_(NewSpans(layout_.spans_per_box())),
        weights_(NewReals({out_.batch, layout_.weights_per_box()})) {
    emit.Map(kFloats, out_.batch * layout_.spans_per_box(), BinWeightsBody<Taps>{layout_},
             emit.In("ROIs"), spans_, weights_);
  }

  void EmitPooled(const Operand& x, const Operand& out) const {
    const PoolBinsBody body{layout_, PacksOf(out_, kPack)};
    const Operand pooled = NewImage(out_);
    emit_.Map(kFloats, out_.pixels() * body.bins.channels.packs(), body, pooled, x, boxes_.images,
              spans_, weights_);
    EmitChannelsFirst(pooled, out);
  }

  void EmitMapGrad(const Operand& d_pooled, const Operand& d_x) const {
    const Typed<Span> reaches = NewSpans(layout_.reaches_per_box());
    emit_.Map(kFloats, out_.batch * layout_.reaches_per_box(), ReachBody{layout_}, weights_, spans_,
              reaches);
    const GatherBinsBody body{layout_, PacksOf(in_, GatherBinsBody::kChannels)};
    const Operand sums = NewImage(in_);
    emit_.Map(kFloats, in_.pixels() * body.pixels.channels.packs(), body, sums, d_pooled,
              boxes_.starts, reaches, weights_);
    EmitChannelsFirst(sums, d_x);
  }

  // For prroi_pool.
  void EmitBoxGrad(const Operand& d_pooled, const Operand& x, const Operand& d_boxes) const {
    const Operand near_slopes = NewReals(weights_.sizes());
    const Operand far_slopes = NewReals(weights_.sizes());
    emit_.Map(kFloats, out_.batch * layout_.spans_per_box(), BinSlopesBody{layout_},
              emit_.In("ROIs"), spans_, near_slopes, far_slopes);
    const CornerTermsBody body{layout_, PacksOf(out_, kPack)};
    const Operand terms =
        NewReals({out_.batch, out_.height * out_.width * body.bins.channels.packs(), 4});
    emit_.Map(kFloats, terms.numel(0, 2), body, terms, d_pooled, x, boxes_.images, spans_, weights_,
              near_slopes, far_slopes);
    EmitFastSum(emit_, {terms.sizes(), {out_.batch, 1, 4}}, terms, d_boxes);
  }

 private:
  Operand NewReals(const Dims& dims) const { return emit_.Scratch(emit_.In("ROIs").dtype, dims); }
  Operand NewImage(const Image& image) const {
    return NewReals({image.batch, image.height, image.width, image.channels});
  }
  Typed<Span> NewSpans(int64_t per_box) const {
    return emit_.Scratch(DType::kInt32, {out_.batch, per_box, 2}).As<Span>();
  }

  void EmitChannelsFirst(const Operand& image, const Operand& target) const {
    EmitFastCopy(emit_, Permute(image.address, image.sizes(), ToChannelsFirst()), target);
  }

  Emitter& emit_;
  Image in_, out_;
  BinsOfSides layout_;
  BoxTables boxes_;
  Typed<Span> spans_;
  Operand weights_;
};

Operand EmitChannelsLast(Emitter& emit, std::string_view slot) {
  return EmitPermuted(emit, emit.In(slot), ToChannelsLast());
}

}  // namespace

template <typename Taps>
bool TryGpuSeparable(const RegionPool& attrs, Emitter& emit) {
  const Regions regions = RegionsOf(attrs, emit, emit.Out("Out"));
  if (!AreNarrow(regions)) return false;
  const Separable separable(attrs, emit, regions, Taps{});
  separable.EmitPooled(EmitChannelsLast(emit, "X"), emit.Out("Out"));
  return true;
}

template bool TryGpuSeparable<PreciseTaps>(const RegionPool&, Emitter&);
template bool TryGpuSeparable<AlignTaps>(const RegionPool&, Emitter&);

bool TryGpuPreciseGrad(const RegionPool& attrs, Emitter& emit) {
  const Regions regions = RegionsOf(attrs, emit, emit.In("Out@GRAD"));
  if (!AreNarrow(regions)) return false;
  const Separable separable(attrs, emit, regions, PreciseTaps{});
  const Operand d_pooled = EmitChannelsLast(emit, "Out@GRAD");
  if (const Operand& d_x = emit.Out("X@GRAD")) separable.EmitMapGrad(d_pooled, d_x);
  if (const Operand& d_boxes = emit.Out("ROIs@GRAD")) {
    separable.EmitBoxGrad(d_pooled, EmitChannelsLast(emit, "X"), d_boxes);
  }
  return true;
}

bool TryGpuRoiAlignGrad(const RegionPool& attrs, Emitter& emit) {
  const Regions regions = RegionsOf(attrs, emit, emit.In("Out@GRAD"));
  if (!AreNarrow(regions)) return false;
  const Separable separable(attrs, emit, regions, AlignTaps{});
  separable.EmitMapGrad(EmitChannelsLast(emit, "Out@GRAD"), emit.Out("X@GRAD"));
  return true;
}

}  // namespace skiff::ops
