#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "operators/common/team.h"
#include "operators/image/bodies.h"

namespace skiff::ops {

// A work item is one pack of channels of an output pixel. Its team shares the rows and columns of a
// large window. In a channels-first batch, each plane counts as an image with a single channel.
struct PoolPacksBody {
  PoolBody pool;
  ChannelPacks pixels;
  int team;

  int team_size() const { return team; }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team members, const T* input, T* output) const {
    constexpr int kCount = kPackOf<T>;
    using Values = Pack<float, kCount>;
    const ChannelPacks::Item at = pixels.Locate(members.item());
    const PoolBody::Patch patch = pool.PatchAt(at.y, at.x);
    const auto combine = [&](Values a, const Values& b) {
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) {
        const bool wins = b[k] > a[k] || (!pool.skips_nan && std::isnan(b[k]));
        a[k] = pool.average ? a[k] + b[k] : (wins ? b[k] : a[k]);
      }
      return a;
    };
    Values result;
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kCount; ++k) result[k] = pool.average ? 0 : LowestOf<T>();

    const int channels = pixels.channels.length();
    const auto width = static_cast<int>(pool.in.width);
    const auto columns = static_cast<int>(patch.columns.size());
    const int count = static_cast<int>(patch.rows.size()) * columns;
    input += ((at.n * pool.in.height + patch.rows.begin) * width + patch.columns.begin) * channels;
    for (int j = members.rank(); j < count; j += members.size()) {
      const T* pixel = input + (j / columns * width + j % columns) * channels + at.channel;
      result = combine(result, Widened(LoadPack<kCount>(pixel, at.left)));
    }
    result = members.Reduce(result, combine);
    if (!members.is_leader()) return;
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kCount; ++k) {
      if (pool.average) result[k] /= static_cast<float>(patch.divisor);
    }
    StorePack(Narrowed<T>(result), output + at.offset, at.left);
  }
};

}  // namespace skiff::ops
