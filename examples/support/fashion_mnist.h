#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/options.h"

namespace example {

// Zalando Research's pictures of clothes, as the Debian package dataset-fashion-mnist installs
// them.
class FashionMnist {
 public:
  static constexpr int kSide = 28;

  // `part` is "train" or "t10k".
  explicit FashionMnist(const std::string& part);

  int64_t size() const { return std::ssize(labels_); }

  // The items from `first` on, going round at the end: [count, 1, 28, 28] from 0 to 1, and
  // [count, 1]. The files are shuffled already.
  skiff::LoDTensor Images(int64_t first, int64_t count) const;
  skiff::LoDTensor Labels(int64_t first, int64_t count) const;

 private:
  std::vector<uint8_t> pixels_, labels_;
};

}  // namespace example
