// Paddle 3's JSON. comparisons/ holds the table's rows to what Paddle really writes.

#include <cmath>

#include "skiff/analysis.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

using Ids = std::vector<int>;

std::string List(const Names& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ",") + item;
  return '[' + text + ']';
}

std::string Tagged(const std::string& kind, const std::string& data) {
  return R"({"#":")" + kind + R"(","D":)" + data + '}';
}

std::string Type(const std::string& element = "f32", const std::string& dims = "[-1]") {
  return Tagged("0.t_dtensor", R"([{"#":"0.t_)" + element + R"("},)" + dims + R"(,"NCHW",[],0])");
}

std::string Attr(const std::string& name, const std::string& kind, const std::string& data) {
  return R"({"N":")" + name + R"(","AT":)" + Tagged(kind, data) + '}';
}

std::string Op(const std::string& name, const Ids& operands, const Ids& results,
               const Names& attrs = {}, const std::string& type = Type(),
               const Names& regions = {}) {
  Names in;
  Names out;
  for (const int id : operands) in.push_back(R"({"%":)" + std::to_string(id) + '}');
  for (const int id : results)
    out.push_back(R"({"%":)" + std::to_string(id) + R"(,"TT":)" + type + '}');
  return R"({"#":")" + name + R"(","I":)" + List(in) + R"(,"O":)" + List(out) + R"(,"A":)" +
         List(attrs) + R"(,"regions":)" + List(regions) + '}';
}

std::string Region(const Names& ops, const Ids& arguments = {}) {
  Names args;
  for (const int id : arguments)
    args.push_back(R"({"#":)" + std::to_string(id) + R"(,"TT":)" + Type() + '}');
  return R"({"blocks":[{"args":)" + List(args) + R"(,"ops":)" + List(ops) + "}]}";
}

std::string Full(int id, const std::string& value, const std::string& element = "f32") {
  return Op("1.full", {}, {id},
            {Attr("shape", "1.a_intarray", "[1]"), Attr("value", "0.a_f64", value)},
            Type(element, "[1]"));
}

// The input x is the value 1, and the output y is `result`.
std::string Json(Names ops, int result, int version = 4) {
  ops.insert(ops.begin(), Op("1.data", {}, {1}, {Attr("name", "0.a_str", R"("x")")}));
  ops.push_back(Op("1.fetch", {result}, {999},
                   {Attr("name", "0.a_str", R"("y")"), Attr("col", "0.a_i32", "0")}));
  return R"({"base_code":{"magic":"pir","version":)" + std::to_string(version) +
         R"(},"program":{"regions":[)" + Region(ops) + "]}}";
}

// Also after saving it as a .pdmodel.
LoDTensor RunJson(const std::string& json, const Floats& x, const Scope& weights = {}) {
  const Feeds feeds = {{"x", LoDTensor::From({std::ssize(x)}, x)}};
  const Program program = ParseProgram(json);
  LoDTensor result = Model(program, weights).Run(feeds)[0];
  EXPECT_EQ(Elements(Model(ParseProgram(SerializeProgram(program)), weights).Run(feeds)[0]),
            Elements(result));
  return result;
}

Names TypesOf(const Program& program) {
  Names types;
  for (const OpDesc& op : program.global_block().ops) types.push_back(op.type);
  return types;
}

TEST(Pir, AnExtentMustBeAnInteger) {
  for (const char* dims : {"[2.5]", "[1e66]", "[9223372036854775808]"}) {
    const std::string json = Json({Op("1.relu", {1}, {2}, {}, Type("f32", dims))}, 2);
    EXPECT_TRUE(Throws(ErrorKind::kFormat, "is not a 64-bit integer", [&] { ParseProgram(json); }))
        << dims;
  }
}

TEST(Pir, ConstantOperandsBecomeAttributesAndWeightsKeepTheirNames) {
  const std::string json = Json(
      {R"({"#":"p","A":[0,1,1,"w"],"O":{"%":2,"TT":)" + Type("f32", "[2]") + R"(},"OA":[1,1,0]})",
       Op("1.add", {1, 2}, {3}), Full(4, "0.5"),
       Op("1.scale", {3, 4}, {5},
          {Attr("bias", "0.a_f32", "1"), Attr("struct_name", "0.a_str", R"("/")")})},
      5);
  const Program program = ParseProgram(json);
  EXPECT_EQ(TypesOf(program), (Names{"feed", "elementwise_add", "scale", "assign", "fetch"}));
  EXPECT_EQ(program.Outputs(), Names{"y"});
  ASSERT_EQ(program.Weights().size(), 1);
  EXPECT_TRUE(program.Weights()[0].stop_gradient);
  Scope weights;
  weights.Set("w", LoDTensor::From<float>({2}, {10, 20}));
  EXPECT_EQ(Elements(RunJson(json, {2, 4}, weights)), (Floats{7, 13}));
  EXPECT_EQ(Elements(RunJson("\xEF\xBB\xBF\r\n " + json + "\r\n", {2, 4}, weights)),
            (Floats{7, 13}));
}

TEST(Pir, AShapeThatIsPutTogetherBecomesAList) {
  const std::string json =
      Json({Op("1.shape64", {1}, {2}, {}, Type("i64", "[1]")), Full(3, "1", "i64"),
            Op("0.combine", {3, 2}, {4}), Op("1.stack", {4}, {5}, {}, Type("i64", "[2]")),
            Op("1.reshape", {1, 5}, {6})},
           6);
  EXPECT_EQ(std::ranges::count(TypesOf(ParseProgram(json)), "stack"), 0);
  EXPECT_EQ(RunJson(json, {1, 2, 3}).dims(), (Dims{1, 3}));
}

TEST(Pir, ARangeHasTheTypeOfItsResult) {
  const std::string json = Json({Full(2, "1", "f64"), Full(3, "3", "i64"), Full(4, "0.5", "f64"),
                                 Op("1.arange", {2, 3, 4}, {5}), Op("1.add", {1, 5}, {6})},
                                6);
  EXPECT_EQ(Elements(RunJson(json, {10})), (Floats{11, 11.5f, 12, 12.5f}));
}

TEST(Pir, TheDeprecatedRangeIncludesItsEnd) {
  const std::string json = Json({Full(2, "1"), Full(3, "5"), Full(4, "2"),
                                 Op("1.range_v2", {2, 3, 4}, {5}), Op("1.add", {1, 5}, {6})},
                                6);
  EXPECT_EQ(Elements(RunJson(json, {10})), (Floats{11, 13, 15}));
  // As in Paddle 3.3, which finds this length in float32.
  const std::string tenths = Json({Full(2, "0"), Full(3, "0.7"), Full(4, "0.1"),
                                   Op("1.range_v2", {2, 3, 4}, {5}), Op("1.add", {1, 5}, {6})},
                                  6);
  EXPECT_EQ(Elements(RunJson(tenths, {10})).size(), 8);
}

TEST(Pir, ADivisionMayTruncate) {
  const std::string json = Json({Full(2, "2"), Op("1.trunc_divide", {1, 2}, {3})}, 3);
  EXPECT_EQ(Elements(RunJson(json, {5, -5})), (Floats{2, -2}));
}

TEST(Pir, AMaskMayBeLargerThanWhatItFills) {
  const std::string json =
      Json({Full(2, "7"), Full(3, "9"), Op("1.masked_fill", {2, 1, 3}, {4})}, 4);
  EXPECT_EQ(Elements(RunJson(json, {0, 1})), (Floats{7, 9}));
}

TEST(Pir, TheValueOfAFillMayBeComputed) {
  const std::string json = Json({Op("1.full_like", {1, 1}, {2})}, 2);
  EXPECT_EQ(Elements(RunJson(json, {2.5})), Floats{2.5});
}

TEST(Pir, PoppingShortensTheArrayItself) {
  const std::string array = Tagged("1.t_dense_tensor_array", R"([{"#":"0.t_f32"},[-1],"NCHW"])");
  const auto without = [&](const std::string& index) {
    Names ops = {Op("1.create_array", {}, {2}, {}, array)};
    for (const int i : {0, 1, 2}) {
      ops.push_back(Full(10 + i, std::to_string(i), "i64"));
      ops.push_back(Full(20 + i, std::to_string(i + 5)));
      ops.push_back(Op("1.array_write_", {2, 20 + i, 10 + i}, {30 + i}, {}, array));
    }
    ops.push_back(R"({"#":"1.array_pop","I":[{"%":2}],"O":[{"%":3,"TT":)" + array +
                  R"(},{"%":4,"TT":)" + Type() + R"(}],"A":[)" + Attr("index", "0.a_i32", index) +
                  "]}");
    ops.push_back(Op("1.array_to_tensor", {2}, {5}));
    ops.push_back(Op("1.multiply", {5, 4}, {6}));
    return Elements(RunJson(Json(ops, 6), {0}));
  };
  EXPECT_EQ(without("-1"), (Floats{35, 42}));
  EXPECT_EQ(without("0"), (Floats{30, 35}));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "pd_op.array_pop", [&] { without("1"); }));
}

TEST(Pir, NumbersAndBoundsAreWrittenAsPaddle2ReadsThem) {
  const auto list = [](const std::string& name, const std::string& kind, const std::string& item) {
    return Attr(name, "0.a_array", List({Tagged(kind, item)}));
  };
  const std::string json =
      Json({Full(2, "0", "i64"), Full(3, "1", "i64"), Full(4, "-1", "i64"),
            Full(5, "-2147483648", "i64"),
            Op("1.set_value", {1, 2, 3, 3}, {6},
               {list("axes", "0.a_i64", "0"), list("shape", "0.a_i64", "1"),
                list("values", "0.a_f64", "9.5")}),
            Op("1.strided_slice", {6, 4, 5, 4}, {7}, {list("axes", "0.a_i32", "0")})},
           7);
  EXPECT_EQ(Elements(RunJson(json, {1, 2, 3})), (Floats{3, 2, 9.5f}));
  const Program program = ParseProgram(json);
  for (const OpDesc& op : program.global_block().ops) {
    EXPECT_TRUE(op.type != "set_value" || op.Input("ValueTensor").size() == 1);
    EXPECT_TRUE(op.type != "strided_slice" ||
                *op.FindAttr("strides") == Attribute(std::vector<int32_t>{1}));
  }
}

TEST(Pir, ASliceWithComputedBoundsStillHasTheirAttributes) {
  const Attribute unknown = std::vector<int32_t>{-1};
  const std::string json =
      Json({Full(2, "1", "i64"), Op("1.shape64", {1}, {3}, {}, Type("i64", "[1]")),
            Op("1.slice", {1, 2, 3}, {4},
               {Attr("axes", "1.a_intarray", "[0]"), Attr("infer_flags", "1.a_intarray", "[1]")})},
           4);
  EXPECT_EQ(Elements(RunJson(json, {1, 2, 3})), (Floats{2, 3}));
  const Program program = ParseProgram(json);
  const OpDesc& slice = *std::ranges::find(program.global_block().ops, "slice", &OpDesc::type);
  EXPECT_EQ(*slice.FindAttr("ends"), unknown);
  EXPECT_EQ(*slice.FindAttr("infer_flags"), unknown);
}

TEST(Pir, CountsOfBoxesMayBeInt64) {
  const auto filled = [](int id, const std::string& shape) {
    return Op("1.full", {}, {id},
              {Attr("shape", "1.a_intarray", shape), Attr("value", "0.a_f64", "1")});
  };
  const std::string json =
      Json({filled(2, "[1,1,4,4]"), filled(3, "[1,4]"), Full(4, "1", "i64"),
            Op("1.roi_align", {2, 3, 4}, {5},
               {Attr("pooled_height", "0.a_i32", "1"), Attr("pooled_width", "0.a_i32", "1")})},
           5);
  EXPECT_EQ(Elements(RunJson(json, {0})), Floats{1});
}

TEST(Pir, ABoundOfClipMayBeComputed) {
  const std::string json =
      Json({Full(2, "0"), Op("1.mean_all", {1}, {3}), Op("1.clip", {1, 2, 3}, {4})}, 4);
  EXPECT_EQ(Elements(RunJson(json, {-1, 1, 6})), (Floats{0, 1, 2}));
}

TEST(Pir, AParameterThatIsNotPersistableHasNoRecord) {
  const std::string state =
      R"({"#":"p","A":[0,1,1,"state"],"OA":[0,1,0],"O":{"%":2,"TT":)" + Type() + "}}";
  EXPECT_TRUE(ParseProgram(Json({state}, 1)).Weights().empty());
}

TEST(Pir, InfinityIsAWord) {
  std::string json = Json({Full(2, "0"), Op("1.add", {1, 2}, {3})}, 3);
  const std::string zero = R"("0.a_f64","D":0)";
  json.replace(json.find(zero), zero.size(), R"("0.a_f64","VD":"-INF")");
  EXPECT_EQ(Elements(RunJson(json, {1})), Floats{-std::numeric_limits<float>::infinity()});
}

TEST(Pir, AConstantThatIsOverwrittenIsNoAttribute) {
  const std::string json =
      Json({Full(2, "2"), Op("1.add_", {2, 1}, {3}), Op("1.scale", {1, 2}, {4})}, 4);
  EXPECT_EQ(Elements(RunJson(json, {3})), Floats{15});
}

// (a, b) = (x, 1); while (a < 20) (a, b) = (a < b ? b : a + b, a); return b
TEST(Pir, LoopsAndBranchesBecomeBlocks) {
  const std::string flag = Type("bool");
  const std::string choice = Op("1.if", {10}, {12}, {}, Type(),
                                {Region({Op("2.yield", {-2}, {})}),
                                 Region({Op("1.add", {-1, -2}, {11}), Op("2.yield", {11}, {})})});
  const std::string body =
      Region({Op("1.less_than", {-1, -2}, {10}, {}, flag), choice,
              Op("1.less_than", {12, 3}, {13}, {}, flag), Op("2.yield", {13, 12, -1}, {})},
             {-1, -2});
  const std::string json =
      Json({Full(2, "1"), Full(3, "20"), Op("1.less_than", {1, 3}, {4}, {}, flag),
            Op("1.while", {4, 1, 2}, {5, 6}, {}, Type(), {body})},
           6);
  EXPECT_EQ(Elements(RunJson(json, {0})), Floats{13});
  EXPECT_EQ(Elements(RunJson(json, {50})), Floats{1});
}

TEST(Pir, WhatHasNoTranslationIsRefusedByName) {
  const Program program =
      ParseProgram(Json({Op("3.nms_gpu", {1}, {2}), Op("1.fft_c2c", {2}, {3})}, 3));
  EXPECT_EQ(UnsupportedOps(program), (Names{"custom_op.nms_gpu", "pd_op.fft_c2c"}));
  EXPECT_TRUE(
      Throws(ErrorKind::kUnsupported, "custom_op.nms_gpu", [&] { Model(program, Scope()); }));
}

TEST(Pir, WhatIsUnknownIsRefused) {
  const auto relu = [](const Names& attrs, const std::string& type = Type(), int version = 4) {
    return Json({Op("1.relu", {1}, {2}, attrs, type)}, 2, version);
  };
  const std::string mixed = List({Tagged("0.a_i32", "1"), Tagged("0.a_str", R"("1")")});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {relu({Attr("strides", "0.a_new", "1")}), R"(attribute strides: the tag "0.a_new")"},
      {relu({Attr("strides", "0.a_array", List({Tagged("0.a_new", "1")}))}), "0.a_new"},
      {relu({Attr("strides", "0.a_array", mixed)}), "attribute strides: its items"},
      {relu({Attr("dtype", "1.a_dtype", R"("float4")")}), "float4"},
      {relu({}, Type("f4")), "0.t_f4"},
      {relu({}, Tagged("1.t_new", "[]")), "1.t_new"},
      {relu({}, Type(), 5), "version 5"},
      {Json({Op("1.shape64", {1}, {2}, {Attr("odd", "0.a_i32", "1")})}, 2), "attribute odd"}};
  for (const auto& [json, fragment] : cases)
    EXPECT_TRUE(Throws(ErrorKind::kUnsupported, fragment, [&] { ParseProgram(json); })) << fragment;
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "unknown attribute odd",
                     [&] { RunJson(relu({Attr("odd", "0.a_i32", "1")}), {1}); }));
}

