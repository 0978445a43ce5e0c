// Layers that create their parameters, and the initialisers that fill them.

#pragma once

#include <cstdint>
#include <string>

#include "skiff/builder.h"
#include "skiff/layers.h"

#pragma GCC visibility push(default)
namespace skiff {

// These use the random sequence that is seeded by `Options::seed`.
Initializer UniformInit(float low, float high);
Initializer NormalInit(float mean, float deviation);

// These two are uniform. They take a matrix as [inputs, outputs], and a tensor of higher rank as a
// filter, [outputs, inputs, ...].
Initializer XavierInit();   // of variance 2 / (fan-in + fan-out)
Initializer KaimingInit();  // of variance 2 / fan-in, which a ReLU halves

namespace nn {

// A layer's `name` is the prefix of its parameters' names, as in "fc_0.w_0" and "fc_0.b_0". Layers
// with the same name share their parameters. Unnamed layers are numbered in the order of the calls.

struct FcOptions {
  std::string name{};
  Initializer initializer = XavierInit();
  bool bias = true;  // It starts at 0.
  // The axes before this one are kept, and the others are the features.
  int first_feature_axis = 1;
};

Variable Fc(const Variable& x, int64_t size, const FcOptions& options = {});

struct Conv2dOptions {
  std::string name{};
  Initializer initializer = KaimingInit();
  bool bias = true;
  int stride = 1;
  int padding = 0;
  int dilation = 1;
  int groups = 1;
};

// `x` is NCHW, and the window is square.
Variable Conv2d(const Variable& x, int64_t filters, int window, const Conv2dOptions& options = {});

struct BatchNormOptions {
  std::string name{};
  bool is_test = false;  // If false, it uses the batch's statistics, and updates the running ones.
  float epsilon = 1e-5f;
  float momentum = 0.9f;
};

// The channels are on axis 1. The running mean and variance are NAME.w_1 and NAME.w_2.
Variable BatchNorm(const Variable& x, const BatchNormOptions& options = {});

struct LayerNormOptions {
  std::string name{};
  int begin_norm_axis = 1;
  float epsilon = 1e-5f;
};

Variable LayerNorm(const Variable& x, const LayerNormOptions& options = {});

struct EmbeddingOptions {
  std::string name{};
  Initializer initializer = XavierInit();
};

// Returns a float32 vector of `size` elements for each of `ids`, which must be below `count`.
Variable Embedding(const Variable& ids, int64_t count, int64_t size,
                   const EmbeddingOptions& options = {});

}  // namespace nn
}  // namespace skiff
#pragma GCC visibility pop
