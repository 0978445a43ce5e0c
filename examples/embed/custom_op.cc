// An operator of the host's own, with a gradient of any order.

#include "custom_op.h"

#include <cmath>

namespace {

// Both its attributes and the work for one element.
struct Snake {
  float frequency;

  template <typename T>
  void operator()(int64_t i, const T* x, T* out) const {
    const T wave = std::sin(frequency * x[i]);
    out[i] = x[i] + wave * wave / frequency;
  }
};

void InferSnake(const Snake& attrs, skiff::InferContext& ctx) {
  if (attrs.frequency == 0) throw skiff::Error(skiff::ErrorKind::kValue, "frequency is 0");
  ctx.Output("Out", ctx.In("X"));
}

void EmitSnake(const Snake& attrs, skiff::Emitter& emit) {
  emit.Map(skiff::kFloats, emit.In("X").numel(), attrs, emit.In("X"), emit.Out("Out"));
}

// The slope is 1 + sin(2 f x). Being made of operators, it can be differentiated again.
void SnakeGrad(const Snake& attrs, skiff::Recipe& r) {
  r.Output("X@GRAD", r.In("Out@GRAD") * ((r.In("X") * (2 * attrs.frequency)).Then("sin") + 1));
}

}  // namespace

const skiff::OpRegistry& OpsWithSnake() {
  static const skiff::OpRegistry kOps = [] {
    skiff::OpRegistry ops = skiff::BuiltinOps();
    ops.Define<Snake>("snake", "X + sin²(frequency × X) / frequency.")
        .Types(skiff::kFloats)
        .In("X")
        .Out("Out")
        .Attr("frequency", &Snake::frequency, 1.0f)
        .Infer(InferSnake)
        .Kernel(EmitSnake)
        .Grad({.of = {"X"}, .reads = {"X"}})
        .Recipe(SnakeGrad);
    return ops;
  }();
  return kOps;
}