// Version 1 is Paddle 3.0's, which rounds a half away from zero.
TEST(Pir, TheVersionTellsTheRelease) {
  const Names round = {Op("1.round", {1}, {2})};
  EXPECT_EQ(Elements(RunJson(Json(round, 2, 1), {2.5f})), Floats{3});
  EXPECT_EQ(Elements(RunJson(Json(round, 2, 2), {2.5f})), Floats{2});
}

TEST(Pir, ABackwardSliceThatEndsAtTheLastItemIsEmpty) {
  const std::string json =
      Json({Full(2, "3", "i64"), Full(3, "-1", "i64"),
            Op("1.strided_slice", {1, 2, 3, 3}, {4}, {Attr("axes", "1.a_intarray", "[0]")})},
           4);
  EXPECT_EQ(RunJson(json, {1, 2, 3, 4}).dims(), Dims{0});
}

// The operators that only Paddle's CUDA build exports, on x in the shape `dims`, which is value 3.
Floats RunReshaped(const std::string& dims, Names ops, const Floats& x, int result = 9) {
  ops.insert(ops.begin(),
             {Op("1.full_int_array", {}, {2}, {Attr("value", "1.a_intarray", dims)}, Type("i64")),
              Op("1.reshape", {1, 2}, {3}, {}, Type("f32", dims))});
  return Elements(RunJson(Json(ops, result), x));
}

