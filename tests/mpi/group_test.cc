// Runs on three ranks. Each compares the group's training with its own on the whole batch.

#include <dlfcn.h>

#include <algorithm>
#include <functional>
#include <tuple>

#include "skiff/mpi.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

using namespace layers;  // NOLINT(google-build-using-namespace)
using op_test::Near;

constexpr int64_t kFeatures = 5;

LoDTensor Rows(const LoDTensor& tensor, int64_t first, int64_t end) {
  return op_test::Tabulate(tensor.dtype(), {end - first, tensor.dims()[1]}, [&](const Dims& at) {
    return op_test::At(tensor, {first + at[0], at[1]});
  });
}

Variable Apply(const std::string& type, const Variable& x, std::vector<AttrDesc> attrs = {}) {
  return x.builder().Append({type, {{"X", {x}}}, {}, std::move(attrs)})[0];
}

class GroupTest : public testing::Test {
 protected:
  // Its second layer is too large for a bucket.
  Variable Errors() {
    hidden = Tanh(nn::Fc(x, 520));
    return Square(nn::Fc(Tanh(nn::Fc(hidden, 512)), 2) - 1);
  }

  // The batches of 2 and 1 leave ranks with nothing.
  void ExpectSameAsAlone(const Variable& loss, const Place& place = CPUPlace{}) {
    Trainer alone(main, startup, loss);
    Trainer together(main, startup, loss,
                     {.place = place, .execution = {.threads = 1, .group = &group}});
    for (const int64_t size : {6, 7, 2, 1, 11}) {
      const LoDTensor batch = op_test::RandomTensor(DType::kFloat32, {size, kFeatures}, size);
      const auto [first, end] = group.ShareOf(size);
      const StepResult got = first < end ? together.Step({{"x", Rows(batch, first, end)}}, {hidden})
                                         : together.Follow({{"x", Rows(batch, 0, 1)}});
      const StepResult expected = alone.Step({{"x", batch}}, {hidden});
      EXPECT_NEAR(got.loss, expected.loss, 1e-5);
      if (first < end) {
        EXPECT_TRUE(Near(got.fetched[0], Rows(expected.fetched[0], first, end)));
      }
    }
    for (const std::string& name : alone.scope().Names())
      EXPECT_TRUE(Near(together.scope().Get(name).ToHost(), alone.scope().Get(name))) << name;
  }

  Trainer Together(const Variable& loss, uint64_t seed = 0) {
    return {main, startup, loss, {.execution = {.threads = 1, .seed = seed, .group = &group}}};
  }

  void ExpectRefused(const Variable& loss, const std::string& cause) {
    try {
      Together(loss);
      ADD_FAILURE() << "nothing was thrown";
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
    }
  }

  Group& group = JoinMpi();
  Program main, startup;
  Builder net{main, startup};
  Variable x = net.Data("x", {-1, kFeatures});
  Variable hidden = x;
};

TEST_F(GroupTest, SharesCoverABatchEvenly) {
  ASSERT_EQ(group.size(), 3);
  EXPECT_EQ(group.position().local_rank, group.rank());
  const Dims starts = {0, 3, 5, 7};
  EXPECT_EQ(group.ShareOf(7), std::pair(starts[group.rank()], starts[group.rank() + 1]));
}

TEST_F(GroupTest, TheOperatorsSumAndBroadcast) {
  const Variable sum = Apply("c_allreduce_sum", x);
  const Variable last = Apply("c_broadcast", x, {{"root", 2}});
  const Variable ranks = Apply("c_allreduce_sum", FillConstant(net, {1}, 1, DType::kInt64));
  const auto filled = [](double value) {
    return op_test::Tabulate(DType::kFloat32, {2, kFeatures}, [&](const Dims&) { return value; });
  };
  const Feeds feeds = {{"x", filled(1 << group.rank())}};
  const auto got = Executor(CPUPlace{}, {.group = &group}).Run(main, feeds, {sum, last, ranks});
  EXPECT_TRUE(Near(got[0], filled(1 + 2 + 4)));
  EXPECT_TRUE(Near(got[1], filled(4)));
  EXPECT_EQ(got[2].data<int64_t>()[0], 3);
  EXPECT_TRUE(Near(feeds.at("x"), filled(1 << group.rank())));
}

