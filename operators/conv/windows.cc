#include "operators/conv/windows.h"

#include <algorithm>

#include "operators/conv/padding.h"

namespace skiff::ops {
namespace {

int64_t Reach(const Window& window) { return (window.size - 1) * window.dilation + 1; }

// The outputs whose windows lie within the input.
Interval InnerOutputs(const Window& window, int64_t input, int64_t output) {
  const int64_t first = std::min(output, DivideUp(window.pad, window.stride));
  const int64_t room = input + window.pad - Reach(window);
  return {first, std::clamp(room < 0 ? 0 : room / window.stride + 1, first, output)};
}

}  // namespace

ConvWindows::ConvWindows(const ConvGeometry& geometry)
    : g_(geometry), height_(Reach(g_.y)), width_(Reach(g_.x)), source_(g_.in), y_(g_.y), x_(g_.x) {
  const int64_t edge_windows =
      g_.out.height * g_.out.width - InnerOutputs(y_, g_.in.height, g_.out.height).size() *
                                         InnerOutputs(x_, g_.in.width, g_.out.width).size();
  // The copy of a window goes in short stretches, and so takes longer for each pixel.
  const bool are_few = width_ <= g_.in.width && height_ <= g_.in.height &&
                       edge_windows <= g_.in.height * g_.in.width / (4 * height_ * width_);
  if (!are_few) {
    source_ = PaddedImage(g_);
    y_.pad = x_.pad = 0;
  } else if (edge_windows > 0) {
    const int64_t shelves = DivideUp(kBlockRows + kTailRows, g_.in.width / width_);
    edges_size_ = source_.Offset(0, 0, shelves * height_, 0);
  }
  inner_columns_ = InnerOutputs(x_, source_.width, g_.out.width);

  // Neighbouring taps join into one run, which matters most for a first layer's three channels.
  const int64_t joined = g_.groups == 1 && x_.dilation == 1 ? x_.size : 1;
  run_ = joined * g_.group_inputs();
  for (int64_t ky = 0; ky < y_.size; ++ky) {
    for (int64_t kx = 0; kx < x_.size; kx += joined)
      run_starts_.push_back(source_.Offset(0, 0, ky * y_.dilation, kx * x_.dilation));
  }
}

Operand ConvWindows::EmitSource(Emitter& emit, const Operand& input) const {
  return EmitPadded(emit, g_, source_, input);
}

RowTable ConvWindows::Find(const float* source, Interval pixels, float* edges) const {
  RowTable table;
  int64_t copied = 0;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const int64_t row = pixel / g_.out.width;
    const float* image = source + source_.Offset(row / g_.out.height, 0, 0, 0);
    const int64_t top = y_.Source(row % g_.out.height, 0);
    int64_t column = pixel % g_.out.width;
    const int64_t end = std::min(column + pixels.end - pixel, g_.out.width);
    pixel += end - column;
    const auto copy_until = [&](int64_t stop) {
      for (; column < stop; ++column, ++copied) {
        const int64_t per_shelf = source_.width / width_;
        float* copy =
            edges + source_.Offset(0, 0, copied / per_shelf * height_, copied % per_shelf * width_);
        CopyWindow(image, top, x_.Source(column, 0), copy);
        table.Add(copy);
      }
    };
    if (top >= 0 && top + height_ <= source_.height) {
      copy_until(std::min(end, inner_columns_.begin));
      if (const int64_t count = std::min(end, inner_columns_.end) - column; count > 0) {
        table.Add(image + source_.Offset(0, 0, top, x_.Source(column, 0)),
                  x_.stride * source_.channels, count);
        column += count;
      }
    }
    copy_until(end);
  }
  return table;
}

void ConvWindows::CopyWindow(const float* image, int64_t top, int64_t left, float* to) const {
  const int64_t channels = source_.channels;
  const Interval inside = Interval{left, left + width_}.Clip(source_.width);
  for (int64_t y = 0; y < height_; y += y_.dilation) {
    float* row = to + source_.Offset(0, 0, y, 0);
    std::fill_n(row, width_ * channels, 0.0f);
    if (inside.size() == 0 || !source_.Contains(top + y, 0)) continue;
    std::copy_n(image + source_.Offset(0, 0, top + y, inside.begin), inside.size() * channels,
                row + (inside.begin - left) * channels);
  }
}

// The windows move through the source at an even pace. The rows that are new to one row of outputs
// are fetched during the row before, or if there is only one, just ahead.
void ConvWindows::Prefetch(const float* source, Interval pixels, cpu::Prefetcher& upcoming) const {
  const int64_t row_size = source_.Offset(0, 0, 1, 0);
  if (y_.stride > height_ || (height_ + y_.stride) * row_size > cpu::kNearFloats * 2) return;
  const int64_t row = pixels.begin / g_.out.width;
  const int64_t newest = y_.Source(row % g_.out.height, 0) + height_ - (y_.stride == 1 ? 1 : 0);
  const int64_t pace = y_.stride * x_.stride * source_.channels;
  upcoming.Add(
      source,
      source_.Offset(row / g_.out.height, 0, newest, 0) + pixels.begin % g_.out.width * pace,
      pixels.size() * pace);
}

}  // namespace skiff::ops
