// comparisons/embedding/ exchanges tensors with NumPy itself.

#include "executor/dlpack_versioned.h"
#include "tests/embed/network.h"

namespace skiff {
namespace {

class DLPack : public testing::Test {
 protected:
  Floats values = {0, 1, 2, 3, 4, 5, 6};
  Dims dims = {2, 1, 3};
  Dims strides = {3, 99, 1};
  int deletions = 0;
  DLManagedTensor managed{
      {values.data(), {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, dims.data(), strides.data(), 4},
      &deletions,
      [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
};

TEST_F(DLPack, SharesTheElementsUntilTheLastCopyGoes) {
  DLManagedTensor* passed_on = nullptr;
  {
    const LoDTensor tensor = FromDLPack(&managed);
    EXPECT_EQ(tensor.dims(), dims);
    EXPECT_EQ(tensor.address(), &values[1]);
    passed_on = ToDLPack(tensor);
  }
  EXPECT_EQ(deletions, 0);
  const DLTensor& out = passed_on->dl_tensor;
  EXPECT_EQ(out.data, &values[1]);
  EXPECT_EQ(Dims(out.shape, out.shape + out.ndim), dims);
  EXPECT_EQ(Dims(out.strides, out.strides + out.ndim), (Dims{3, 3, 1}));
  EXPECT_EQ(out.dtype.code, kDLFloat);
  EXPECT_EQ(out.dtype.bits, 32);
  passed_on->deleter(passed_on);
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPack, LeavesWhatItRefusesWithTheCaller) {
  const auto take = [&] { FromDLPack(&managed); };
  strides = {1, 1, 2};
  EXPECT_TRUE(Throws(ErrorKind::kValue, "contiguous", take));
  managed.dl_tensor.dtype = {kDLUInt, 16, 1};
  EXPECT_TRUE(Throws(ErrorKind::kType, "code 1", take));
  managed.dl_tensor.dtype = {kDLFloat, 32, 1};
  managed.dl_tensor.device.device_type = kDLVulkan;
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "device type 7", take));
  managed.dl_tensor.shape = nullptr;
  EXPECT_TRUE(Throws(ErrorKind::kValue, "no shape", take));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "null", [] { FromDLPack(nullptr); }));
  EXPECT_EQ(deletions, 0);
}

TEST_F(DLPack, SharesAVersionedTensorUnlessItIsReadOnly) {
  DLManagedTensorVersioned versioned{
      {1, 3},
      &deletions,
      [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      /*flags=*/0,
      managed.dl_tensor};
  DLManagedTensorVersioned* passed_on = ToDLPackVersioned(FromDLPackVersioned(&versioned));
  EXPECT_EQ(passed_on->version.major, 1);
  EXPECT_EQ(passed_on->flags, 0);
  EXPECT_EQ(passed_on->dl_tensor.data, &values[1]);
  EXPECT_EQ(deletions, 0);
  passed_on->deleter(passed_on);
  EXPECT_EQ(deletions, 1);

  versioned.flags = 1;
  const LoDTensor copy = FromDLPackVersioned(&versioned);
  EXPECT_EQ(deletions, 2);
  EXPECT_NE(copy.address(), &values[1]);
  EXPECT_EQ(Elements(copy), (Floats{1, 2, 3, 4, 5, 6}));

  versioned.version.major = 2;
  EXPECT_TRUE(
      Throws(ErrorKind::kUnsupported, "version 2", [&] { FromDLPackVersioned(&versioned); }));
  EXPECT_EQ(deletions, 2);
}

TEST_F(DLPack, KeepsATensorOnItsDevice) {
  const LoDTensor there = CopyTo(op_test::TestPlace(), LoDTensor::From({7}, values));
  DLManagedTensor* exported = ToDLPack(there);
  EXPECT_EQ(exported->dl_tensor.device.device_type, kDLCUDA);
  const LoDTensor back = FromDLPack(exported);
  EXPECT_EQ(back.address(), there.address());
  EXPECT_EQ(Elements(back.ToHost()), values);
}

}  // namespace
}  // namespace skiff
