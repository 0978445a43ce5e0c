// The overlap of polygons, for suppressing the outlines that text detectors find.

#pragma once

#include <span>
#include <vector>

namespace skiff::ops {

// A polygon whose edges do not cross. It may be concave, and may run either way round.
class Polygon {
 public:
  // `corners` is x and y of each corner in turn.
  template <typename T>
  explicit Polygon(std::span<const T> corners) : corners_(corners.begin(), corners.end()) {}

  // Intersection over union. Unlike that of a box, it never counts a far pixel.
  double Overlap(const Polygon& other, double /*pixel*/) const;

 private:
  struct Edge;

  Edge EdgeFrom(size_t index) const;
  double Area() const;

  std::vector<double> corners_;
};

}  // namespace skiff::ops
