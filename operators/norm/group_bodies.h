#pragma once

#include <cmath>

#include "operators/norm/bodies.h"

namespace skiff::ops {

// A batch whose samples have `groups` × `members` channels of `pixels` elements each.
struct Groups {
  int64_t groups, members, pixels;
  bool channels_last;
  float epsilon;
  bool saves_inverse;  // Whether it saves 1 / deviation instead of the variance.

  SKIFF_HOST_DEVICE int64_t channels() const { return groups * members; }

  SKIFF_HOST_DEVICE double Inverse(double variance) const {
    return 1 / std::sqrt(variance + epsilon);
  }
  SKIFF_HOST_DEVICE double Saved(double variance) const {
    return saves_inverse ? Inverse(variance) : variance;
  }
};

// Normalises one group of one sample.
struct GroupNormBody : Groups {
  int team_size() const { return TeamSizeFor({groups, members * pixels, 1}); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, const T* scale, const T* bias, T* y,
                                    T* mean, T* variance) const {
    const int64_t group = team.item();
    const int64_t sample = group / groups * channels() * pixels;
    const auto channel_of = [&](int64_t i) { return group % groups * members + i / pixels; };
    const auto offset_of = [&](int64_t i) {
      return sample + (channels_last ? i % pixels * channels() + channel_of(i)
                                     : channel_of(i) * pixels + i % pixels);
    };
    const Moments moments =
        MomentsOf(team, members * pixels, [&](int64_t i) { return x[offset_of(i)]; });
    const double inverse = Inverse(moments.variance);
    team.ForEach(members * pixels, [&](int64_t i) {
      const double normal = (x[offset_of(i)] - moments.mean) * inverse;
      y[offset_of(i)] = static_cast<T>(normal * (scale != nullptr ? scale[channel_of(i)] : 1) +
                                       (bias != nullptr ? bias[channel_of(i)] : 0));
    });
    if (!team.is_leader()) return;
    StoreIfWanted(mean, group, moments.mean);
    StoreIfWanted(variance, group, Saved(moments.variance));
  }
};

// Combines the means of one group's channels into the group's mean, in place. With `of_squares`,
// the result is the variance, and each channel then gets its gain, scale / deviation.
struct JoinChannelsBody : Groups {
  bool of_squares;

  int team_size() const { return TeamSizeFor({groups, members, 1}); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* means, const T* scale, T* saved) const {
    const int64_t group = team.item();
    means += group * members;
    const double mean =
        team.Sum(members, [&](int64_t i) { return means[i]; }) / static_cast<double>(members);
    team.ForEach(members, [&](int64_t i) {
      const double factor = scale != nullptr ? scale[group % groups * members + i] : 1;
      means[i] = static_cast<T>(of_squares ? factor * Inverse(mean) : mean);
    });
    if (team.is_leader()) StoreIfWanted(saved, group, of_squares ? Saved(mean) : mean);
  }
};

}  // namespace skiff::ops
