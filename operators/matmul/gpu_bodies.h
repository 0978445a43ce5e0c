#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"

namespace skiff::ops {

// product = activation(product + bias + residual). An item is a pack of the product. Each element
// of the bias serves a run of it, in turn. Float64 has no fused activation.
struct TailBody {
  int64_t count;
  Divisor bias_run, bias_count;
  Activation activation;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* product, const T* bias, const T* residual) const {
    constexpr int kCount = kPackOf<T>;
    const int64_t first = i * kCount;
    const int left = count - first < kCount ? static_cast<int>(count - first) : kCount;
    auto values = Widened(LoadPack<kCount>(product + first, left));
    const auto add = [&](const Pack<T, kCount>& terms) {
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) values[k] += terms[k];
    };
    if (bias != nullptr) add(BiasFrom(first, bias));
    if (residual != nullptr) add(LoadPack<kCount>(residual + first, left));
    if constexpr (!std::is_same_v<T, double>) values = Activated(activation, values);
    StorePack(Narrowed<T>(values), product + first, left);
  }

  template <typename T>
  SKIFF_HOST_DEVICE Pack<T, kPackOf<T>> BiasFrom(int64_t first, const T* bias) const {
    if (!IsNarrow(first)) first %= int64_t{bias_run.value()} * bias_count.value();
    auto [run, within] = bias_run.Split(first);
    int index = bias_count.Split(run).remainder;
    if (bias_run.value() == 1 && index + kPackOf<T> <= bias_count.value())
      return LoadPack<kPackOf<T>>(bias + index);
    Pack<T, kPackOf<T>> pack;
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPackOf<T>; ++k) {
      pack[k] = bias[index];
      if (++within < bias_run.value()) continue;
      within = 0;
      if (++index == bias_count.value()) index = 0;
    }
    return pack;
  }
};

}  // namespace skiff::ops
