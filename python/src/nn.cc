#include "skiff/nn.h"

#include "python/src/builder.h"

namespace skiff::python {
namespace {

using MaybeInitializer = const std::optional<Initializer>&;

void BindInitializers(nb::module_& m) {
  m.def("constant", ConstantInit, "value"_a, "Every element is `value`.");
  m.def("uniform", UniformInit, "low"_a, "high"_a, "Uniformly random between the two bounds.");
  m.def("normal", NormalInit, "mean"_a, "deviation"_a, "Normally distributed.");
  m.def("xavier", XavierInit, "Uniform, with the variance 2 / (fan-in + fan-out).");
  m.def("kaiming", KaimingInit, "Uniform, with the variance 2 / fan-in.");
}

}  // namespace

void BindLayers(nb::module_& m) {
  BindInitializers(m);
  m.def(
      "fc",
      [](const HeldVariable& x, int64_t size, const std::string& name, MaybeInitializer initializer,
         bool bias, int first_feature_axis) {
        return HeldVariable(nn::Fc(
            x, size,
            {name, initializer.value_or(nn::FcOptions().initializer), bias, first_feature_axis}));
      },
      "x"_a, "size"_a, nb::kw_only(), "name"_a = "", "initializer"_a = nb::none(), "bias"_a = true,
      "first_feature_axis"_a = 1,
      "A fully connected layer. The axes before `first_feature_axis` are kept.");
  m.def(
      "conv2d",
      [](const HeldVariable& x, int64_t filters, int window, const std::string& name,
         MaybeInitializer initializer, bool bias, int stride, int padding, int dilation,
         int groups) {
        return HeldVariable(nn::Conv2d(x, filters, window,
                                       {name, initializer.value_or(nn::Conv2dOptions().initializer),
                                        bias, stride, padding, dilation, groups}));
      },
      "x"_a, "filters"_a, "window"_a, nb::kw_only(), "name"_a = "", "initializer"_a = nb::none(),
      "bias"_a = true, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
      "A convolution of NCHW images with a square window.");
  const nn::BatchNormOptions norm;
  m.def(
      "batch_norm",
      [](const HeldVariable& x, const std::string& name, bool is_test, float epsilon,
         float momentum) {
        return HeldVariable(nn::BatchNorm(x, {name, is_test, epsilon, momentum}));
      },
      "x"_a, nb::kw_only(), "name"_a = "", "is_test"_a = false, "epsilon"_a = norm.epsilon,
      "momentum"_a = norm.momentum,
      "Normalises each channel, which is axis 1, and keeps running statistics.");
  m.def(
      "layer_norm",
      [](const HeldVariable& x, const std::string& name, int begin_norm_axis, float epsilon) {
        return HeldVariable(nn::LayerNorm(x, {name, begin_norm_axis, epsilon}));
      },
      "x"_a, nb::kw_only(), "name"_a = "", "begin_norm_axis"_a = 1,
      "epsilon"_a = nn::LayerNormOptions().epsilon,
      "Normalises the axes from `begin_norm_axis` on.");
  m.def(
      "embedding",
      [](const HeldVariable& ids, int64_t count, int64_t size, const std::string& name,
         MaybeInitializer initializer) {
        return HeldVariable(nn::Embedding(
            ids, count, size, {name, initializer.value_or(nn::EmbeddingOptions().initializer)}));
      },
      "ids"_a, "count"_a, "size"_a, nb::kw_only(), "name"_a = "", "initializer"_a = nb::none(),
      "A vector of `size` elements for each of `ids`, which must be below `count`.");
}

}  // namespace skiff::python