void ExpectClose(const Floats& got, const std::vector<double>& expected) {
  ASSERT_EQ(got.size(), expected.size());
  for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], expected[i], 1e-5) << i;
}

std::string Flag(const std::string& name, bool value) {
  return Attr(name, "0.a_bool", value ? "true" : "false");
}

TEST(PirOfCuda, LinearAddsItsBias) {
  const auto linear = [](bool transposed) {
    return RunReshaped(
        "[2,2]",
        {Full(4, "100"), Op("1.linear_v2", {3, 3, 4}, {9}, {Flag("transpose_weight", transposed)})},
        {1, 2, 3, 4});
  };
  EXPECT_EQ(linear(false), (Floats{107, 110, 115, 122}));
  EXPECT_EQ(linear(true), (Floats{105, 111, 111, 125}));
}

TEST(PirOfCuda, VarianceAndDeviationTakeACorrection) {
  const auto spread = [](const char* name, const char* axes, const char* correction) {
    const Names attrs = {Attr("axis", "1.a_intarray", axes), Flag("keepdim", false),
                         Flag("unbiased", false), Attr("correction", "0.a_f64", correction)};
    return RunReshaped("[2,3]", {Op(name, {3}, {9}, attrs)}, {1, 2, 6, 3, 3, 3});
  };
  ExpectClose(spread("1.var", "[1]", "1"), {7, 0});
  ExpectClose(spread("1.var", "[-2]", "0"), {1, 0.25, 2.25});
  ExpectClose(spread("1.std", "[]", "0.5"), {std::sqrt(14 / 5.5)});
}

