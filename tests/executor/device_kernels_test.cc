// A GPU's kernels at sizes that the operators' own cases do not reach: lines for teams of each
// size, and layers for each method of convolution. Those cases hold the CPU's reference to
// formulas, and these tests hold the device to that reference.

#include <limits>

#include "tests/executor/on_device.h"

namespace skiff {
namespace {

constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

// Lines along axis 1, for a part of a warp, a warp, some warps and the largest block.
const std::vector<Dims>& LineShapes() {
  static const std::vector<Dims> kShapes = {{37, 7, 1},  {5, 50, 3},   {3, 100, 1},
                                            {2, 333, 2}, {3, 5003, 1}, {1, 40'001, 1}};
  return kShapes;
}

Variable Along(const std::string& type, const Variable& x, const Attrs& attrs = {{"axis", 1}}) {
  return x.builder().Append({type, {{"X", {x}}}, {}, attrs})[0];
}

TEST_P(OnDevice, ReducesScansAndNormalisesLongLines) {
  for (const Dims& dims : LineShapes()) {
    SCOPED_TRACE(dims[1]);
    Sample s;
    const Variable in = s.Feed(RandomTensor(kF32, dims, 1, -4, 4));
    const Variable whole =
        s.Feed(RandomTensor(DType::kFloat64, dims, 2, -9, 9).Cast(DType::kInt64));
    const Variable near_one = s.Feed(RandomTensor(DType::kFloat64, dims, 3, 0.99, 1.01));
    const Attrs dim = {{"dim", Ints{1}}};
    s.ExpectAsOnCpu(
        place, {Along("softmax", in) * static_cast<float>(dims[1]), Along("log_softmax", in),
                Along("cumsum", in),
                Along("cumsum", whole, {{"axis", 1}, {"exclusive", true}, {"reverse", true}}),
                Along("reduce_sum", in, dim), Along("reduce_sum", whole, dim),
                Along("reduce_mean", in, {{"dim", Ints{0, 2}}}), Along("reduce_max", in, dim),
                Along("reduce_min", in, {{"dim", Ints{0, 2}}}), Along("reduce_prod", near_one, dim),
                Along("logsumexp", in, {{"axis", Ints{1}}}), Along("p_norm", in),
                Along("layer_norm", in, {}), Along("arg_max", whole), Along("arg_min", in),
                Along("top_k_v2", in, {{"axis", 1}, {"k", 3}})});
  }
}

TEST_P(OnDevice, FindsANaNAnywhereInALongLine) {
  for (const Dims& dims : LineShapes()) {
    SCOPED_TRACE(dims[1]);
    LoDTensor tensor = RandomTensor(kF32, dims);
    for (const int64_t at : {dims[1] / 3, dims[1] - 1})
      tensor.data<float>()[static_cast<size_t>(at * dims[2])] = kNotANumber;
    Sample s;
    const Variable in = s.Feed(tensor);
    s.ExpectAsOnCpu(place, {Along("softmax", in), Along("cumsum", in), Along("arg_max", in),
                            Along("arg_min", in), Along("reduce_max", in, {{"dim", Ints{1}}}),
                            Along("top_k_v2", in, {{"axis", 1}, {"k", 3}})});
  }
}

TEST_P(OnDevice, TakesTheCrossEntropyOfManyClasses) {
  for (const Dims& dims : LineShapes()) {
    SCOPED_TRACE(dims[1]);
    const auto classes = static_cast<double>(dims[1]);
    for (const LoDTensor& labels :
         {RandomTensor(DType::kFloat64, {dims[0], 1, dims[2]}, 1, 0, classes).Cast(DType::kInt64),
          RandomTensor(kF32, dims, 1, 0, 2 / classes)}) {
      Sample s;
      const Variable logits = s.Feed(RandomTensor(kF32, dims, 2, -4, 4));
      const Variable loss =
          s.net.Append({"softmax_with_cross_entropy",
                        {{"Logits", {logits}}, {"Label", {s.Feed(labels)}}},
                        {},
                        {{"axis", 1}, {"soft_label", labels.dtype() == kF32}}})[1];
      s.ExpectAsOnCpu(place, {loss, Gradients({loss}, {logits})[0] * static_cast<float>(classes)});
    }
  }
}

TEST_P(OnDevice, PoolsSmallAndLargeWindowsInBothLayouts) {
  for (const char* layout : {"NCHW", "NHWC"}) {
    LoDTensor image = RandomTensor(kF32, {2, 21, 22, 23});
    image.data<float>()[500] = kNotANumber;
    Sample s;
    const Variable in = s.Feed(image);
    std::vector<Variable> results;
    for (const char* kind : {"max", "avg"}) {
      for (const int size : {3, 9, 21}) {
        results.push_back(Along("pool2d", in,
                                {{"pooling_type", kind},
                                 {"data_format", layout},
                                 {"ksize", Ints{size, size}},
                                 {"strides", Ints{2, 3}},
                                 {"paddings", Ints{1, 1}}}));
      }
    }
    s.ExpectAsOnCpu(place, results);
  }
}

// Small boxes on a small map, so that many bins of one warp add to the same pixel.
TEST_P(OnDevice, AddsUpTheGradientsOfOverlappingBoxes) {
  LoDTensor boxes = RandomTensor(kF32, {75, 4}, 1, 0, 5);
  for (size_t i = 0; i < boxes.data<float>().size(); ++i) {
    if (i % 4 >= 2) boxes.data<float>()[i] += boxes.data<float>()[i - 2];
  }
  for (const std::string type : {"roi_pool", "psroi_pool"}) {
    Sample s;
    const Variable image = s.Feed(RandomTensor(kF32, {2, 18, 9, 10}));
    Attrs attrs = {{"pooled_height", 3}, {"pooled_width", 3}};
    if (type == "psroi_pool") attrs.push_back({"output_channels", 2});
    const Variable out = s.net.Append(
        {type, {{"X", {image}}, {"ROIs", {s.Feed(boxes.WithLengths({70, 5}))}}}, {}, attrs})[0];
    s.ExpectAsOnCpu(place, Gradients({out * out}, {image}));
  }
}

struct ConvLayer {
  int64_t inputs, outputs, window;
  int stride = 1;
  int groups = 1;
};

// Layers for skiff's own kernels, cuBLASLt and cuDNN, with whole packs of channels and without.
constexpr auto kConvLayers = std::to_array<ConvLayer>({{3, 16, 3, 2},
                                                       {3, 5, 3},
                                                       {16, 16, 5, 2, 16},
                                                       {7, 7, 3, 1, 7},
                                                       {16, 32, 1},
                                                       {5, 7, 1},
                                                       {16, 32, 1, 2},
                                                       {16, 32, 3},
                                                       {5, 7, 3},
                                                       {16, 16, 3, 1, 2},
                                                       {3, 16, 7, 2}});

// In float32, a NaN must come through each epilogue.
TEST_P(OnDevice, ConvolvesByEachMethodWithEachEpilogue) {
  for (const ConvLayer& layer : kConvLayers) {
    SCOPED_TRACE(testing::Message()
                 << layer.inputs << " to " << layer.outputs << " by " << layer.window);
    const LoDTensor image = RandomTensor(kF32, {2, layer.inputs, 9, 11});
    const Dims filter = {layer.outputs, layer.inputs / layer.groups, layer.window, layer.window};
    const int pad = static_cast<int>(layer.window / 2);
    Sample s;
    const Variable in = s.Feed(image);
    const auto conv = [&](uint32_t seed) {
      return s.net.Append({"conv2d",
                           {{"Input", {in}},
                            {"Filter", {s.Weight(RandomTensor(kF32, filter, seed, -0.25, 0.25))}},
                            {"Bias", {s.Weight(RandomTensor(kF32, {layer.outputs}, seed))}}},
                           {},
                           {{"strides", Ints{layer.stride, layer.stride}},
                            {"paddings", Ints{pad, pad}},
                            {"groups", layer.groups}}})[0];
    };
    const Variable plain = conv(1);
    const std::vector results = {plain, layers::Relu(conv(2)), layers::Relu(conv(3) + plain),
                                 Along("hard_swish", conv(4) + plain, {})};
    s.ExpectAsOnCpu(place, results, {{1e-2, 1e-2}}, {.precision = Precision::kFloat16});
    // A whole plane, since Winograd's method may spread one NaN over a tile.
    std::ranges::fill(s.feeds.at(in).data<float>().last(size_t{9} * 11), kNotANumber);
    s.ExpectAsOnCpu(place, results);
    s.ExpectAsOnCpu(place, results, {}, {.passes = {.channels_last = false}});
  }
}

}  // namespace
}  // namespace skiff