TEST_F(GroupTest, AMeanIsWeightedByWhatEachRankHas) {
  const Variable loss = Mean(Errors());
  Momentum(0.02f).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, GradientsAreSummedBeforeTheyAreClippedOrDecayed) {
  const Variable loss = Mean(Mean(ReduceSum(Errors(), {1})) / 2);
  Sgd(0.1f, {.clip_value = 0.05f, .clip_global_norm = 0.5f, .weight_decay = 0.1f}).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, ASumIsAddedUp) {
  const Variable loss = ReduceSum(Errors()) / 100 + ReduceSum(Square(hidden)) * 1e-4f;
  Sgd(0.1f).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, AQuotientIsWeightedByItsDivisor) {
  const Variable weights = Exp(Slice(x, {1}, {0}, {2}));
  const Variable loss = ReduceSum(Errors() * weights) / ReduceSum(weights);
  Sgd(0.02f).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, SamplesMayBeDividedBeforeTheyAreAddedUp) {
  const Variable weights = Exp(Slice(x, {1}, {0}, {2}));
  const Variable loss = ReduceSum(Errors() / ReduceSum(weights) * weights * 3);
  Sgd(0.02f).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, RefusesSamplesThatDependOnTheWholeBatch) {
  const Variable errors = Errors();
  const Variable loss = Mean(Square(errors - Mean(errors)));
  Sgd(0.1f).Minimize(loss);
  ExpectRefused(loss, "no mean or sum");
}

TEST_F(GroupTest, MeansMayBeAddedToEachOtherAndToAPenalty) {
  const Variable errors = Errors();
  const Variable loss = Mean(Square(net.Var("fc_0.w_0"))) + Mean(errors) + Mean(Square(hidden));
  Sgd(0.02f).Minimize(loss);
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, RefusesAnyOtherFunctionOfMeans) {
  const Variable loss = Sqrt(Mean(Errors()));
  Sgd(0.1f).Minimize(loss);
  ExpectRefused(loss, "no mean or sum");
}

TEST_F(GroupTest, RefusesMeansThatAreSplitDifferently) {
  const Variable other = net.Data("other", {-1, kFeatures});
  const Variable loss = Mean(Errors()) + Mean(nn::Fc(other, 1));
  Sgd(0.1f).Minimize(loss);
  Trainer trainer = Together(loss);
  const auto rows = [](int count) {
    return op_test::RandomTensor(DType::kFloat32, {count, kFeatures});
  };
  trainer.Step({{"x", rows(1 + group.rank())}, {"other", rows(2 + 2 * group.rank())}});
  EXPECT_THROW(trainer.Step({{"x", rows(1 + group.rank())}, {"other", rows(2)}}), Error);
  EXPECT_EQ(trainer.steps(), 1);
}

TEST_F(GroupTest, RefusesSyncBatchNormUnlessItsStatisticsAreFixed) {
  hidden = nn::BatchNorm(nn::Fc(x, 3));
  main.Edit([](ProgramDesc& desc) { desc.blocks[0].ops.back().type = "sync_batch_norm"; });
  const Variable loss = Mean(Square(hidden));
  const std::pair before(main, startup);
  Sgd(0.1f).Minimize(loss);
  ExpectRefused(loss, "sync_batch_norm");

  std::tie(main, startup) = before;
  Freeze(main, "batch_norm_0.w_1");
  Builder again(main, startup);
  Sgd(0.1f).Minimize(again.Var(loss));
  ExpectSameAsAlone(loss);
}

