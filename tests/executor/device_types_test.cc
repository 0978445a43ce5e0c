// nvcc compiles a kernel for each element type of an operator, and an operator's own cases use only
// some. These tests hold the others to the CPU's reference.

#include <cmath>

#include "skiff/op_registry.h"
#include "tests/executor/on_device.h"

namespace skiff {
namespace {

constexpr DType kInt32 = DType::kInt32;

std::vector<DType> Each(DTypeSet types) {
  using enum DType;
  std::vector each = {kBool, kInt32, kInt64, kFloat16, kFloat32, kFloat64, kUint8};
  std::erase_if(each, [&](DType dtype) { return !types.contains(dtype); });
  return each;
}

// Multiples of a quarter in [low, high), which every float type holds.
LoDTensor Quarters(DType dtype, const Dims& dims, double low = 0, double high = 4) {
  const LoDTensor wide =
      RandomTensor(DType::kFloat64, dims, static_cast<uint32_t>(Numel(dims)), low, high);
  return op_test::Tabulate(
      dtype, dims, [&](const Dims& at) { return std::floor(4 * op_test::At(wide, at)) / 4; });
}

using Inputs = std::vector<std::pair<std::string, LoDTensor>>;

class EachType : public OnDevice {
 protected:
  // Also the gradient for the first input, if there is one. The planner would compute a result of a
  // few elements on the host, if it knew the inputs.
  void Expect(const std::string& type, const Inputs& inputs, const Attrs& attrs = {}) {
    Sample s;
    OpDesc op{.type = type, .attrs = attrs};
    testing::Message trace;
    for (const auto& [slot, tensor] : inputs) {
      op.inputs.push_back({slot, {s.Feed(tensor)}});
      trace << " " << ToString(tensor.dtype());
    }
    SCOPED_TRACE(type + trace.GetString());
    std::vector<Variable> results = s.net.Append(op);
    const auto is_float = [](const Variable& v) { return v.meta() && IsFloat(v.meta()->dtype); };
    if (BuiltinOps().Get(type).grad != nullptr && is_float(results[0])) {
      const Variable first = s.net.Var(op.inputs[0].vars[0]);
      if (is_float(first))
        results.push_back(Gradients({results[0]}, {first}, {.allow_unused = true})[0]);
    }
    s.ExpectAsOnCpu(place, results, {}, Options::Reference());
    s.ExpectAsOnCpu(place, results);
  }

