#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/tensor.h"

namespace example {

// Zalando Research's pictures of clothes, as the Debian package dataset-fashion-mnist installs
// them.
class FashionMnist {
 public:
  static constexpr int kSide = 28;

  // `part` is "train", with 60,000 items, or "t10k", with 10,000.
  explicit FashionMnist(const std::string& part);

  // The items from `first` on, going round at the end: [count, 1, 28, 28] from 0 to 1, and
  // [count, 1]. The files are shuffled already.
  skiff::LoDTensor Images(int64_t first, int64_t count) const;
  skiff::LoDTensor Labels(int64_t first, int64_t count) const;

 private:
  std::vector<uint8_t> pixels_, labels_;
};

}  // namespace example
