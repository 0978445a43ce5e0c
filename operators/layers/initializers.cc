#include <algorithm>
#include <cmath>

#include "framework/check.h"
#include "skiff/nn.h"

namespace skiff {
namespace {

struct Fans {
  double in, out;
};

Fans FansOf(const Dims& dims) {
  if (dims.size() < 2) return FansOf({Numel(dims), Numel(dims)});
  const auto first = static_cast<double>(dims[0]);
  const auto second = static_cast<double>(dims[1]);
  if (dims.size() == 2) return {first, second};
  const auto window = static_cast<double>(Numel(std::span(dims).subspan(2)));
  return {second * window, first * window};
}

// A uniform distribution on [-a, a] has the variance a² / 3.
OpDesc WithVarianceTwoOver(double fan, const Dims& dims) {
  const auto limit = static_cast<float>(std::sqrt(6 / std::max(fan, 1.0)));
  return UniformInit(-limit, limit)(dims);
}

}  // namespace

Initializer UniformInit(float low, float high) {
  Require(low <= high, "UniformInit: low is {}, which is above high, {}", low, high);
  return [=](const Dims& /*dims*/) {
    return OpDesc{.type = "uniform_random", .attrs = {{"min", low}, {"max", high}}};
  };
}

Initializer NormalInit(float mean, float deviation) {
  Require(deviation >= 0, "NormalInit: deviation is {}, expected at least 0", deviation);
  return [=](const Dims& /*dims*/) {
    return OpDesc{.type = "gaussian_random", .attrs = {{"mean", mean}, {"std", deviation}}};
  };
}

Initializer XavierInit() {
  return [](const Dims& dims) {
    const Fans fans = FansOf(dims);
    return WithVarianceTwoOver(fans.in + fans.out, dims);
  };
}

Initializer KaimingInit() {
  return [](const Dims& dims) { return WithVarianceTwoOver(FansOf(dims).in, dims); };
}

}  // namespace skiff
