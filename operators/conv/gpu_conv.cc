#include "operators/conv/gpu_conv.h"

#include "operators/common/strided_copy.h"
#include "operators/conv/cudnn_conv.h"
#include "operators/conv/gpu_bodies.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

// The axes of Paddle's filter, in the order that an algorithm reads them.
Dims FilterOrderFor(GpuAlgorithm algorithm, Layout layout) {
  if (algorithm == GpuAlgorithm::kDepthwise || algorithm == GpuAlgorithm::kFewInputs)
    return {2, 3, 1, 0};
  return layout == Layout::kNHWC ? ToChannelsLast() : Dims{0, 1, 2, 3};
}

template <bool kDepthwise>
bool TryDirectConv(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  using Body = DirectConvBody<kDepthwise>;
  const auto& [input, filter, product, epilogue, filter_type] = operands;
  for (const int64_t count : {input.numel(), product.numel(), filter.numel()}) {
    if (!IsNarrow(count)) return false;
  }
  for (const auto& [window, output] : {std::pair(g.y, g.out.height), std::pair(g.x, g.out.width)}) {
    if (!IsNarrow(window.pad) || !IsNarrow(window.Source(output + Body::kPixels, window.size)))
      return false;
  }
  const auto axis = [](const Window& window, int64_t from, int64_t to) -> Body::Axis {
    return {static_cast<int>(from),
            static_cast<int>(to),
            static_cast<int>(window.size),
            static_cast<int>(window.stride),
            static_cast<int>(window.dilation),
            static_cast<int>(window.pad)};
  };
  const PackedRows packs(g.out.channels, PackOf(product.dtype));
  const int64_t strips = DivideUp(g.out.width, Body::kPixels);
  const Body body{{packs, Divisor(strips), Divisor(g.out.height)},
                  axis(g.y, g.in.height, g.out.height),
                  axis(g.x, g.in.width, g.out.width),
                  static_cast<int>(g.in.channels),
                  epilogue.activation};
  const Operand weights =
      filter.packed
          ? filter
          : EmitPermuted(emit, filter, FilterOrderFor(GpuAlgorithm::kDepthwise, Layout::kNHWC));
  emit.Map(kFloatAndHalf, g.out.batch * g.out.height * strips * packs.packs(), body, product, input,
           weights, epilogue.bias, epilogue.residual);
  return true;
}

// With channels last, a pointwise convolution is a matrix product, which is quicker to plan.
bool TryPointwise(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  if (g.in.pixels() != g.out.pixels()) return false;  // It is padded.
  const MatMulBody body{.batch = {},
                        .rows = g.in.pixels(),
                        .depth = g.in.channels,
                        .columns = g.out.channels,
                        .transpose_x = false,
                        .transpose_y = true,
                        .alpha = 1};
  return TryLibraryMatMul(emit, body,
                          {operands.input, operands.filter, operands.output, operands.epilogue});
}

// The filter in Paddle's order.
Operand EmitUnpacked(Emitter& emit, Operand filter, const Dims& order) {
  if (!filter.packed) return filter;
  Dims inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i)
    inverse[static_cast<size_t>(order[i])] = static_cast<int64_t>(i);
  filter.shape = ToShape(Reorder(filter.sizes(), order));
  return EmitPermuted(emit, filter, inverse);
}

}  // namespace

GpuAlgorithm ChooseGpuAlgorithm(const Conv& attrs, DType dtype, const Dims& filter) {
  // Above this, cuDNN's tiles repay its planning.
  constexpr int64_t kMaxDirectTerms = 27;
  using enum GpuAlgorithm;
  if (attrs.transposed) return kCudnnTransposed;
  if (attrs.layout != Layout::kNHWC) return kCudnn;
  const bool has_own_kernel = dtype != DType::kFloat64;
  if (has_own_kernel && filter[1] == 1 && filter[0] == attrs.groups) return kDepthwise;
  if (attrs.groups > 1) return kCudnn;
  const int64_t taps = filter[2] * filter[3];
  if (taps == 1) return attrs.strides == Dims{1, 1} ? kPointwise : kCudnn;
  return has_own_kernel && filter[1] * taps <= kMaxDirectTerms ? kFewInputs : kCudnn;
}

void EmitGpuConv(Emitter& emit, GpuAlgorithm algorithm, const ConvGeometry& g,
                 const ConvOperands& operands) {
  using enum GpuAlgorithm;
  const auto& [input, filter, output, epilogue, filter_type] = operands;
  const Tail tail{epilogue, g.out.layout == Layout::kNHWC ? 1 : g.out.height * g.out.width};
  const auto try_cudnn = [&](LibraryConv::Pass pass, const ConvGeometry& windows) {
    return TryLibraryConv(emit, pass, windows, operands.input, operands.filter, operands.output,
                          tail);
  };
  bool done = false;
  switch (algorithm) {
    case kDepthwise: done = TryDirectConv<true>(emit, g, operands); break;
    case kFewInputs: done = TryDirectConv<false>(emit, g, operands); break;
    case kPointwise:
      done = TryPointwise(emit, g, operands) || try_cudnn(LibraryConv::Pass::kForward, g);
      break;
    case kCudnn: done = try_cudnn(LibraryConv::Pass::kForward, g); break;
    case kCudnnTransposed: done = try_cudnn(LibraryConv::Pass::kBackwardData, g.Reversed()); break;
  }
  if (done) return;
  const Operand weights = EmitUnpacked(emit, filter, FilterOrderFor(algorithm, g.in.layout));
  if (algorithm == kCudnnTransposed) {
    emit.Map(kFloatsAndHalf, output.numel(), ConvTransposeBody{g}, input, weights, Operand(),
             output);
  } else {
    emit.Map(kFloatsAndHalf, output.numel(), ConvBody{g}, input, weights, Operand(), output);
  }
  EmitTail(emit, tail, output);
}

std::optional<LoDTensor> PackFilter(GpuAlgorithm algorithm, const LoDTensor& filter,
                                    Layout layout) {
  const Walk walk = Permute({}, filter.dims(), FilterOrderFor(algorithm, layout)).walk;
  if (walk.rank <= 1) return std::nullopt;
  LoDTensor packed(filter.dtype(), {filter.numel()});
  Visit(kFloatsAndHalf, filter.dtype(), [&]<typename T>() {
    const std::span<const T> source = filter.data<T>();
    WalkCursor cursor(walk, 0);
    for (T& weight : packed.data<T>()) {
      weight = source[static_cast<size_t>(cursor.offsets().first)];
      cursor.Advance();
    }
  });
  return packed;
}

}  // namespace skiff::ops
