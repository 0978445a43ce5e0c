// Small networks for the tests of training and exporting.

#pragma once

#include <algorithm>
#include <string>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {

inline constexpr DType kF32 = DType::kFloat32;

inline LoDTensor Vector(const Floats& values) {
  return LoDTensor::From({std::ssize(values)}, values);
}

struct Net {
  // The value of `result` after the startup program and one run.
  LoDTensor Compute(const Variable& result, const Feeds& feeds = {}) {
    executor.Run(startup);
    return executor.Run(main, feeds, {result})[0];
  }

  Program main, startup;
  Builder builder{main, startup};
  Executor executor{CPUPlace{}};
};

// Tells whether the left half of an image is the brighter one.
struct Classifier : Net {
  explicit Classifier(const Optimizer& optimizer = Adam(LinearWarmup(0.02f, 4)),
                      const std::string& frozen = "") {
    if (!frozen.empty()) Freeze(main, frozen);
    optimizer.Minimize(loss);
  }

  static Feeds Batch(int64_t number) {
    const LoDTensor noise =
        op_test::RandomTensor(kF32, {16, 1, 4, 4}, static_cast<uint32_t>(number));
    const auto label = [&](const Dims& i) { return (i[0] + number) % 2; };
    const auto pixel = [&](const Dims& i) {
      return op_test::At(noise, i) + (i[3] / 2 == label(i) ? 1 : 0);
    };
    return {{"image", op_test::Tabulate(kF32, noise.dims(), pixel)},
            {"label", op_test::Tabulate(DType::kInt64, {16, 1}, label)}};
  }

  Trainer Train(int64_t steps, uint64_t seed = 0) const {
    Trainer trainer(main, startup, loss, {.execution = {.seed = seed}});
    while (trainer.steps() < steps) trainer.Step(Batch(trainer.steps()));
    return trainer;
  }

  Variable image = builder.Data("image", {-1, 1, 4, 4});
  Variable label = builder.Data("label", {-1, 1}, {.dtype = DType::kInt64});
  Variable hidden = layers::Relu(nn::BatchNorm(nn::Conv2d(image, 4, 3, {.padding = 1})));
  Variable logits = nn::Fc(layers::Dropout(hidden, 0.25f), 2);
  Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(logits, label));
};

// The variables whose bytes differ.
inline Names Changed(const Scope& before, const Scope& after) {
  Names names = before.Names();
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::equal(before.Get(name).bytes(), after.Get(name).bytes());
  });
  return names;
}

}  // namespace skiff
