// The checks that only a caller of the library can reach. tests/cli/ covers the file formats.

#include <gtest/gtest.h>

#include "skiff/data/data_set.h"
#include "skiff/data/npy.h"
#include "skiff/data/picture.h"
#include "tests/support.h"

namespace skiff::data {
namespace {

std::vector<float> FloatsOf(const LoDTensor& tensor) {
  return {tensor.data<float>().begin(), tensor.data<float>().end()};
}

TEST(Picture, IsNormalizedAfterTheChannelsAreSwapped) {
  LoDTensor picture = LoDTensor::From<float>({1, 3, 1, 1}, {1, 2, 3});
  Normalize(picture, {.bgr = true, .mean = {1, 0, 0}, .stddev = {2}});
  EXPECT_EQ(FloatsOf(picture), (std::vector<float>{1, 1, 0.5}));

  EXPECT_TRUE(Throws(ErrorKind::kValue, "NormalizeOptions::stddev is 0 for channel 1",
                     [&] { Normalize(picture, {.bgr = true, .stddev = {2, 0, 2}}); }));
  EXPECT_EQ(FloatsOf(picture), (std::vector<float>{1, 1, 0.5}));
}

TEST(Picture, OtherTensorsAreRefused) {
  LoDTensor list = LoDTensor::From<float>({2}, {1, 2});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "[1, C, H, W]", [&] { Resize(list, 2, 2); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "[1, C, H, W]", [&] { Normalize(list, {}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "cannot be drawn", [&] { EncodePngs(list); }));
}

TEST(DataSet, CutsAnArrayIntoBatches) {
  const Feeds inputs = {{"x", DecodeNpy(EncodeNpy(LoDTensor::From<float>({3}, {1, 2, 3})))}};
  DataSet batches(inputs, {.batch_size = 2, .shuffle = false});
  EXPECT_EQ(batches.steps_per_epoch(), 2);
  EXPECT_EQ(FloatsOf(batches.Batch(3).at("x")), std::vector<float>{3});
  EXPECT_EQ(FloatsOf(batches.Batch(0).at("x")), (std::vector<float>{1, 2}));
  EXPECT_EQ(FloatsOf(batches.Batch(0, 1, 2).at("x")), std::vector<float>{2});

  EXPECT_TRUE(Throws(ErrorKind::kValue, "no samples", [&] { batches.Batch(1, 0, 2); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "no samples", [&] { batches.Batch(-1); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "DataSetOptions::batch_size is 0",
                     [&] { const DataSet none(inputs, {.batch_size = 0}); }));
}

}  // namespace
}  // namespace skiff::data
