#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::cli {

// The losses of a run of any length, in bounded memory: a long run's are averaged in groups.
class LossCurve {
 public:
  // The steps rise from call to call.
  void Add(int64_t step, double loss);

  std::string ToSvg(std::string_view title) const;

 private:
  struct Group {
    double steps = 0, losses = 0;  // their sums
    int64_t count = 0;

    void Add(const Group& other);
    double step() const { return steps / static_cast<double>(count); }
    double loss() const { return losses / static_cast<double>(count); }
  };

  std::vector<Group> groups_;
  int64_t group_size_ = 1;
  int64_t last_step_ = 1;
};

}  // namespace skiff::cli