  static std::vector<DType> TypesOf(const std::string& type) {
    return Each(BuiltinOps().Get(type).types);
  }
  static AttrDesc Typed(const char* name, DType dtype) { return {name, static_cast<int>(dtype)}; }
};

INSTANTIATE_TEST_SUITE_P(StandIn, EachType, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, EachType, testing::Values(true));

TEST_P(EachType, OfOperatorsWithOneOperand) {
  const std::vector<std::pair<std::string, Attrs>> cases = {
      {"tril_triu", {}},
      {"isnan_v2", {}},
      {"sign", {}},
      {"cumsum", {}},
      {"reduce_max", {}},
      {"reduce_sum", {}},
      {"log_softmax", {}},
      {"logsumexp", {}},
      {"p_norm", {}},
      {"instance_norm", {}},
      {"fill_any_like", {{"value", 1.0f}}},
      {"clip", {{"min", 1.0f}, {"max", 2.0f}}},
      {"top_k_v2", {{"k", 2}}},
      {"top_k_v2", {{"k", 20}}},
      {"arg_max", {{"axis", 1}, Typed("dtype", kInt32)}},
      {"arg_max", {{"axis", 1}}},
      {"pad", {{"paddings", Ints{0, 0, 0, 0, 1, 2, 1, 0}}}},
      {"pool2d", {{"ksize", Ints{2, 2}}}}};
  for (const auto& [type, attrs] : cases) {
    for (const DType dtype : TypesOf(type))
      Expect(type, {{"X", Quarters(dtype, {2, 3, 2, 35})}}, attrs);
  }
  for (const DType dtype : TypesOf("increment")) Expect("increment", {{"X", Quarters(dtype, {1})}});
}

TEST_P(EachType, OfOperatorsWithTwoOperands) {
  for (const std::string type :
       {"elementwise_add", "elementwise_mod", "less_than", "bitwise_and"}) {
    for (const DType dtype : TypesOf(type))
      Expect(type, {{"X", Quarters(dtype, {3, 5})}, {"Y", Quarters(dtype, {5}, 1)}});
  }
  for (const DType dtype : Each(kAllTypes)) {
    const LoDTensor in = Quarters(dtype, {3, 5});
    Expect("where", {{"X", in},
                     {"Y", Quarters(dtype, {3, 5}, 1)},
                     {"Condition", Quarters(DType::kBool, {3, 5}, 0, 0.5)}});
    Expect("repeat_interleave",
           {{"X", in}, {"RepeatsTensor", LoDTensor::From<int32_t>({3}, {2, 0, 1})}});
    const LoDTensor rows = LoDTensor::From<int64_t>({2}, {2, 0});
    Expect("gather", {{"X", in}, {"Index", rows}});
    Expect("scatter", {{"X", in}, {"Ids", rows}, {"Updates", Quarters(dtype, {2, 5})}});
  }
  for (const DType dtype : Each(kNumbers))
    Expect("clip", {{"X", Quarters(dtype, {9})}, {"Min", Quarters(dtype, {1})}},
           {{"min", 0.0f}, {"max", 9.0f}});
}

TEST_P(EachType, OfConversions) {
  for (const DType from : Each(kAllTypes)) {
    for (const DType to : Each(kAllTypes)) {
      Expect("cast", {{"X", Quarters(from, {9})}}, {Typed("out_dtype", to)});
      Expect("fill_constant", {{"ValueTensor", Quarters(from, {1}, 1)}},
             {{"shape", Ints{3}}, Typed("dtype", to)});
      if (BuiltinOps().Get("scale").types.contains(to) && DTypeSet(kNumbers).contains(from))
        Expect("scale", {{"X", Quarters(to, {9})}, {"ScaleTensor", Quarters(from, {1}, 1)}});
      if (DTypeSet(kIndices).contains(from))
        Expect("one_hot_v2", {{"X", Quarters(from, {9})}}, {{"depth", 4}, Typed("dtype", to)});
    }
  }
}

TEST_P(EachType, OfGenerators) {
  const auto number = [](DType dtype, double value) {
    return LoDTensor::From<double>({1}, {value}).Cast(dtype);
  };
  for (const DType dtype : Each(kNumbers)) {
    Expect("range",
           {{"Start", number(dtype, 2)}, {"End", number(dtype, 900)}, {"Step", number(dtype, 3)}});
    Expect(
        "linspace",
        {{"Start", number(dtype, 0)}, {"Stop", number(dtype, 600)}, {"Num", number(kInt32, 301)}});
  }
  for (const DType dtype : Each(kAllTypes))
    Expect("fill_constant", {}, {{"shape", Ints{300}}, {"value", 1.0f}, Typed("dtype", dtype)});
  for (const std::string type : {"uniform_random", "gaussian_random"}) {
    for (const DType dtype : Each(kFloatsAndHalf))
      Expect(type, {}, {{"shape", Ints{9}}, {"seed", 1}, Typed("dtype", dtype)});
  }
}

TEST_P(EachType, OfProducts) {
  for (const DType dtype : Each(kFloatsAndHalf)) {
    Expect("matmul_v2", {{"X", Quarters(dtype, {3, 4})}, {"Y", Quarters(dtype, {4, 5})}});
    for (const std::string type : {"conv2d", "conv2d_transpose"}) {
      Expect(type,
             {{"Input", Quarters(dtype, {1, 2, 3, 3})},
              {"Filter", Quarters(dtype, {2, 2, 2, 2})},
              {"Bias", Quarters(dtype, {2})}},
             {{"paddings", Ints{1, 0, 0, 1}}});
    }
    Expect("pool2d_grad_grad",
           {{"DDX", Quarters(dtype, {1, 2, 3, 3})}, {"X", Quarters(dtype, {1, 2, 3, 3}, 1)}},
           {{"ksize", Ints{2, 2}}});
  }
}

TEST_P(EachType, OfFloat16InRarerRoles) {
  constexpr DType kHalf = DType::kFloat16;
  Sample s;
  const Variable image = s.Feed(Quarters(kHalf, {1, 2, 3, 3}));
  const Variable filter = s.Feed(Quarters(kHalf, {2, 2, 2, 2}));
  const Variable sum = layers::ReduceSum(s.Feed(Quarters(kHalf, {40'000}, -1, 1)));
  s.ExpectAsOnCpu(place,
                  {sum, s.net.Append({"brelu", {{"X", {image}}}})[0],
                   Gradients({layers::Conv2d(image, filter)}, {filter})[0]},
                  {}, Options::Reference());
  s.ExpectAsOnCpu(place, {sum}, {}, {.check_finite = true});

  // A residual that broadcasts leaves the activation a step of its own.
  const Variable product =
      layers::MatMul(s.Feed(Quarters(kF32, {3, 2})), s.Feed(Quarters(kF32, {2, 4})));
  s.ExpectAsOnCpu(place, {layers::Relu(product + s.Feed(Quarters(kF32, {3, 1}, -9, 0)))}, {},
                  {.precision = Precision::kFloat16});
}

TEST_P(EachType, OfLayers) {
  for (const DType dtype : Each(kFloats)) {
    const LoDTensor image = Quarters(dtype, {1, 6, 9, 9}, -2, 2);
    Expect("prelu", {{"X", image}, {"Alpha", Quarters(dtype, {1})}});
    Expect("deformable_conv", {{"Input", image},
                               {"Filter", Quarters(dtype, {2, 6, 1, 1})},
                               {"Offset", Quarters(dtype, {1, 2, 9, 9})}});
    Expect("inverse", {{"Input", LoDTensor::From<double>({2, 2}, {1, 2, 3, 4}).Cast(dtype)}});
    const LoDTensor rows = Quarters(dtype, {5, 4}).WithLengths({2, 3});
    Expect("sequence_pool", {{"X", rows}});
    for (const DType index : Each(kIndices)) {
      const LoDTensor ids = Quarters(index, {5, 1}).WithLengths({2, 3});
      Expect("lookup_table_v2", {{"W", Quarters(dtype, {4, 3})}, {"Ids", ids}});
      Expect("softmax_with_cross_entropy", {{"Logits", rows}, {"Label", ids}});
      Expect("crf_decoding",
             {{"Emission", rows}, {"Transition", Quarters(dtype, {6, 4})}, {"Label", ids}});
    }
  }
}

TEST_P(EachType, OfBoxes) {
  for (const DType dtype : Each(kFloats)) {
    const LoDTensor image = Quarters(dtype, {1, 6, 9, 9}, -2, 2);
    const LoDTensor boxes =
        LoDTensor::From<double>({2, 4}, {0, 1, 4, 6, 2, 2, 9, 5}).Cast(dtype).WithLengths({2});
    Expect("box_clip", {{"Input", boxes}, {"ImInfo", Quarters(dtype, {1, 3}, 2)}});
    Expect("box_coder", {{"PriorBox", boxes}, {"TargetBox", boxes}});
    Expect("yolo_box", {{"X", image}, {"ImgSize", Quarters(kInt32, {1, 2}, 50, 90)}},
           {{"anchors", Ints{3, 4}}});
    Sample s;
    const std::vector<float> sizes = {1, 2, 3, 4};
    s.net.Append({"anchor_generator",
                  {{"Input", {s.Feed(image)}}},
                  {{"Anchors", {"anchors"}}, {"Variances", {"variances"}}},
                  {{"variances", sizes}, {"anchor_sizes", sizes}, {"aspect_ratios", sizes}}});
    s.ExpectAsOnCpu(place, {s.net.Var("anchors"), s.net.Var("variances")}, {},
                    Options::Reference());
  }
}

}  // namespace
}  // namespace skiff