TEST(PirOfCuda, NanSumLeavesNaNOut) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Names attrs = {Attr("axis", "1.a_intarray", "[1]"), Flag("keepdim", true),
                       Attr("dtype", "1.a_dtype", R"#("Undefined(ALL_DTYPE)")#")};
  EXPECT_EQ(RunReshaped("[2,2]", {Op("1.nansum", {3}, {9}, attrs)}, {1, nan, 2, 3}),
            (Floats{1, 5}));
}

TEST(PirOfCuda, AnExtremeComesWithItsIndex) {
  const Names attrs = {Attr("dim", "0.a_i64", "1"), Flag("keepdim", false), Flag("flatten", false)};
  const Floats x = {1, 7, 4, 9, 2, 0};
  EXPECT_EQ(RunReshaped("[2,3]", {Op("1.max_with_index", {3}, {9, 10}, attrs)}, x), (Floats{7, 9}));
  EXPECT_EQ(RunReshaped("[2,3]", {Op("1.min_with_index", {3}, {10, 9}, attrs)}, x), (Floats{0, 2}));
}

TEST(PirOfCuda, RmsNormScalesTheLastAxes) {
  const Names attrs = {Attr("normalized_shape", "1.a_intarray", "[2]"),
                       Attr("epsilon", "0.a_f64", "3.5")};
  ExpectClose(
      RunReshaped("[1,2]", {Full(4, "2"), Op("1.rms_norm", {3, 4}, {9, 10}, attrs)}, {3, 4}),
      {1.5, 2});
}

