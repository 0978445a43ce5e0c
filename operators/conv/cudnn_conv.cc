// Convolutions through cuDNN, with copies before and after for what it cannot express.

#include "operators/conv/cudnn_conv.h"

#include <limits>
#include <optional>

#include "framework/device.h"
#include "operators/common/strided_copy.h"

namespace skiff::ops {
namespace {

using Pass = LibraryConv::Pass;

// Whether the same padding on both sides gives that many windows, none of which overhangs it.
bool IsSymmetric(const Window& window, int64_t input, int64_t output) {
  const int64_t slack = input + window.pad - 1 - window.Source(output - 1, window.size - 1);
  return slack >= 0 && slack < window.stride;
}

// Where the padding is not symmetric, the input becomes just the pixels that the windows span.
ConvGeometry Symmetric(ConvGeometry g) {
  const auto frame = [](Window& window, int64_t& input, int64_t output) {
    if (IsSymmetric(window, input, output)) return;
    window.pad = 0;
    input = window.Source(output - 1, window.size - 1) + 1;
  };
  frame(g.y, g.in.height, g.out.height);
  frame(g.x, g.in.width, g.out.width);
  return g;
}

Dims DimsOf(const Image& image) {
  const Dims dims = {image.batch, image.channels, image.height, image.width};
  return image.layout == Layout::kNHWC ? Reorder(dims, ToChannelsLast()) : dims;
}

// cuDNN counts the elements of a whole tensor in int too.
bool CountFitsInt(const Dims& dims) {
  double count = 1;
  for (const int64_t extent : dims) count *= static_cast<double>(extent);
  return count <= std::numeric_limits<int>::max();
}

std::optional<LibraryConv::Axis> AxisOf(const Window& window, int64_t input, int64_t output) {
  if (!FitInt({input + 2 * window.pad, window.stride, window.dilation})) return std::nullopt;
  return LibraryConv::Axis{static_cast<int>(input),         static_cast<int>(output),
                           static_cast<int>(window.size),   static_cast<int>(window.pad),
                           static_cast<int>(window.stride), static_cast<int>(window.dilation)};
}

std::shared_ptr<const LibraryCall> Prepare(const DeviceTarget& target, Pass pass, DType dtype,
                                           const ConvGeometry& g, LibraryEpilogue epilogue) {
  const auto height = AxisOf(g.y, g.in.height, g.out.height);
  const auto width = AxisOf(g.x, g.in.width, g.out.width);
  if (!height || !width || !CountFitsInt(DimsOf(g.in)) || !CountFitsInt(DimsOf(g.out)) ||
      !CountFitsInt({g.out.channels, g.group_inputs(), g.taps()})) {
    return nullptr;
  }
  return target.device->Prepare(LibraryConv{.pass = pass,
                                            .dtype = dtype,
                                            .allow_tf32 = target.allow_tf32,
                                            .channels_last = g.in.layout == Layout::kNHWC,
                                            .batch = static_cast<int>(g.in.batch),
                                            .inputs = static_cast<int>(g.in.channels),
                                            .outputs = static_cast<int>(g.out.channels),
                                            .groups = static_cast<int>(g.groups),
                                            .height = *height,
                                            .width = *width,
                                            .epilogue = epilogue});
}

// A view, such as a slice, may start at any element.
Operand EmitAligned(Emitter& emit, const Operand& operand) {
  if (operand.address.offset % LibraryCall::kAlignment == 0) return operand;
  return EmitPermuted(emit, operand, {0, 1, 2, 3});
}

}  // namespace

bool TryLibraryConv(Emitter& emit, Pass pass, const ConvGeometry& g, Operand a, Operand b,
                    const Operand& result, const Tail& tail) {
  const ConvGeometry framed = Symmetric(g);
  // With groups, cuDNN has only its slowest engine for an epilogue.
  const bool offers_tail = pass == Pass::kForward && g.groups == 1;
  const LibraryStep step(emit, result.dtype, offers_tail ? tail : Tail{},
                         [&](LibraryEpilogue epilogue) {
                           return Prepare(emit.target(), pass, result.dtype, framed, epilogue);
                         });
  if (!step) return false;

  const int64_t top = g.y.pad - framed.y.pad;
  const int64_t left = g.x.pad - framed.x.pad;
  const bool reframes =
      top != 0 || left != 0 || framed.in.height != g.in.height || framed.in.width != g.in.width;
  // Paddle's filters are channels-first in either layout.
  const bool reorders = g.in.layout == Layout::kNHWC && g.taps() > 1 && g.group_inputs() > 1;

  Operand out = result;
  if (reframes) {
    const Operand image = emit.Scratch(result.dtype, DimsOf(framed.in));
    if (pass != Pass::kBackwardData) {
      emit.Map(kFloatsAndHalf, image.numel(), ReframeBody{g.in, framed.in, top, left}, a, image);
    }
    (pass == Pass::kBackwardData ? out : a) = image;
  }
  if (reorders && pass == Pass::kBackwardFilter) {
    out = emit.Scratch(result.dtype, Reorder(result.sizes(), ToChannelsLast()));
  } else if (reorders && !b.packed) {
    b = EmitPermuted(emit, b, ToChannelsLast());
  }
  a = EmitAligned(emit, a);
  b = EmitAligned(emit, b);

  emit.RawStep([step, first = a.address, second = b.address, to = out.address](const Frame& frame) {
    step(frame, first, second, to);
  });

  if (reframes && pass == Pass::kBackwardData) {
    emit.Map(kFloatsAndHalf, result.numel(), ReframeBody{framed.in, g.in, -top, -left}, out,
             result);
  }
  if (reorders && pass == Pass::kBackwardFilter) {
    EmitFastCopy(emit, Permute(out.address, out.sizes(), ToChannelsFirst()), result);
  }
  if (!step.applies_tail()) EmitTail(emit, tail, result);
  return true;
}

}  // namespace skiff::ops
