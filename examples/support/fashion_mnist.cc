#include "support/fashion_mnist.h"

#include <zlib.h>

#include <memory>
#include <stdexcept>

namespace example {
namespace {

constexpr int64_t kPixels = int64_t{FashionMnist::kSide} * FashionMnist::kSide;

// The `size` bytes after the header.
std::vector<uint8_t> Read(const std::string& name, int header, int64_t size) {
  const std::string path = "/usr/share/datasets/fashion-mnist/" + name + "-ubyte.gz";
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::vector<uint8_t> bytes(size);
  if (!file || gzseek(file.get(), header, SEEK_SET) != header ||
      gzfread(bytes.data(), bytes.size(), 1, file.get()) != 1) {
    throw std::runtime_error("cannot read " + path + "; install the package dataset-fashion-mnist");
  }
  return bytes;
}

}  // namespace

FashionMnist::FashionMnist(const std::string& part) {
  const int64_t count = part == "train" ? 60'000 : 10'000;
  pixels_ = Read(part + "-images-idx3", 16, count * kPixels);
  labels_ = Read(part + "-labels-idx1", 8, count);
}

skiff::LoDTensor FashionMnist::Images(int64_t first, int64_t count) const {
  skiff::LoDTensor images(skiff::DType::kFloat32, {count, 1, kSide, kSide});
  float* pixel = images.data<float>().data();
  for (int64_t item = first; item < first + count; ++item) {
    const uint8_t* bytes = &pixels_[item % labels_.size() * kPixels];
    for (int64_t i = 0; i < kPixels; ++i) *pixel++ = static_cast<float>(bytes[i]) / 255;
  }
  return images;
}

skiff::LoDTensor FashionMnist::Labels(int64_t first, int64_t count) const {
  skiff::LoDTensor labels(skiff::DType::kInt64, {count, 1});
  for (int64_t& label : labels.data<int64_t>()) label = labels_[first++ % labels_.size()];
  return labels;
}

}  // namespace example
