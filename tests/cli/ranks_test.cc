#include "executor/cli/train/ranks.h"

#include <gtest/gtest.h>

namespace skiff::cli {
namespace {

TEST(Ranks, TakeAGpuEachUnlessEachSeesOnlyItsOwn) {
  EXPECT_EQ(GpuOfRank(CUDAPlace{2}, /*local_rank=*/3, /*visible=*/8).device, 5);
  EXPECT_EQ(GpuOfRank(CUDAPlace{0}, /*local_rank=*/3, /*visible=*/1).device, 0);
}

}  // namespace
}  // namespace skiff::cli
