// The kernels of conv2d_grad and conv2d_transpose_grad.
//
// A convolution's windows lie on one image and give another. Either image follows from the other
// and the filter, and the filter's gradient from both. A transposed convolution has the same three
// products, with input and output changing places.

#include "operators/conv/conv_grad.h"

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/conv/cudnn_conv.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/winograd_conv.h"

namespace skiff::ops {
namespace {

Reduction OverPixels(const Image& image) {
  const int64_t pixels = image.height * image.width;
  if (image.layout == Layout::kNHWC) return {{image.pixels(), image.channels}, {1, image.channels}};
  return {{image.batch, image.channels, pixels}, {1, image.channels, 1}};
}

// Each group's outputs and inputs change places, and the taps are reversed.
Operand EmitFlippedFilter(Emitter& emit, const ConvGeometry& g, const Operand& filter) {
  const int64_t outputs = g.group_outputs();
  const int64_t inputs = g.group_inputs();
  const int64_t taps = g.taps();
  Operand flipped = emit.Scratch(DType::kFloat32, {g.in.channels, outputs, g.y.size, g.x.size});
  EmitFastCopy(emit,
               Gather(Advance(filter, taps - 1).address, {g.groups, inputs, outputs, taps},
                      {outputs * inputs * taps, taps, inputs * taps, -1}),
               flipped);
  return flipped;
}

// The padding that the flipped filter needs. It is negative if the forward padding exceeds the
// window.
int64_t FlippedPadding(const Window& window) {
  return (window.size - 1) * window.dilation - window.pad;
}

// Puts the pixels of `g.out` a stride apart among zeros, with all the padding that the flipped
// filter needs.
Operand EmitSpread(Emitter& emit, const ConvGeometry& g, const Image& spread,
                   const Operand& image) {
  // The pixels along an axis that land within the extent.
  const auto kept = [](const Window& window, int64_t count, int64_t extent) {
    const int64_t start = FlippedPadding(window);
    return Interval{DivideUp(std::max<int64_t>(-start, 0), window.stride),
                    DivideUp(std::max<int64_t>(extent - start, 0), window.stride)}
        .Clip(count);
  };
  const Interval rows = kept(g.y, g.out.height, spread.height);
  const Interval columns = kept(g.x, g.out.width, spread.width);
  Operand result = emit.Scratch(DType::kFloat32, {spread.pixels(), spread.channels});
  EmitZeros(emit, result);
  if (rows.size() == 0 || columns.size() == 0) return result;
  const std::array<Walk::Axis, 4> axes = {
      {{spread.batch, g.out.Offset(1, 0, 0, 0), spread.Offset(1, 0, 0, 0)},
       {rows.size(), g.out.Offset(0, 0, 1, 0), spread.Offset(0, 0, g.y.stride, 0)},
       {columns.size(), spread.channels, spread.channels * g.x.stride},
       {spread.channels, 1, 1}}};
  const Operand first = Advance(image, g.out.Offset(0, 0, rows.begin, columns.begin));
  EmitFastCopy(emit, {first.address, Walk::Over(axes)},
               Advance(result, spread.Offset(0, 0, rows.begin * g.y.stride + FlippedPadding(g.y),
                                             columns.begin * g.x.stride + FlippedPadding(g.x))));
  return result;
}

void EmitFastForward(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const Conv attrs{.strides = {g.y.stride, g.x.stride},
                   .dilations = {g.y.dilation, g.x.dilation},
                   .groups = g.groups};
  const ConvAlgorithm& algorithm =
      RepaysWinograd(g) ? kWinogradConv
                        : *ChooseConvAlgorithm(attrs, DType::kFloat32, operands.filter.sizes());
  EmitChannelsLastConv(emit, algorithm, g, operands);
}

// Gives `g.in` from `g.out`. That is a convolution with the flipped filter, which has the fastest
// methods, but with strides it would mostly multiply zeros.
void EmitFastAdjoint(Emitter& emit, const ConvGeometry& g, ConvOperands operands) {
  const bool strided = g.y.stride > 1 || g.x.stride > 1;
  ConvGeometry flipped = g.Reversed();
  if (strided && g.groups == 1) {
    EmitChannelsLastConv(emit, kTransposedConv, flipped, operands);
    return;
  }
  flipped.y = {g.y.size, 1, g.y.dilation, FlippedPadding(g.y)};
  flipped.x = {g.x.size, 1, g.x.dilation, FlippedPadding(g.x)};
  if (strided || flipped.y.pad < 0 || flipped.x.pad < 0) {
    flipped.y.pad = flipped.x.pad = 0;
    flipped.in.height = flipped.y.Source(g.in.height, g.y.size - 1);
    flipped.in.width = flipped.x.Source(g.in.width, g.x.size - 1);
    operands.input = EmitSpread(emit, g, flipped.in, operands.input);
  }
  operands.filter = EmitFlippedFilter(emit, g, operands.filter);
  EmitFastForward(emit, flipped, operands);
}

}  // namespace

void EmitConvGrad(Emitter& emit, const ConvGeometry& g, bool transposed, bool uses_library) {
  using Pass = LibraryConv::Pass;
  const ConvGeometry windows = transposed ? g.Reversed() : g;
  const auto by_library = [&](Pass pass, const Operand& a, const Operand& b, const Operand& out) {
    return uses_library && TryLibraryConv(emit, pass, windows, a, b, out);
  };
  const Operand& input = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  const Operand& cotangent = emit.In("Output@GRAD");
  if (const Operand& out = emit.Out("Input@GRAD")) {
    const auto map = [&](const auto& body) {
      emit.Map(kFloatsAndHalf, out.numel(), body, cotangent, filter, Operand(), out);
    };
    if (!by_library(transposed ? Pass::kForward : Pass::kBackwardData, cotangent, filter, out)) {
      transposed ? map(ConvBody{g.Reversed()}) : map(ConvTransposeBody{g.Reversed()});
    }
  }
  if (const Operand& out = emit.Out("Filter@GRAD")) {
    const Operand& x = transposed ? cotangent : input;
    const Operand& dy = transposed ? input : cotangent;
    if (!by_library(Pass::kBackwardFilter, x, dy, out)) {
      emit.Map(kFloatsAndHalf, out.numel(), FilterGradBody{windows}, x, dy, out);
    }
  }
  if (const Operand& out = emit.Out("Bias@GRAD")) {
    (uses_library ? EmitFastSum : EmitSum)(emit, OverPixels(g.out), cotangent, out);
  }
}

void EmitFastConvGrad(Emitter& emit, ConvGeometry g, bool transposed) {
  const bool channels_last = g.in.layout == Layout::kNHWC;
  const auto as_channels_last = [&](const Operand& image) {
    return channels_last ? image : EmitPermuted(emit, image, ToChannelsLast());
  };
  g.in.layout = g.out.layout = Layout::kNHWC;
  const Operand cotangent = as_channels_last(emit.In("Output@GRAD"));

  if (const Operand& out = emit.Out("Filter@GRAD")) {
    const Operand input = as_channels_last(emit.In("Input"));
    EmitFastFilterGrad(emit, transposed ? g.Reversed() : g, transposed ? cotangent : input,
                       transposed ? input : cotangent, out);
  }
  if (const Operand& out = emit.Out("Bias@GRAD")) {
    EmitFastSum(emit, OverPixels(g.out), cotangent, out);
  }
  if (const Operand& out = emit.Out("Input@GRAD")) {
    const Dims dims = {g.in.batch, g.in.height, g.in.width, g.in.channels};
    const ConvOperands operands{.input = cotangent,
                                .filter = emit.In("Filter"),
                                .output = channels_last ? out : emit.Scratch(out.dtype, dims)};
    transposed ? EmitFastForward(emit, g.Reversed(), operands) : EmitFastAdjoint(emit, g, operands);
    if (!channels_last) {
      EmitFastCopy(emit, Permute(operands.output.address, dims, ToChannelsFirst()), out);
    }
  }
}

}  // namespace skiff::ops
