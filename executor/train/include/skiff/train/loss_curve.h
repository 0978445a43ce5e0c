#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace skiff::train {

// Values from 0 to 1, each after a number of steps.
struct Metric {
  std::string name;
  std::vector<std::pair<int64_t, double>> points{};
};

// Plots the losses of a run. In a long run it averages neighbouring steps, so its memory is
// bounded. It is a value, which any number of threads may read while none adds to it.
class LossCurve {
 public:
  // `step` must be larger than in the previous call.
  void Add(int64_t step, double loss);

  // Returns the contents of an SVG file.
  std::string ToSvg(std::string_view title, const Metric& metric = {}) const;

 private:
  struct Group {
    double steps = 0, losses = 0;  // summed over the group
    int64_t count = 0;

    void Add(const Group& other);
    double step() const { return steps / static_cast<double>(count); }
    double loss() const { return losses / static_cast<double>(count); }
  };

  std::vector<Group> groups_;
  int64_t group_size_ = 1;
  int64_t last_step_ = 1;
};

}  // namespace skiff::train
#pragma GCC visibility pop
