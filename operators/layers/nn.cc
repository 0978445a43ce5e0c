#include "skiff/nn.h"

#include <utility>

#include "framework/check.h"
#include "operators/layers/append.h"

namespace skiff::nn {
namespace {

// One call of a layer on `x`.
class Layer {
 public:
  Layer(const char* kind, const std::string& name, Variable x, DType dtype)
      : x_(std::move(x)), dtype_(dtype), name_(name.empty() ? UnusedName(kind) : name) {}
  Layer(const char* kind, const std::string& name, const Variable& x)
      : Layer(kind, name, x, layers::TypeOf(x)) {}

  const std::string& name() const { return name_; }

  // Returns the product of `count` extents of `x` starting at axis `first`, by default up to the
  // last.
  int64_t Features(int first, size_t count = std::dynamic_extent) const {
    const Shape shape = x_.meta().value_or(TensorMeta{}).shape;
    Require(first >= 1 && first < std::ssize(shape),
            "{}: \"{}\" has the shape {}, expected a batch and then features on axis {}", name_,
            x_.name(), shape, first);
    const Dim features = Numel(std::span(shape).subspan(static_cast<size_t>(first), count));
    Require(features.known(),
            "{}: \"{}\" has the shape {}, whose feature extents must not be unknown", name_,
            x_.name(), shape);
    return features.value();
  }

  // Creates the parameter, unless a layer of the same name has already created it.
  Variable Parameter(const char* suffix, const Dims& dims, Initializer initializer,
                     bool stop_gradient = false) const {
    const std::string name = name_ + suffix;
    const VarDesc* shared = Find(name);
    if (shared == nullptr) {
      return x_.builder().Parameter(name, dims, {dtype_, std::move(initializer), stop_gradient});
    }
    Require(shared->persistable && shared->dtype == dtype_ && shared->dims == dims,
            "{}: \"{}\" is declared already, and is not a parameter of {}{}", name_, name, dtype_,
            dims);
    return x_.builder().Var(name);
  }

  Variable Bias(int64_t size) const { return Parameter(".b_0", {size}, ConstantInit(0)); }

 private:
  const VarDesc* Find(const std::string& name) const {
    return x_.builder().main().global_block().FindVar(name);
  }

  // A loaded program may already have layers with names of this form.
  std::string UnusedName(const char* kind) const {
    while (true) {
      std::string name = x_.builder().NewName(kind);
      if (Find(name + ".w_0") == nullptr && Find(name + ".b_0") == nullptr) return name;
    }
  }

  Variable x_;
  DType dtype_;
  std::string name_;
};

}  // namespace

Variable Fc(const Variable& x, int64_t size, const FcOptions& options) {
  const Layer layer("fc", options.name, x);
  const int axis = options.first_feature_axis;
  const Variable weight =
      layer.Parameter(".w_0", {layer.Features(axis), size}, options.initializer);
  // `mul` would flatten by itself, but Paddle's oneDNN predictor gets that wrong after a pooling.
  const bool flat = x.meta().value_or(TensorMeta{}).rank() == axis + 1;
  const Variable product = layers::MatMul(flat ? x : layers::Flatten(x, axis), weight);
  return options.bias ? layers::Add(product, layer.Bias(size)) : product;
}

Variable Conv2d(const Variable& x, int64_t filters, int window, const Conv2dOptions& options) {
  const Layer layer("conv2d", options.name, x);
  const int64_t channels = layer.Features(1, 1);
  Require(options.groups >= 1 && channels % options.groups == 0,
          "{}: \"{}\" has {} channels, which groups = {} does not divide", layer.name(), x.name(),
          channels, options.groups);
  const Variable filter = layer.Parameter(
      ".w_0", {filters, channels / options.groups, window, window}, options.initializer);
  const Variable y = layers::Conv2d(x, filter,
                                    {.strides = {options.stride, options.stride},
                                     .paddings = {options.padding, options.padding},
                                     .dilations = {options.dilation, options.dilation},
                                     .groups = options.groups});
  return options.bias ? layers::Add(y, layer.Bias(filters), 1) : y;
}

Variable BatchNorm(const Variable& x, const BatchNormOptions& options) {
  const Layer layer("batch_norm", options.name, x);
  const int64_t channels = layer.Features(1, 1);
  return layers::BatchNorm(
      x, {.scale = layer.Parameter(".w_0", {channels}, ConstantInit(1)),
          .bias = layer.Bias(channels),
          .mean = layer.Parameter(".w_1", {channels}, ConstantInit(0), /*stop_gradient=*/true),
          .variance = layer.Parameter(".w_2", {channels}, ConstantInit(1), /*stop_gradient=*/true),
          .is_test = options.is_test,
          .epsilon = options.epsilon,
          .momentum = options.momentum});
}

Variable LayerNorm(const Variable& x, const LayerNormOptions& options) {
  const Layer layer("layer_norm", options.name, x);
  const int64_t features = layer.Features(options.begin_norm_axis);
  return layers::LayerNorm(x, {.scale = layer.Parameter(".w_0", {features}, ConstantInit(1)),
                               .bias = layer.Bias(features),
                               .begin_norm_axis = options.begin_norm_axis,
                               .epsilon = options.epsilon});
}

Variable Embedding(const Variable& ids, int64_t count, int64_t size,
                   const EmbeddingOptions& options) {
  const Layer layer("embedding", options.name, ids, DType::kFloat32);
  return layers::LookupTable(ids, layer.Parameter(".w_0", {count, size}, options.initializer));
}

}  // namespace skiff::nn
