// The matrix product's tiles and packing on narrow integers, with a kernel of the test's own.

#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <vector>

#include "operators/cpu/gemm/tiles-inl.h"

namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// It has a scale for each row, and multiplies the members of a group one after the other.
template <typename T>
struct IntegerKernel {
  using Left = T;
  using Right = T;
  using Sum = int32_t;

  template <typename D>
  static auto Start(D /*d*/, const float* /*bias*/) {
    return hn::Zero(hn::RebindToSigned<D>());
  }
  template <typename D>
  static auto Broadcast(D /*d*/, const T* left) {
    int32_t group = 0;
    std::memcpy(&group, left, sizeof(group));
    return hn::Set(hn::RebindToSigned<D>(), group);
  }
  template <typename D>
  static auto Load(D /*d*/, const T* right) {
    std::array<int32_t, hn::MaxLanes(D())> groups{};
    std::memcpy(groups.data(), right, sizeof(groups));
    return hn::LoadU(hn::RebindToSigned<D>(), groups.data());
  }
  template <typename V>
  static V MulAdd(V left, V right, V sums) {
    constexpr int kBits = 8 * sizeof(T);
    for (int shift = 0; shift < 32; shift += kBits) {
      const auto member = [&](V v) {
        return hn::ShiftRight<32 - kBits>(hn::ShiftLeftSame(v, shift));
      };
      sums = hn::Add(sums, hn::Mul(member(left), member(right)));
    }
    return sums;
  }
  template <typename D, typename V>
  auto Result(D d, V sums, int64_t row, int64_t /*column*/, const float* bias) const {
    return hn::MulAdd(hn::ConvertTo(d, sums), hn::Set(d, scales[row]), hn::LoadU(d, bias));
  }

  const float* scales;
};

// The operands are small and the scales are powers of 2, so every result is exact in float.
template <typename T>
void ExpectExactProduct(int64_t rows, int64_t depth, int64_t columns) {
  std::mt19937 random(static_cast<uint32_t>(depth));
  const auto draw = [&] { return static_cast<T>(static_cast<int>(random() % 15) - 7); };
  const int64_t padded = PaddedDepth<T>(depth);
  std::vector<T> x(rows * padded);
  std::vector<T> y(depth * columns);
  std::vector<float> bias(columns);
  std::ranges::generate(x, draw);  // The padding of the panels cancels that of these rows.
  std::ranges::generate(y, draw);
  std::ranges::generate(bias, draw);
  std::vector<const T*> starts;
  std::vector<float> scales;
  for (int64_t row = 0; row < rows; ++row) {
    starts.push_back(&x[row * padded]);
    scales.push_back(row % 2 == 0 ? 0.5f : 2);
  }

  const std::vector<Panel> panels = SplitIntoPanels(padded, columns);
  std::vector<T> packed(panels.back().offset + padded * panels.back().width());
  for (const Panel& panel : panels)
    PackPanel<T>({y.data(), depth, columns, false}, panel, packed.data());
  std::vector<float> out(rows * columns, std::numeric_limits<float>::quiet_NaN());
  MultiplyPanels(IntegerKernel<T>{scales.data()}, LeftMatrix<T>{starts, padded},
                 RightMatrix<T>{packed.data(), panels},
                 {out.data(), columns, bias.data(), nullptr, {Activation::Form::kRelu}});

  for (int64_t i = 0; i < rows * columns; ++i) {
    int sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += starts[i / columns][k] * y[k * columns + i % columns];
    const float expected = static_cast<float>(sum) * scales[i / columns] + bias[i % columns];
    ASSERT_EQ(out[i], std::max(expected, 0.0f)) << i << " of " << rows << " × " << columns;
  }
}

TEST(TypedGemm, PadsTheDepthToWholeGroupsAndRescalesEachRow) {
  for (const int64_t depth : {1, 6, 7, 8}) {
    ExpectExactProduct<int16_t>(19, depth, 13);
    ExpectExactProduct<int8_t>(5, depth, 22);
  }
}

TEST(TypedGemm, CutsADeepProductBetweenGroups) {
  ExpectExactProduct<int16_t>(2, 70'001, 3);
  ExpectExactProduct<int8_t>(2, 140'003, 3);
}

}  // namespace
}  // namespace skiff::ops::cpu::HWY_NAMESPACE
