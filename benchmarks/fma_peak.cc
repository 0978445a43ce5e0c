// Prints how many GFLOP/s one core reaches on nothing but multiply-adds in registers.

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kChains = 12;  // more than any core's units times their latency
constexpr int kTurns = 1 << 20;

double MeasureGflops() {
  const hn::ScalableTag<float> d;
  volatile float opaque = 0.5f;
  const auto factor = hn::Set(d, opaque);
  std::array<hn::Vec<decltype(d)>, kChains> chains;
  for (auto& x : chains) x = hn::Set(d, opaque);

  const auto start = std::chrono::steady_clock::now();
  for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll kChains
    for (auto& x : chains) x = hn::MulAdd(x, factor, factor);
  }
  for (const auto& x : chains) opaque = opaque + hn::GetLane(x);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return 2.0 * kChains * kTurns * static_cast<double>(hn::Lanes(d)) / time.count();
}

}  // namespace

int main() {
  double best = 0;
  for (int trial = 0; trial < 50; ++trial) best = std::max(best, MeasureGflops());
  std::cout << best << '\n';
}