TEST_F(GroupTest, ARankMayHaveNoRows) {
  const Variable loss = Mean(x * net.Parameter("w", {1}, {.initializer = ConstantInit(2)}));
  Sgd(1).Minimize(loss);
  const LoDTensor own =
      op_test::Tabulate(DType::kFloat32, {group.rank(), kFeatures}, [](const Dims&) { return 3; });
  Trainer trainer = Together(loss);
  EXPECT_NEAR(trainer.Step({{"x", own}}).loss, 6, 1e-6);
  EXPECT_NEAR(trainer.scope().Get("w").data<float>()[0], 2 - 3, 1e-6);
}

TEST_F(GroupTest, RefusesALossThatNoWeightingMakesRight) {
  const Variable errors = Errors();
  const Variable mixed = ReduceSum(errors) + Mean(hidden);
  Sgd(0.1f).Minimize(mixed);
  ExpectRefused(mixed, "adds a sum");
  ExpectRefused(errors, "a value for each sample");
  Sgd(0.1f).Minimize(Mean(errors));
  ExpectRefused(mixed, "updated twice");
}

TEST_F(GroupTest, SmallGradientsShareABucket) {
  const Variable loss = Mean(Errors());
  Sgd(0.1f).Minimize(loss);
  // The count, the loss, the large gradient, and the five others together.
  const Trainer trainer = Together(loss);
  EXPECT_EQ(
      std::ranges::count(trainer.program().global_block().ops, "c_allreduce_sum", &OpDesc::type),
      4);
}

TEST_F(GroupTest, AllStartAndResumeFromRankZero) {
  const Variable loss = Mean(Errors());
  Adam(0.01f).Minimize(loss);
  Trainer alone(main, startup, loss);
  Trainer together = Together(loss, /*seed=*/static_cast<uint64_t>(group.rank()));
  const auto expect_same = [&] {
    EXPECT_EQ(together.steps(), alone.steps());
    for (const std::string& name : alone.scope().Names())
      EXPECT_TRUE(Near(together.scope().Get(name), alone.scope().Get(name), op_test::kExact));
  };
  expect_same();
  alone.Step({{"x", op_test::RandomTensor(DType::kFloat32, {4, kFeatures})}});
  together.Restore(group.rank() == 0 ? alone.Snapshot() : together.Snapshot());
  expect_same();
}

TEST_F(GroupTest, EachRankDrawsItsOwnDropout) {
  const Variable dropped = Dropout(nn::Fc(x, 64), 0.5f);
  const Variable loss = Mean(dropped);
  Sgd(0.1f).Minimize(loss);
  const Feeds feeds = {{"x", op_test::RandomTensor(DType::kFloat32, {1, kFeatures})}};
  const LoDTensor own = Together(loss).Step(feeds, {dropped}).fetched[0];
  LoDTensor first = own.Clone();
  group.Broadcast({first.address(), first.numel(), first.dtype()}, 0);
  EXPECT_EQ(static_cast<bool>(Near(own, first)), group.rank() == 0);
}

TEST_F(GroupTest, RefusesAProgramThatItCannotDistribute) {
  const Variable loss = Mean(Errors());
  ExpectRefused(loss, "no optimiser");
  Sgd(0.1f).Minimize(loss);
  Apply("c_allreduce_sum", x);
  ExpectRefused(loss, "c_allreduce_sum already");
}

#ifdef SKIFF_TEST_NCCL
TEST_F(GroupTest, ADeviceTrainsThroughNcclUntilTheLinkBreaks) {
  void* nccl = dlopen(SKIFF_TEST_NCCL, RTLD_NOW);
  ASSERT_NE(nccl, nullptr);
  const Variable loss = Mean(Errors());
  Momentum(0.02f).Minimize(loss);
  ExpectSameAsAlone(loss, op_test::TestPlace());

  *static_cast<bool*>(dlsym(nccl, "link_is_broken")) = true;
  EXPECT_TRUE(
      Throws(ErrorKind::kDevice, "the link to another GPU", [] { JoinMpi().CheckQueued(); }));
  EXPECT_EQ(*static_cast<int*>(dlsym(nccl, "aborts")), 1);
}
#endif

}  // namespace
}  // namespace skiff
