// Ranking boxes by score, and dropping those that a better one covers.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace skiff::ops {

// `pixel` is 1 where the far corner is a pixel inside the box, and 0 for exact corners.
template <typename T>
struct Box {
  static Box At(const T* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }

  T Area(T pixel) const { return x2 < x1 || y2 < y1 ? 0 : (x2 - x1 + pixel) * (y2 - y1 + pixel); }

  // Intersection over union.
  T Overlap(const Box& other, T pixel) const {
    if (other.x1 > x2 || other.x2 < x1 || other.y1 > y2 || other.y2 < y1) return 0;
    const T shared = (std::min(x2, other.x2) - std::max(x1, other.x1) + pixel) *
                     (std::min(y2, other.y2) - std::max(y1, other.y1) + pixel);
    return shared / (Area(pixel) + other.Area(pixel) - shared);
  }

  T x1, y1, x2, y2;
};

template <typename T>
struct Candidate {
  T score;
  int64_t index;
};

// Sorts by descending score, with NaN last and ties broken by the lower index, and keeps the first
// `max_count`. A negative `max_count` keeps all.
template <typename T>
void KeepBest(std::vector<Candidate<T>>& candidates, int64_t max_count) {
  const auto precedes = [](const Candidate<T>& a, const Candidate<T>& b) {
    if (a.score > b.score || a.score < b.score) return a.score > b.score;
    return std::isnan(a.score) != std::isnan(b.score) ? std::isnan(b.score) : a.index < b.index;
  };
  if (max_count >= 0 && max_count < std::ssize(candidates)) {
    std::ranges::nth_element(candidates, candidates.begin() + max_count, precedes);
    candidates.resize(static_cast<size_t>(max_count));
  }
  std::ranges::sort(candidates, precedes);
}

// Greedy suppression, for boxes or polygons that are offered from the best to the worst.
template <typename T, typename Outline = Box<T>>
class Suppressor {
 public:
  // Each box that is kept multiplies the threshold by `eta`, as long as the threshold is above 0.5.
  Suppressor(float threshold, float eta, bool normalized)
      : threshold_(threshold), eta_(eta), pixel_(normalized ? 0 : 1) {}

  bool Keeps(const Outline& box) {
    const auto is_apart = [&](const Outline& kept) {
      return box.Overlap(kept, pixel_) <= threshold_;
    };
    if (!std::ranges::all_of(kept_, is_apart)) return false;
    kept_.push_back(box);
    if (eta_ < 1 && threshold_ > 0.5) threshold_ *= eta_;
    return true;
  }

 private:
  T threshold_, eta_, pixel_;
  std::vector<Outline> kept_;
};

}  // namespace skiff::ops
