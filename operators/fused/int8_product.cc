#include "operators/fused/int8_product.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "operators/conv/gemm_conv.h"
#include "operators/conv/padding.h"
#include "operators/cpu/gemm/i8.h"

namespace skiff::ops {
namespace {

// Returns the weights of one output, in the order of the kernel's depth.
std::vector<float> ColumnOf(const WeightView& weight, int64_t output) {
  std::vector<float> column(static_cast<size_t>(weight.taps * weight.inputs));
  const float* first = weight.data + output * weight.output_stride;
  float* next = column.data();
  for (int64_t tap = 0; tap < weight.taps; ++tap) {
    for (int64_t input = 0; input < weight.inputs; ++input)
      *next++ = first[input * weight.input_stride + tap];
  }
  return column;
}

// Near 1.5 × 2²³ the floats are the integers. This is many times faster than a call of `rint`.
float NearestLevel(float x) { return (x + 0x1.8p23f) - 0x1.8p23f; }

// The largest weight is usually the highest level, so the first guess is nearly always right.
std::optional<float> FindStep(const std::vector<float>& column) {
  // In levels. It allows for the rounding of the scales that were folded in.
  constexpr float kTolerance = 1e-4f;
  const float peak = std::ranges::max(column, {}, [](float w) { return std::abs(w); });
  const bool is_zero = std::ranges::all_of(column, [](float w) { return w == 0; });
  if (is_zero) return 0;
  const auto fits = [&](float step) {
    return std::isnormal(step) && std::ranges::all_of(column, [inverse = 1 / step](float w) {
             const float level = NearestLevel(w * inverse);
             return std::abs(w * inverse - level) <= kTolerance && level >= -128 && level <= 127;
           });
  };
  // The sign of the step makes the peak negative, where there is one level more.
  for (int level = 127; level > 0; --level) {
    if (const float step = -peak / static_cast<float>(level); fits(step)) return step;
  }
  return fits(-peak / 128) ? std::optional(-peak / 128) : std::nullopt;
}

// Stores the levels of one column in its panel, whose words are `width` apart, and returns their
// sum.
template <typename T>
int32_t PackColumn(const WeightView& weight, int64_t output, float step, int64_t width,
                   float* words) {
  constexpr int64_t kPerWord = sizeof(float) / sizeof(T);
  const std::vector<float> column = ColumnOf(weight, output);
  const float inverse = step == 0 ? 0 : 1 / step;
  int32_t sum = 0;
  for (const float* tap = column.data(); tap != column.data() + column.size();
       tap += weight.inputs) {
    for (int64_t first = 0; first < weight.inputs; first += kPerWord, words += width) {
      std::array<T, kPerWord> word{};
      for (int64_t i = 0; i < std::min(kPerWord, weight.inputs - first); ++i) {
        const auto level = static_cast<int32_t>(NearestLevel(tap[first + i] * inverse));
        word[static_cast<size_t>(i)] = static_cast<T>(level);
        sum += level;
      }
      std::memcpy(words, word.data(), sizeof(word));
    }
  }
  return sum;
}

// The same convolution on the padded image of levels, whose channels are words.
ConvGeometry OnWords(ConvGeometry g) {
  g.in = PaddedImage(g);
  g.in.channels = DivideUp(g.in.channels, cpu::CurrentInt8Format().levels_per_word());
  g.y.pad = g.x.pad = 0;
  return g;
}

// Returns false if the input has a NaN.
bool StorePaddedLevels(Threads& threads, const cpu::Levels& levels, const ConvGeometry& g,
                       const Image& padded, const float* input, float* words) {
  const cpu::Int8Format format = cpu::CurrentInt8Format();
  std::atomic<bool> has_levels = true;
  const auto store = [&](int64_t from, int64_t to, int64_t pixels) {
    const bool is_dense = g.in.channels % format.levels_per_word() == 0;
    const int64_t joined = is_dense ? pixels : 1;
    if (pixels > 0 && !cpu::StoreLevels(levels, {input + from, words + to, pixels / joined,
                                                 joined * g.in.channels, joined * padded.channels}))
      has_levels = false;
  };
  const auto clear = [&](int64_t begin, int64_t end) {
    std::fill(words + begin, words + end, std::bit_cast<float>(format.zeros()));
  };
  if (padded.pixels() == g.in.pixels()) {
    threads.ParallelFor(g.in.pixels(), g.in.channels / 4 + 1, [&](int64_t begin, int64_t end, int) {
      store(begin * g.in.channels, begin * padded.channels, end - begin);
    });
    return has_levels;
  }
  const int64_t cost = padded.width * g.in.channels / 4 + 1;
  threads.ParallelFor(padded.batch * padded.height, cost, [&](int64_t row, int64_t end, int) {
    for (; row < end; ++row) {
      const int64_t y = row % padded.height - g.y.pad;
      const auto at = [&](int64_t x) { return (row * padded.width + x) * padded.channels; };
      const Interval given = {g.x.pad, g.x.pad + (g.in.Contains(y, 0) ? g.in.width : 0)};
      clear(at(0), at(given.begin));
      store(g.in.Offset(row / padded.height, 0, y, given.begin - g.x.pad), at(given.begin),
            given.size());
      clear(at(given.end), at(padded.width));
    }
  });
  return has_levels;
}

// Gives NaN to each output pixel whose window holds one, as a product of floats would.
void SpreadNaN(const ConvGeometry& g, const float* input, float* output) {
  for (int64_t pixel = 0; pixel < g.out.pixels(); ++pixel) {
    const Image::Position at = g.out.Locate(pixel * g.out.channels);
    for (int64_t tap = 0; tap < g.taps(); ++tap) {
      const int64_t y = g.y.Source(at.y, tap / g.x.size);
      const int64_t x = g.x.Source(at.x, tap % g.x.size);
      if (!g.in.Contains(y, x)) continue;
      const float* channels = input + g.in.Offset(at.n, 0, y, x);
      if (std::none_of(channels, channels + g.in.channels, [](float v) { return std::isnan(v); }))
        continue;
      std::fill_n(output + pixel * g.out.channels, g.out.channels,
                  std::numeric_limits<float>::quiet_NaN());
    }
  }
}

}  // namespace

std::optional<std::vector<float>> FindWeightSteps(const WeightView& weight) {
  const int64_t depth = weight.inputs * weight.taps;
  if (depth == 0 || weight.outputs == 0 || depth > cpu::Int8Format::kMaxDepth) return std::nullopt;
  std::vector<float> steps;
  for (int64_t output = 0; output < weight.outputs; ++output) {
    const std::optional<float> step = FindStep(ColumnOf(weight, output));
    if (!step) return std::nullopt;
    steps.push_back(*step);
  }
  return steps;
}

std::optional<LoDTensor> PackInt8(const WeightView& weight, float input_step) {
  const std::optional<std::vector<float>> steps = FindWeightSteps(weight);
  if (!steps) return std::nullopt;
  const cpu::Int8Format format = cpu::CurrentInt8Format();
  const PanelLayout layout(weight.taps * DivideUp(weight.inputs, format.levels_per_word()),
                           weight.outputs, PanelType::kInt8);
  LoDTensor packed(DType::kFloat32, {layout.size()});
  std::ranges::fill(packed.data<float>(), 0);
  const auto pack_column = format.has_bytes ? PackColumn<int8_t> : PackColumn<int16_t>;
  for (const cpu::Panel& panel : layout.panels()) {
    for (int64_t i = 0; i < panel.columns; ++i) {
      const float step = (*steps)[static_cast<size_t>(panel.first + i)];
      float* column = packed.data<float>().data() + panel.offset + i;
      const int32_t sum = pack_column(weight, panel.first + i, step, panel.width(),
                                      column + format.header_rows() * panel.width());
      column[0] = step * input_step;
      const int32_t excess = sum * format.offset();
      if (format.has_bytes) std::memcpy(column + panel.width(), &excess, sizeof(excess));
    }
  }
  return packed;
}

void EmitInt8Conv(Emitter& emit, const cpu::Levels& levels, const ConvGeometry& geometry,
                  const ConvOperands& operands) {
  const ConvGeometry on_words = OnWords(geometry);
  const GemmConvolver convolver(on_words, PanelType::kInt8);
  const auto convolve = [=, g = geometry, activation = operands.epilogue.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, float* words, float* output) {
    const bool has_levels = StorePaddedLevels(threads, levels, g, on_words.in, input, words);
    convolver.Convolve(
        threads, {words, filter, nullptr, {output, g.out.channels, bias, residual, activation}},
        {0, g.out.pixels()});
    if (!has_levels) SpreadNaN(g, input, output);
  };
  emit.Host<float>(
      convolve, operands.input, operands.filter, operands.epilogue.bias, operands.epilogue.residual,
      emit.Scratch(DType::kFloat32, {on_words.in.pixels(), on_words.in.channels}), operands.output);
}

}  // namespace skiff::ops
