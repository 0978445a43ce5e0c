// The operators that startup programs fill weights with.

#include <utility>

#include "operators/common/axes.h"
#include "operators/train/bodies.h"
#include "operators/train/family.h"

namespace skiff::ops {
namespace {

struct Random {
  Dims shape;
  int64_t dtype, seed;
  float min, max, diag_val;  // of uniform_random
  int64_t diag_num, diag_step;
  float mean, deviation;  // of gaussian_random
};

void InferRandom(const Random& attrs, InferContext& ctx) {
  const auto dtype = static_cast<DType>(attrs.dtype);
  if (!IsFloat(dtype)) {
    Fail(ErrorKind::kType, "dtype is {}, expected {}", dtype, DTypeSet(kFloatsAndHalf));
  }
  Require(attrs.min <= attrs.max, "min is {}, which is above max, {}", attrs.min, attrs.max);
  std::optional<Shape> shape = IntsFrom(ctx, {"ShapeTensor", "ShapeTensorList"}, attrs.shape);
  if (shape) ctx.Output("Out", {dtype, *std::move(shape)});
}

template <typename Body>
void EmitRandom(const Random& attrs, Emitter& emit, const Body& body) {
  const Typed<int64_t> key = attrs.seed == 0 ? emit.RandomKey() : emit.Table(Dims{attrs.seed});
  emit.Map(kFloatsAndHalf, emit.Out("Out").numel(), body, emit.Out("Out"), key);
}

void EmitUniform(const Random& attrs, Emitter& emit) {
  EmitRandom(attrs, emit,
             UniformBody{attrs.min, attrs.max, attrs.diag_num, attrs.diag_step, attrs.diag_val});
}

template <bool kTruncated>
void EmitGaussian(const Random& attrs, Emitter& emit) {
  EmitRandom(attrs, emit, GaussianBody{attrs.mean, attrs.deviation, kTruncated});
}

OpDefiner<Random> DefineRandom(OpRegistry& ops, const char* type, const std::string& summary) {
  return ops.Define<Random>(type, summary + " A seed of 0 draws anew in each run.")
      .In("ShapeTensor", kIntsTensor)
      .In("ShapeTensorList", kIntsList)
      .Out("Out")
      .Attr("shape", &Random::shape, {})
      .Attr("dtype", &Random::dtype, static_cast<int64_t>(DType::kFloat32), Between(0, 63))
      .Attr("seed", &Random::seed, 0)
      .Random()
      .Infer(InferRandom);
}

}  // namespace

void RegisterRandom(OpRegistry& ops) {
  DefineRandom(ops, "uniform_random",
               "Uniform between min and max, except for diag_num elements of diag_val, with "
               "diag_step others between them.")
      .Attr("min", &Random::min, -1)
      .Attr("max", &Random::max, 1)
      .Attr("diag_num", &Random::diag_num, 0, AtLeast(0))
      .Attr("diag_step", &Random::diag_step, 0, Between(0, INT32_MAX))
      .Attr("diag_val", &Random::diag_val, 1)
      .Kernel(EmitUniform);

  DefineRandom(ops, "gaussian_random", "Normally distributed.")
      .Attr("mean", &Random::mean, 0)
      .Attr("std", &Random::deviation, 1, AtLeast(0))
      .Kernel(EmitGaussian<false>);

  DefineRandom(ops, "truncated_gaussian_random",
               "Normally distributed, within 2 × std of the mean.")
      .Attr("mean", &Random::mean, 0)
      .Attr("std", &Random::deviation, 1, AtLeast(0))
      .Kernel(EmitGaussian<true>);
}

}  // namespace skiff::ops
