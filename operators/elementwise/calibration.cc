#include "operators/elementwise/calibration.h"

#include "framework/check.h"
#include "skiff/shape.h"

namespace skiff::ops {

Term AbsMax(const Term& x, int64_t axis) {
  Require(axis <= 1, "attribute quant_axis is {}, expected 0 or 1 to find the scales", axis);
  Term size = x.Then("abs");
  if (axis == 1) size = size.Then("reduce_max", {{"dim", Dims{0}}});
  const Term rows = size.Then("reshape2", {{"shape", Dims{axis < 0 ? 1 : 0, -1}}});
  return rows.Then("reduce_max", {{"dim", Dims{1}}});
}

Term UpdateMovingAverage(const Term& value, float rate) {
  Recipe& r = value.recipe();
  Require(r.In("InAccum") && r.In("InState"),
          "is_test is false, which needs the inputs InAccum and InState");
  const Term sum = r.In("InAccum") * rate + value;
  const Term count = r.In("InState") * rate + 1;
  r.Output("OutAccum", sum);
  r.Output("OutState", count);
  return sum / count;
}

}  // namespace skiff::ops
