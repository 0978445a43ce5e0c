#include "operators/rearrange/resample.h"

#include <algorithm>
#include <numeric>

#include "operators/cpu/blend.h"
#include "operators/cpu/copy.h"

namespace skiff::ops {
namespace {

Blend AsBlend(const Picks& picks) {
  Blend blend = Blend::Empty(picks.extent, picks.size());
  for (const int64_t source : picks.sources) {
    blend.NewSlice();
    if (source != kNoSlice) blend.Add(source, 1);
  }
  return blend;
}

// A counting sort of the terms by their source, which keeps each sum in the order of the slices.
Blend Transposed(const Blend& blend) {
  Blend result{blend.size(), Dims(blend.extent + 1), blend.sources, blend.weights};
  for (const int64_t source : blend.sources) ++result.starts[source + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  Dims next = result.starts;
  for (int64_t slice = 0; slice < blend.size(); ++slice) {
    for (int64_t k = blend.starts[slice]; k < blend.starts[slice + 1]; ++k) {
      const int64_t at = next[blend.sources[k]]++;
      result.sources[at] = slice;
      result.weights[at] = blend.weights[k];
    }
  }
  return result;
}

template <typename Axis>
Resized ExtentsOf(const Resampling<Axis>& r) {
  return {r.lines.extent, r.columns.extent, r.lines.size(), r.columns.size(), r.inner};
}

// A range of columns of an output row that are all filled, all copied or all gathered.
struct Stretch {
  enum class Way : uint8_t { kFill, kCopy, kGather };

  Way way;
  int64_t begin, end;
};

std::vector<Stretch> SplitIntoStretches(const Dims& columns) {
  // A contiguous run shorter than this is not worth a separate copy call.
  constexpr int64_t kShortestCopy = 8;
  using enum Stretch::Way;
  std::vector<Stretch> stretches;
  for (int64_t begin = 0, end = 0; begin < std::ssize(columns); begin = end) {
    const bool fills = columns[begin] == kNoSlice;
    end = begin + 1;
    while (end < std::ssize(columns) && columns[end] == columns[end - 1] + (fills ? 0 : 1)) ++end;
    const Stretch::Way way = fills ? kFill : (end - begin < kShortestCopy ? kGather : kCopy);
    if (way == kGather && !stretches.empty() && stretches.back().way == kGather) {
      stretches.back().end = end;
    } else {
      stretches.push_back({way, begin, end});
    }
  }
  return stretches;
}

void EmitFastPicks(Emitter& emit, Resampling<Picks> resampling, const Operand& input,
                   const Operand& output, const Operand& filler) {
  const Resized g = ExtentsOf(resampling);
  const int64_t line_size = g.out_width * g.inner;
  auto parts = SplitIntoStretches(resampling.columns.sources);
  auto pick = [g, line_size, stretches = std::move(parts), r = std::move(resampling)](
                  Threads& threads, const float* x, const float* value, float* out) {
    const float fill = value != nullptr ? *value : 0;
    const auto pick_line = [&](const float* from, float* line) {
      for (const auto& [way, begin, end] : stretches) {
        const std::span columns(r.columns.sources.begin() + begin, r.columns.sources.begin() + end);
        float* to = line + begin * g.inner;
        if (way == Stretch::Way::kFill) {
          std::fill_n(to, (end - begin) * g.inner, fill);
        } else if (way == Stretch::Way::kCopy) {
          std::copy_n(from + columns.front() * g.inner, (end - begin) * g.inner, to);
        } else {
          cpu::GatherRows(from, columns, to, g.inner);
        }
      }
    };
    threads.ParallelFor(
        r.outer * g.out_lines, DivideUp(line_size, 2), [&](int64_t begin, int64_t end, int) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t line = r.lines.sources[i % g.out_lines];
            if (line == kNoSlice) {
              std::fill_n(out + i * line_size, line_size, fill);
            } else {
              pick_line(x + g.InputOffset({i / g.out_lines, line, 0, 0}), out + i * line_size);
            }
          }
        });
  };
  emit.Host<float>(std::move(pick), input, filler, output);
}

// For each output row, blends the input rows into a temporary row that stays in the cache, and then
// blends its columns.
void EmitFastBlend(Emitter& emit, Resampling<Blend> resampling, const Operand& input,
                   const Operand& output) {
  const Resized g = ExtentsOf(resampling);
  const int64_t in_size = g.in_width * g.inner;
  const int64_t out_size = g.out_width * g.inner;
  auto blend = [=, r = std::move(resampling)](Threads& threads, const float* x, float* buffers,
                                              float* out) {
    const cpu::Terms down{r.lines.sources.data(), r.lines.weights.data()};
    const cpu::Terms across{r.columns.sources.data(), r.columns.weights.data()};
    const auto blend_lines = [&](int64_t begin, int64_t end, int worker) {
      float* line = buffers + worker * in_size;
      for (int64_t i = begin; i < end; ++i) {
        cpu::BlendRows(x + g.InputOffset({i / g.out_lines, 0, 0, 0}),
                       {r.lines.starts.data() + i % g.out_lines, 2}, down, line, in_size);
        cpu::BlendRows(line, r.columns.starts, across, out + i * out_size, g.inner);
      }
    };
    threads.ParallelFor(r.outer * g.out_lines, in_size / 2 + out_size, blend_lines);
  };
  emit.Host<float>(std::move(blend), input,
                   emit.Scratch(DType::kFloat32, {emit.workers(), in_size}), output);
}

}  // namespace

