#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(SpectralNorm, DividesByTheProductWithTheGivenVectors) {
  const LoDTensor weight = RandomTensor(kF32, {2, 3, 2}, 0, 0.5, 1);
  const LoDTensor u = RandomTensor(kF32, {3}, 1, 0.5, 1);
  const LoDTensor v = RandomTensor(kF32, {4}, 2, 0.5, 1);
  double sigma = 0;
  for (int64_t row = 0; row < 3; ++row) {
    for (int64_t column = 0; column < 4; ++column)
      sigma += At(u, {row}) * At(weight, {column / 2, row, column % 2}) * At(v, {column});
  }
  ExpectOut("spectral_norm", {{"Weight", weight}, {"U", u}, {"V", v}},
            {{"dim", 1}, {"power_iters", 0}},
            Tabulate(kF32, weight.dims(), [&](const Dims& i) { return At(weight, i) / sigma; }));
}

TEST(SpectralNorm, IteratesTowardsTheLargestSingularValue) {
  // From u = (1, 1), one step gives v = (3, 4) / 5, and so σ = |W v| = |(9, 16)| / 5.
  const double sigma = std::hypot(9, 16) / 5;
  EXPECT_TRUE(CheckOutput(
      {"spectral_norm",
       {{"Weight", Tensor({2, 2}, {3, 0, 0, 4})}, {"U", Vector({1, 1})}, {"V", Vector({0, 0})}},
       {},
       {{"Out", Tensor({2, 2}, {3 / sigma, 0, 0, 4 / sigma})}}}));
}

}  // namespace
}  // namespace skiff::op_test