TEST(PirOfCuda, ADepthwiseConvolutionAddsItsBiasByChannel) {
  for (const bool is_3d : {false, true}) {
    const std::string ones = is_3d ? "[1,1,1]" : "[1,1]";
    const Names attrs = {Attr("strides", "1.a_intarray", ones),
                         Attr("dilations", "1.a_intarray", ones),
                         Attr("paddings", "1.a_intarray", is_3d ? "[0,0,0]" : "[0,0]"),
                         Attr("groups", "0.a_i32", "2"),
                         Attr("padding_algorithm", "0.a_str", R"("EXPLICIT")"),
                         Attr("data_format", "0.a_str", is_3d ? R"("NCDHW")" : R"("NCHW")")};
    const Names ops = {
        Op("1.full", {}, {4},
           {Attr("shape", "1.a_intarray", is_3d ? "[2,1,1,1,1]" : "[2,1,1,1]"),
            Attr("value", "0.a_f64", "10")}),
        Op(is_3d ? "1.depthwise_conv3d_bias" : "1.depthwise_conv2d_bias", {3, 4, 1}, {9}, attrs)};
    EXPECT_EQ(RunReshaped(is_3d ? "[1,2,1,1,1]" : "[1,2,1,1]", ops, {1, 2}), (Floats{11, 22}));
  }
}