Blend Blend::Empty(int64_t extent, int64_t size) {
  Blend blend{extent, {0}, {}, {}};
  blend.starts.reserve(size + 1);
  return blend;
}

void Blend::Add(int64_t source, double weight) {
  sources.push_back(source);
  weights.push_back(weight);
  ++starts.back();
}

Picks JoinAxes(const Picks& major, const Picks& minor) {
  Picks merged{(Dim(major.extent) * minor.extent).value(), {}};
  merged.sources.reserve((Dim(major.size()) * minor.size()).value());
  for (const int64_t a : major.sources) {
    for (const int64_t b : minor.sources) {
      merged.sources.push_back(a == kNoSlice || b == kNoSlice ? kNoSlice : a * minor.extent + b);
    }
  }
  return merged;
}

Blend JoinAxes(const Blend& major, const Blend& minor) {
  Blend merged = Blend::Empty(major.extent * minor.extent, major.size() * minor.size());
  for (int64_t i = 0; i < major.size(); ++i) {
    for (int64_t j = 0; j < minor.size(); ++j) {
      merged.NewSlice();
      for (int64_t a = major.starts[i]; a < major.starts[i + 1]; ++a) {
        for (int64_t b = minor.starts[j]; b < minor.starts[j + 1]; ++b) {
          merged.Add(major.sources[a] * minor.extent + minor.sources[b],
                     major.weights[a] * minor.weights[b]);
        }
      }
    }
  }
  return merged;
}

Resampling<Blend> Transposed(const Resampling<Picks>& resampling) {
  const auto& [outer, lines, columns, inner] = resampling;
  return {outer, Transposed(AsBlend(lines)), Transposed(AsBlend(columns)), inner};
}

Resampling<Blend> Transposed(const Resampling<Blend>& resampling) {
  const auto& [outer, lines, columns, inner] = resampling;
  return {outer, Transposed(lines), Transposed(columns), inner};
}

void EmitResampled(Emitter& emit, Resampling<Picks> resampling, const Operand& x,
                   const Operand& out, bool tuned, const Operand& filler) {
  if (out.numel() == 0) return;
  if (tuned && out.dtype == DType::kFloat32 && filler.numel() == 1) {
    EmitFastPicks(emit, std::move(resampling), x, out, filler);
    return;
  }
  emit.Map(kAllTypes, out.numel(), PickSlicesBody{ExtentsOf(resampling), filler.numel()}, out, x,
           emit.Table(resampling.lines.sources), emit.Table(resampling.columns.sources), filler);
}

void EmitResampled(Emitter& emit, Resampling<Blend> resampling, const Operand& x,
                   const Operand& out, bool tuned) {
  if (out.numel() == 0) return;
  if (tuned && out.dtype == DType::kFloat32) {
    EmitFastBlend(emit, std::move(resampling), x, out);
    return;
  }
  const Blend& lines = resampling.lines;
  const Blend& columns = resampling.columns;
  emit.Map(kFloatsAndHalf, out.numel(), BlendSlicesBody{ExtentsOf(resampling)}, out, x,
           emit.Table(lines.starts), emit.Table(lines.sources), emit.Table(lines.weights),
           emit.Table(columns.starts), emit.Table(columns.sources), emit.Table(columns.weights));
}

}  // namespace skiff::ops
