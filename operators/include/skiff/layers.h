// Typed functions that append operators through the builder of their first argument.
// docs/operators.md says what each operator does. Use `Builder::Append` for anything that they do
// not cover. The layers that create their own parameters are in nn.h.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "skiff/builder.h"

#pragma GCC visibility push(default)
namespace skiff::layers {

// Attributes hold 32-bit integers.
using Ints = std::vector<int32_t>;

// Region pooling

struct RoiOptions {
  float spatial_scale = 1;
  int pooled_height = 1;
  int pooled_width = 1;
  // The number of boxes in each image. If it is absent, the boxes' LoD gives these numbers.
  std::optional<Variable> counts{};
};

struct RoiAlignOptions {
  float spatial_scale = 1;
  int pooled_height = 1;
  int pooled_width = 1;
  int sampling_ratio = -1;
  bool aligned = false;
  std::optional<Variable> counts{};
};

Variable PrRoiPool(const Variable& x, const Variable& rois, const RoiOptions& options = {});
Variable RoiAlign(const Variable& x, const Variable& rois, const RoiAlignOptions& options = {});
Variable RoiPool(const Variable& x, const Variable& rois, const RoiOptions& options = {});
Variable PsRoiPool(const Variable& x, const Variable& rois, int output_channels,
                   const RoiOptions& options = {});

// Rearranging and repeating

Variable Reorg(const Variable& x, int stride);
Variable SpaceToDepth(const Variable& x, int blocksize);
Variable PixelShuffle(const Variable& x, int upscale_factor,
                      const std::string& data_format = "NCHW");
Variable PixelUnshuffle(const Variable& x, int downscale_factor,
                        const std::string& data_format = "NCHW");
Variable Repeat(const Variable& x, const Ints& repeats, std::optional<int> axis = {});
Variable RepeatInterleave(const Variable& x, int repeats, int dim = 0);
Variable RepeatInterleave(const Variable& x, const Variable& repeats, int dim = 0);

// Grids and resizing

struct GridSamplerOptions {
  std::string mode = "bilinear";
  std::string padding_mode = "zeros";
  bool align_corners = true;
};

Variable AffineGrid(const Variable& theta, const Ints& output_shape, bool align_corners = true);
Variable AffineGrid(const Variable& theta, const Variable& output_shape, bool align_corners = true);
Variable SpatialTransformerGrid(const Variable& theta, int height, int width);
Variable GridSampler(const Variable& x, const Variable& grid,
                     const GridSamplerOptions& options = {});
// Resizes the height and the width by a factor, without aligning the corners.
Variable ResizeNearest(const Variable& x, float scale);

// Convolution and pooling

struct ConvOptions {
  Ints strides = {1, 1};
  Ints paddings = {0, 0};
  Ints dilations = {1, 1};
  int groups = 1;
  std::string data_format = "NCHW";
};

struct PoolOptions {
  std::string pooling_type = "max";
  Ints ksize = {1, 1};
  Ints strides = {1, 1};
  Ints paddings = {0, 0};
  bool global_pooling = false;
  bool adaptive = false;
  bool exclusive = true;
  bool ceil_mode = false;
  std::string data_format = "NCHW";
};

Variable Conv2d(const Variable& x, const Variable& filter, const ConvOptions& options = {});
Variable Conv2dTranspose(const Variable& x, const Variable& filter,
                         const ConvOptions& options = {});
Variable Pool2d(const Variable& x, const PoolOptions& options);

// Normalisation

struct BatchNormOptions {
  Variable scale, bias, mean, variance;
  bool is_test = false;  // If false, each run updates `mean` and `variance`.
  float epsilon = 1e-5f;
  float momentum = 0.9f;
  std::string data_layout = "NCHW";
};

struct LayerNormOptions {
  std::optional<Variable> scale{}, bias{};
  int begin_norm_axis = 1;
  float epsilon = 1e-5f;
};

Variable BatchNorm(const Variable& x, const BatchNormOptions& options);
Variable LayerNorm(const Variable& x, const LayerNormOptions& options = {});
Variable Softmax(const Variable& x, int axis = -1);

// Arithmetic

struct MatMulOptions {
  bool transpose_x = false;
  bool transpose_y = false;
};

Variable MatMul(const Variable& x, const Variable& y, MatMulOptions options = {});
// The operand of lower rank starts at `axis` of the other; -1 broadcasts as NumPy does.
Variable Add(const Variable& x, const Variable& y, int axis = -1);
Variable Subtract(const Variable& x, const Variable& y, int axis = -1);
Variable Multiply(const Variable& x, const Variable& y, int axis = -1);
Variable Divide(const Variable& x, const Variable& y, int axis = -1);
Variable Maximum(const Variable& x, const Variable& y, int axis = -1);
Variable Minimum(const Variable& x, const Variable& y, int axis = -1);
Variable Pow(const Variable& x, const Variable& y, int axis = -1);
Variable Pow(const Variable& x, float exponent);
Variable Scale(const Variable& x, float scale, float bias = 0);
Variable Clip(const Variable& x, float low, float high);
// Adds tensors of the same shape, element by element.
Variable Sum(const std::vector<Variable>& terms);

Variable Abs(const Variable& x);
Variable Floor(const Variable& x);
Variable Square(const Variable& x);
Variable Sqrt(const Variable& x);
Variable Rsqrt(const Variable& x);
Variable Exp(const Variable& x);
Variable Log(const Variable& x);
Variable Sin(const Variable& x);
Variable Cos(const Variable& x);
Variable Tanh(const Variable& x);

Variable Relu(const Variable& x);
Variable Relu6(const Variable& x);
Variable Sigmoid(const Variable& x);
Variable HardSigmoid(const Variable& x, float slope = 0.2f, float offset = 0.5f);
Variable Swish(const Variable& x);
Variable HardSwish(const Variable& x);
// Divides the kept elements by 1 - probability, so that with `is_test` it is the identity.
Variable Dropout(const Variable& x, float probability, bool is_test = false);

// Reductions

// Returns the mean of all elements.
Variable Mean(const Variable& x);
// An empty `axes` reduces over all axes.
Variable ReduceSum(const Variable& x, const Ints& axes = {}, bool keep_dim = false);
Variable ReduceMean(const Variable& x, const Ints& axes = {}, bool keep_dim = false);

struct TopKResult {
  Variable values, indices;
};

// The results are sorted with the largest first.
TopKResult TopK(const Variable& x, int k, int axis = -1);

// Losses. Each returns one value per element or sample, which you can pass to `Mean`.

// These two refuse a target of another shape, because broadcasting it would give a wrong loss.
Variable SquaredError(const Variable& x, const Variable& target);
// With d = x - target: d² / 2 while |d| ≤ delta, and delta × (|d| - delta / 2) beyond.
Variable SmoothL1(const Variable& x, const Variable& target, float delta = 1);

// An integer `label` holds class indices, and has an extent of 1 on the class axis. A float `label`
// holds class probabilities.
Variable SoftmaxCrossEntropy(const Variable& logits, const Variable& label, int axis = -1);
Variable CrossEntropy(const Variable& probabilities, const Variable& label);
// `label` has the shape of `logits`, and values from 0 to 1.
Variable SigmoidCrossEntropy(const Variable& logits, const Variable& label);

// Returns the fraction of the rows of `scores`, [N, classes], whose `label`, [N, 1], is among the
// `k` highest scores.
Variable Accuracy(const Variable& scores, const Variable& label, int k = 1);

// Tensors

Variable Reshape(const Variable& x, const Ints& shape);
Variable Reshape(const Variable& x, const Variable& shape);
Variable Flatten(const Variable& x, int start_axis, int stop_axis = -1);
Variable Squeeze(const Variable& x, const Ints& axes = {});
Variable Unsqueeze(const Variable& x, const Ints& axes);
Variable Transpose(const Variable& x, const Ints& order);
Variable Slice(const Variable& x, const Ints& axes, const Ints& starts, const Ints& ends);
Variable Concat(const std::vector<Variable>& parts, int axis = 0);
Variable ShapeOf(const Variable& x);
Variable Cast(const Variable& x, DType dtype);
// Returns the rows of `table` at the indices `ids`.
Variable LookupTable(const Variable& ids, const Variable& table);
Variable FillLike(const Variable& x, float value);
Variable FillConstant(Builder& builder, const Dims& dims, float value,
                      DType dtype = DType::kFloat32);
// Overwrites `target`, which may be a parameter.
void Assign(const Variable& x, const Variable& target);
// Returns the slices of `x` along its first axis at the indices in the vector `index`.
Variable Gather(const Variable& x, const Variable& index);

// Loops and branches. A condition is a bool tensor with one element.

using Variables = std::vector<Variable>;

Variable LessThan(const Variable& x, const Variable& y);
Variable Equal(const Variable& x, const Variable& y);

// Replaces the state with `body(state)` while `condition(state)` holds, and returns the last state.
// Both functions are called as the program is built, and append their operators to it.
Variables WhileLoop(const std::function<Variable(const Variables&)>& condition,
                    const std::function<Variables(const Variables&)>& body,
                    const Variables& initial_state);
// Returns the results of one of the two functions. Only the operators of that one run.
Variables Cond(const Variable& condition, const std::function<Variables()>& if_true,
               const std::function<Variables()>& if_false);

// These take an array from `Builder::Array`, and an integer index with one element.
void ArrayWrite(const Variable& x, const Variable& index, const Variable& array);
Variable ArrayRead(const Variable& array, const Variable& index);
Variable ArrayLength(const Variable& array);
Variable ArrayStack(const Variable& array, int axis = 0);

}  // namespace skiff::layers

namespace skiff {

// These work element by element, and broadcast as NumPy does.
Variable operator-(const Variable& x);
Variable operator+(const Variable& x, const Variable& y);
Variable operator+(const Variable& x, float y);
Variable operator+(float x, const Variable& y);
Variable operator-(const Variable& x, const Variable& y);
Variable operator-(const Variable& x, float y);
Variable operator-(float x, const Variable& y);
Variable operator*(const Variable& x, const Variable& y);
Variable operator*(const Variable& x, float y);
Variable operator*(float x, const Variable& y);
Variable operator/(const Variable& x, const Variable& y);
Variable operator/(const Variable& x, float y);
Variable operator/(float x, const Variable& y);

}  // namespace skiff
#pragma GCC visibility pop
