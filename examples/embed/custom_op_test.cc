#include "custom_op.h"

#include <skiff/op_test.h>
#include <skiff/skiff.h>

#include <cmath>
#include <numbers>

namespace skiff::op_test {
namespace {

TEST(Snake, HasItsValueAndTwoDerivatives) {
  const LoDTensor x = RandomTensor(DType::kFloat32, {2, 3, 4, 5});
  const LoDTensor out = Tabulate(x.dtype(), x.dims(), [&](const Dims& i) {
    return At(x, i) + (1 - std::cos(6 * At(x, i))) / 6;
  });
  const OpCase test{"snake", {{"X", x}}, {{"frequency", 3.0f}}, {{"Out", out}}};
  EXPECT_TRUE(CheckOutput(test, OpsWithSnake()));
  EXPECT_TRUE(CheckGrad(test, OpsWithSnake()));
  EXPECT_TRUE(CheckDoubleGrad(test, OpsWithSnake()));
  EXPECT_TRUE(CheckRefused({"snake", {{"X", x}}, {{"frequency", 0.0f}}}, ErrorKind::kValue,
                           "frequency is 0", OpsWithSnake()));
}

TEST(Snake, RunsInAModel) {
  Program program, startup;
  Builder net(program, startup, OpsWithSnake());
  net.Append({"snake", {{"X", {net.Data("x", {1})}}}});
  const Model model(program, {}, {.execution = {.ops = &OpsWithSnake()}});
  const float x = std::numbers::pi_v<float> / 2;
  EXPECT_FLOAT_EQ(model.Run({{"x", LoDTensor::From<float>({1}, {x})}})[0].data<float>()[0], x + 1);
}

}  // namespace
}  // namespace skiff::op_test
