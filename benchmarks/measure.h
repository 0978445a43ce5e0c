// What the benchmarks in C++ share.

#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "skiff/skiff.h"

namespace skiff {

template <typename Function>
double Microseconds(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

inline LoDTensor Halves(const Dims& dims) {
  LoDTensor tensor(DType::kFloat32, dims);
  std::ranges::fill(tensor.data<float>(), 0.5f);
  return tensor;
}

// Returns the name of its end. No pass can shorten it.
inline std::string AppendChain(Program& main, int length) {
  Program startup;
  Builder net(main, startup);
  const Variable input = net.Data("x", {-1, 8});
  Variable x = input;
  for (int i = 0; i < length; i += 4) x = layers::Relu(x * 0.5f + input) * input;
  return x.name();
}

}  // namespace skiff