TEST(PirOfCuda, AttentionScalesAndMasks) {
  // Two tokens of one head, (1, 0) and (0, 2), are the queries, the keys and the values.
  const auto attend = [](const char* scale, bool causal) {
    const Names attrs = {Attr("scale", "0.a_f32", scale), Flag("causal", causal),
                         Attr("dropout_p", "0.a_f64", "0.1"), Flag("is_test", true)};
    return RunReshaped("[1,2,1,2]",
                       {Op("1.memory_efficient_attention", {3, 3, 3, 0, 0, 0, 0, 0}, {9}, attrs)},
                       {1, 0, 0, 2});
  };
  const auto own_share = [](double score) { return 1 / (1 + std::exp(-score)); };
  const double first = own_share(std::sqrt(0.5));
  const double second = own_share(4 * std::sqrt(0.5));
  ExpectClose(attend("-1", false), {first, 2 - 2 * first, 1 - second, 2 * second});
  ExpectClose(attend("0.25", true), {1, 0, 1 - own_share(1), 2 * own_share(1)});
}

TEST(Pir, DamageIsNamed) {
  const std::string whole = Json({Op("1.relu", {1}, {2})}, 2);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {whole.substr(0, 100), "line 1, column 101"},
      {R"({"model_type": "bert"})", "not a program of Paddle 3"},
      {R"({"base_code": {"magic": "pir"}})", "key 'version' not found"},
      {R"({"base_code": {"magic": "pir", "version": 1}})", "key 'program' not found"},
      {Json({Op("1.relu", {7}, {2})}, 2), "pd_op.relu (op 1): the value %7 is not defined"},
      {Json({Op("1.while", {1}, {2})}, 2), "pd_op.while (op 1): it has too few blocks"},
      {Json({Op("1.full", {}, {2})}, 2), "attribute value is missing"},
      {Json({Op("0.combine", {1}, {1})}, 1), "the value %1 is defined twice"}};
  for (const auto& [json, fragment] : cases)
    EXPECT_TRUE(Throws(ErrorKind::kFormat, fragment, [&] { ParseProgram(json); })) << fragment;
}

}  // namespace
}  // namespace skiff
