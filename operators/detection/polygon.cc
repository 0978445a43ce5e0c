// A polygon is the signed sum of the regions under its edges: those that run to the right count
// one way, and the others the opposite way. The region under two edges at once is that under the
// lower one, so an intersection is a sum over pairs of edges, with no outline to construct.

#include "operators/detection/polygon.h"

#include <algorithm>
#include <cmath>

namespace skiff::ops {

struct Polygon::Edge {
  double x1, y1, x2, y2;

  double HeightAt(double x) const { return y1 + (y2 - y1) * (x - x1) / (x2 - x1); }

  // The integral of the lower of the two edges where both exist, negated if they run opposite ways.
  double AreaUnderBoth(const Edge& other) const {
    const double left = std::max(std::min(x1, x2), std::min(other.x1, other.x2));
    const double right = std::min(std::max(x1, x2), std::max(other.x1, other.x2));
    if (left >= right) return 0;
    // min(f, g) = (f + g - |f - g|) / 2, and each of those has a simple mean.
    const double a = HeightAt(left) - other.HeightAt(left);
    const double b = HeightAt(right) - other.HeightAt(right);
    const double gap = a * b >= 0 ? std::abs(a + b) / 2 : (a * a + b * b) / std::abs(a - b) / 2;
    const double middle = (left + right) / 2;
    const double area = (HeightAt(middle) + other.HeightAt(middle) - gap) / 2 * (right - left);
    return (x1 < x2) == (other.x1 < other.x2) ? area : -area;
  }
};

Polygon::Edge Polygon::EdgeFrom(size_t index) const {
  const size_t next = (index + 2) % corners_.size();
  return {corners_[index], corners_[index + 1], corners_[next], corners_[next + 1]};
}

double Polygon::Area() const {
  double sum = 0;
  for (size_t i = 0; i < corners_.size(); i += 2) {
    const Edge edge = EdgeFrom(i);
    sum += (edge.x2 - edge.x1) * (edge.y1 + edge.y2) / 2;
  }
  return std::abs(sum);
}

double Polygon::Overlap(const Polygon& other, double /*pixel*/) const {
  // Polygons that are apart must have no overlap at all, whatever the sum's rounding leaves.
  constexpr double kRounding = 1e-9;
  double sum = 0;
  for (size_t i = 0; i < corners_.size(); i += 2) {
    for (size_t j = 0; j < other.corners_.size(); j += 2)
      sum += EdgeFrom(i).AreaUnderBoth(other.EdgeFrom(j));
  }
  const double own = Area();
  const double others = other.Area();
  const double shared = std::min({std::abs(sum), own, others});
  return shared > kRounding * (own + others) ? shared / (own + others - shared) : 0;
}

}  // namespace skiff::ops
