// Dims, LoDs, tensors, scopes, attributes and threads.

#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <thread>

#include "framework/sharing_trial.h"
#include "skiff/attribute.h"
#include "skiff/scope.h"
#include "skiff/threads.h"
#include "tests/support.h"

namespace skiff {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

TEST(Dim, CarriesUnknownAlong) {
  EXPECT_EQ((Dim(7) + 1) * 3 / 5 - 1, Dim(3));
  EXPECT_EQ(Dim(-7) / 2, Dim(-4));
  EXPECT_FALSE(((Dim() + 1) * 3 / 5 - 1).known());
  EXPECT_TRUE(Dim().MayBe(3));
  EXPECT_FALSE(Dim().Is(3));
  EXPECT_FALSE(Dim(4).MayBe(3));
  EXPECT_EQ(ToString(ToShape(Dims{-1, 3})), "[?, 3]");
}

TEST(Dim, RefusesOverflow) {
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overflows", [] { Dim(kHuge) + 1; }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overflows", [] { Dim(kHuge) * 2; }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overflows", [] { Numel(Dims{0, kHuge, 2}); }));
  EXPECT_EQ(Numel(Shape{Dim(), 0}), Dim(0));
}

TEST(LoD, ConvertsBetweenLengthsAndOffsets) {
  const LoD lod = LoD::FromLengths({{2, 1}, {3, 0, 4}});
  EXPECT_EQ(lod, LoD::FromOffsets({{0, 2, 3}, {0, 3, 3, 7}}));
  EXPECT_EQ(lod.rows(), 7);
  EXPECT_EQ(ToString(lod), "[[2, 1], [3, 0, 4]]");
}

TEST(LoD, RefusesLevelsThatDoNotFit) {
  EXPECT_TRUE(Throws(ErrorKind::kValue, "start at 0", [] { LoD::FromOffsets({{1, 2}}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "decrease", [] { LoD::FromOffsets({{0, 2, 1}}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "negative", [] { LoD::FromLengths({{2, -1}}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "covers 2 sequences", [] { LoD::FromLengths({{2}, {1, 1, 1}}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "add up to 3, but the tensor has 4 rows",
                     [] { LoDTensor(DType::kBool, {4, 2}).WithLengths({1, 2}); }));
}

TEST(LoDTensor, CopiesShareAndClonesDoNot) {
  LoDTensor tensor = LoDTensor::From<float>({2}, {1, 2});
  const LoDTensor shared = tensor.WithLengths({1, 1});
  const LoDTensor clone = shared.Clone();
  tensor.data<float>()[0] = 5;
  EXPECT_EQ(Elements(shared), (Floats{5, 2}));
  EXPECT_EQ(Elements(clone), (Floats{1, 2}));
  EXPECT_EQ(clone.lod(), shared.lod());
  EXPECT_TRUE(tensor.lod().empty());
}

TEST(LoDTensor, BorrowsAlignedMemory) {
  Floats memory = {1, 2, 3};
  LoDTensor::Borrow(DType::kFloat32, {3}, memory.data()).data<float>()[2] = 7;
  EXPECT_EQ(memory[2], 7);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "aligned", [&] {
    LoDTensor::Borrow(DType::kFloat32, {1}, reinterpret_cast<char*>(memory.data()) + 1);
  }));
}

TEST(LoDTensor, RefusesWhatItCannotHold) {
  EXPECT_TRUE(Throws(ErrorKind::kValue, "[-1]", [] { LoDTensor(DType::kInt32, {-1}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overflows", [] { LoDTensor(DType::kInt32, {kHuge}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "takes 2 values, not 1", [] { LoDTensor::From<float>({2}, {1}); }));
  EXPECT_TRUE(Throws(ErrorKind::kType, "holds int32, not float32",
                     [] { LoDTensor(DType::kInt32, {1}).data<float>(); }));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "Paddle type 23",
                     [] { LoDTensor(static_cast<DType>(23), {1}); }));
}

TEST(LoDTensor, CastSaturatesAndKeepsLongs) {
  const auto floats = LoDTensor::From<float>({4}, {-1e20f, -2.7f, 1e20f, std::nanf("")});
  EXPECT_EQ(Elements<int32_t>(floats.Cast(DType::kInt32)),
            (std::vector<int32_t>{INT32_MIN, -2, INT32_MAX, 0}));
  EXPECT_EQ(Elements<int64_t>(LoDTensor::From<int64_t>({1}, {kHuge - 1}).Cast(DType::kInt64)),
            Dims{kHuge - 1});
}

TEST(Float16, HasTheBitsOfTheStandard) {
  EXPECT_EQ(std::bit_cast<uint16_t>(Float16(1.0)), 0x3C00);
  EXPECT_EQ(std::bit_cast<uint16_t>(Float16(-65504.0)), 0xFBFF);
  EXPECT_EQ(std::bit_cast<uint16_t>(Float16(0x1p-24)), 0x0001);
  EXPECT_EQ(static_cast<float>(Float16(2049.0)), 2048);  // a tie goes to even
  EXPECT_TRUE(std::isinf(static_cast<float>(Float16(1e5))));
}

TEST(Scope, VersionsEachAssignment) {
  Scope scope;
  EXPECT_EQ(scope.Version("w"), 0U);
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "\"w\" has no value", [&] { scope.Get("w"); }));
  scope.Set("w", {});
  const uint64_t first = scope.Version("w");
  scope.Set("b", {});
  EXPECT_EQ(scope.Version("w"), first);
  scope.Set("w", {});
  EXPECT_NE(scope.Version("w"), first);
  EXPECT_EQ(scope.Names(), (Names{"b", "w"}));
}

TEST(Attribute, ConvertsAmongIntegersButNotToFloats) {
  EXPECT_TRUE(AttributeAs<bool>(1));
  EXPECT_EQ(AttributeAs<int64_t>(true), 1);
  EXPECT_EQ(AttributeAs<Dims>(std::vector<int32_t>{1, -2}), (Dims{1, -2}));
  EXPECT_EQ(AttributeAs<float>(0.5), 0.5f);
  EXPECT_EQ(AttributeAs<double>(Scalar{int64_t{3}}), 3);
  EXPECT_TRUE(Throws(ErrorKind::kType, "INT, expected FLOAT", [] { AttributeAs<float>(1); }));
  EXPECT_TRUE(Throws(ErrorKind::kType, "FLOAT, expected INT", [] { AttributeAs<int64_t>(1.0f); }));
  EXPECT_TRUE(Throws(ErrorKind::kType, "INT, expected INTS", [] { AttributeAs<Dims>(1); }));
}

TEST(Threads, CoverEachItemOnceWithWorkersOfTheirOwn) {
  const int count = Threads::Resolve(0);
  Threads threads(count);
  std::vector<int> visits(10'000);
  std::vector<std::atomic<int>> busy(static_cast<size_t>(count));
  threads.ParallelFor(std::ssize(visits), 1000, [&](int64_t begin, int64_t end, int worker) {
    EXPECT_EQ(++busy.at(static_cast<size_t>(worker)), 1);
    for (int64_t i = begin; i < end; ++i) ++visits[static_cast<size_t>(i)];
    --busy.at(static_cast<size_t>(worker));
  });
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

TEST(SharingTrial, FollowsWhicheverWayIsFaster) {
  SharingTrial trial;
  const auto shared_runs = [&](int alone, int shared) {
    int count = 0;
    for (int run = 0; run < 1280; ++run) {
      const bool shares = trial.Begin(&trial);
      trial.End(std::chrono::microseconds(shares ? shared : alone));
      count += shares ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(shared_runs(500, 400), 1200);
  EXPECT_LT(shared_runs(500, 900), 80);
}

TEST(SharingTrial, NeverComparesDifferentJobs) {
  SharingTrial trial;
  const std::array<int, 2> jobs{};
  for (size_t run = 0; run < 100; ++run) {
    EXPECT_FALSE(trial.Begin(&jobs.at(run % 2)));
    trial.End(std::chrono::microseconds(100 - run));
  }
}

TEST(Threads, KeepSmallWorkOnTheCaller) {
  Threads threads(0);
  std::vector<std::thread::id> callers;
  threads.ParallelFor(100, 1, [&](int64_t /*begin*/, int64_t /*end*/, int /*worker*/) {
    callers.push_back(std::this_thread::get_id());
  });
  EXPECT_EQ(callers, std::vector{std::this_thread::get_id()});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "thread count", [] { Threads(-1); }));
}

}  // namespace
}  // namespace skiff
