#include "tests/executor/passes_test.h"

namespace skiff {
namespace {

TEST_F(PassesTest, IdentitiesAndConstantsGo) {
  const Variable constant = Sigmoid(Add(Weight({3}), FillConstant(net, {3}, 2)));
  const Variable same = Scale(Dropout(Input({2, 3}), 0.3f, /*is_test=*/true), 1);
  EXPECT_EQ(Optimized({Multiply(same, constant)}), "elementwise_mul");
}

TEST_F(PassesTest, AffineMapsFoldIntoAConvolution) {
  Variable y = FixedNorm(Add(Pointwise(Input({2, 5, 7, 9}), 5, 13), Weight({13}), 1), 13);
  y = Subtract(Weight({1}), Multiply(Weight({1}), y));
  y = Divide(Subtract(Scale(y, -2, 0.5f), Weight({13, 1, 1})), Weight({1, 13, 1, 1}, 1, 2));
  EXPECT_EQ(Optimized({y}), kOneConv);
}

TEST_F(PassesTest, AffineMapsFoldIntoTransposedConvolutions) {
  const Variable x = Input({1, 6, 5, 4});
  EXPECT_EQ(Optimized({Relu(
                FixedNorm(Conv2dTranspose(x, Weight({6, 5, 2, 2}), {.strides = {2, 2}}), 5))}),
            "transpose2 fused_conv_transpose transpose2");
  EXPECT_EQ(
      Optimized({Relu(FixedNorm(Conv2dTranspose(x, Weight({6, 2, 3, 2}), {.groups = 3}), 6))}),
      "fused_conv_transpose");
}

TEST_F(PassesTest, ALinearLayerBecomesOneOperator) {
  const Variable x = Input({2, 9, 7});
  for (const bool transposed : {false, true}) {
    const Variable product =
        MatMul(x, Weight(transposed ? Dims{21, 7} : Dims{7, 21}), {.transpose_y = transposed});
    const Variable y = Add(Input({2, 9, 21}), Add(Multiply(product, Weight({21})), Weight({21})));
    EXPECT_EQ(Optimized({Swish(y)}), "linear");
  }
}

TEST_F(PassesTest, GeluAndLeakyReluGoIntoAProduct) {
  const Variable product = MatMul(Input({2, 9, 7}), Weight({21, 7}), {.transpose_y = true});
  EXPECT_EQ(Optimized({Apply("gelu", product)}), "linear");
  EXPECT_EQ(Optimized({Apply("gelu", Add(product, Input({2, 9, 21})), {{"approximate", true}})}),
            "linear");
  EXPECT_EQ(Optimized({Apply("leaky_relu", Pointwise(Input({1, 3, 4, 5}), 3, 19))}), kOneConv);
}

TEST_F(PassesTest, SwishAndHardSwishAreFoundWhereTheyAreSpelledOut) {
  const Variable x = Scale(Pointwise(Input({2, 3, 4, 5}), 3, 19), 8);
  for (const Variable& y :
       {Multiply(x, Sigmoid(x)), Multiply(Sigmoid(Scale(x, 1.7f)), x), Multiply(x, HardSigmoid(x)),
        Scale(Multiply(x, Relu6(Scale(x, 1, 3))), 1 / 6.0f)})
    EXPECT_EQ(Optimized({y}), kOneConv);
  for (const Variable& gate : {Sigmoid(Scale(x, 1, 3)), Relu6(Scale(x, -1)), Clip(x, -1, 1)})
    EXPECT_EQ(Optimized({Multiply(x, gate)}), "transpose2 fused_conv fused_lines transpose2");
}

TEST_F(PassesTest, WhatIsNotPerChannelStays) {
  const Variable x = Input({1, 4, 4, 4});
  const char* stays = "transpose2 conv2d elementwise_mul transpose2";
  EXPECT_EQ(Optimized({Multiply(Pointwise(x, 4, 4), Weight({4}))}), stays);     // along the width
  EXPECT_EQ(Optimized({Multiply(Pointwise(x, 4, 1), Weight({4}), 1)}), stays);  // widens the result
  EXPECT_EQ(Optimized({Multiply(Relu(Pointwise(x, 4, 4)), Weight({4}), 1)}),
            "transpose2 fused_conv elementwise_mul transpose2");
  EXPECT_EQ(Optimized({Divide(Weight({1}), Sigmoid(Pointwise(x, 4, 4)))}),
            "transpose2 fused_conv elementwise_div transpose2");
}

TEST_F(PassesTest, AResultThatIsReadElsewhereIsKept) {
  const Variable product = Pointwise(Input({1, 3, 4, 5}), 3, 8);
  EXPECT_EQ(Optimized({product, FixedNorm(product, 8)}),
            "transpose2 conv2d transpose2 batch_norm transpose2");
  EXPECT_EQ(Optimized({Add(product, product)}), "transpose2 conv2d elementwise_add transpose2");
}

TEST_F(PassesTest, ASharedWeightIsFoldedForEachReaderApart) {
  const Variable x = Input({1, 3, 4, 5});
  const Variable filter = Weight({8, 3, 1, 1});
  const Variable scaled = Scale(Conv2d(x, filter), 3);
  EXPECT_EQ(Optimized({Multiply(scaled, Conv2d(x, filter)), filter}),
            "transpose2 fused_conv conv2d elementwise_mul transpose2");
}

TEST_F(PassesTest, ResidualAndActivationFuseIntoEveryKindOfConvolution) {
  const Variable x = Input({2, 19, 9, 11});
  const std::vector<std::pair<Dims, ConvOptions>> kinds = {
      {{19, 19, 1, 1}, {}},
      {{19, 19, 3, 3}, {.paddings = {1, 1}}},
      {{19, 1, 5, 5}, {.paddings = {2, 2}, .groups = 19}}};
  for (const auto& [filter, options] : kinds) {
    const auto sum = [&] { return Add(x, Conv2d(x, Weight(filter), options)); };
    for (const Variable& y :
         {Relu(sum()), Swish(sum()), Scale(HardSwish(sum()), -1.5f, 2), Scale(Relu6(sum()), -1, 1),
          Add(Multiply(Weight({1}), HardSigmoid(sum())), Weight({1}))}) {
      EXPECT_EQ(Optimized({y}), kOneConv);
    }
  }
}

TEST_F(PassesTest, ADeepProductAppliesItsEpilogueOnce) {
  const Variable product = MatMul(Input({11, 2100}), Weight({2100, 21}, -0.05, 0.05));
  EXPECT_EQ(Optimized({Relu(Add(Add(product, Weight({21})), Input({11, 21})))}), "linear");
}

TEST_F(PassesTest, AFusedResidualMayTurnOutToBroadcast) {
  const Variable large = Input({2, 4, 5, 6});
  const Variable small = Input({2, 4, 1, 1});
  const char* fused = "transpose2 transpose2 fused_conv transpose2";
  EXPECT_EQ(Optimized({Relu(Add(Pointwise(large, 4, 4), small))}), fused);
  EXPECT_EQ(Optimized({Relu(Add(Pointwise(small, 4, 4), large))}), fused);
}

TEST_F(PassesTest, ASqueezeAndExciteShortcutGoesIntoItsGate) {
  const Variable x = Pointwise(Input({2, 3, 6, 7}), 3, 24);
  const Variable mean = Pool2d(x, {.pooling_type = "avg", .adaptive = true});
  const Variable gate = HardSigmoid(Pointwise(Relu(Pointwise(mean, 24, 6)), 6, 24));
  EXPECT_EQ(Optimized({Add(x, Multiply(x, gate))}),
            "transpose2 conv2d pool2d fused_conv fused_conv elementwise_mul transpose2");
}

TEST_F(PassesTest, AGateScalesTheFilterOfANarrowConvolution) {
  const auto gated = [&](int64_t images, int64_t gates) {
    const Variable mean =
        Pool2d(Input({gates, 2, 3, 3}), {.pooling_type = "avg", .adaptive = true});
    return Multiply(Pointwise(Input({images, 3, 5, 7}), 3, 11), Sigmoid(Pointwise(mean, 2, 11)));
  };
  for (const auto& [images, gates] : {std::pair(3, 3), std::pair(1, 3), std::pair(3, 1)}) {
    const Variable y = Conv2d(gated(images, gates), Weight({7, 11, 3, 3}), {.paddings = {1, 1}});
    EXPECT_EQ(Optimized({Relu(Add(y, Input({3, 7, 5, 7})))}).find("_mul"), std::string::npos);
    EXPECT_EQ(Optimized({Pointwise(gated(images, gates), 11, 53)}).find("_mul"), std::string::npos);
  }
  EXPECT_TRUE(
      Optimized({Pointwise(gated(2, 2), 11, 65)}).ends_with("elementwise_mul conv2d transpose2"));
}

TEST_F(PassesTest, ChannelsStayLastBetweenConvolutions) {
  const Variable x = Pointwise(Input({2, 3, 6, 8}), 3, 12);
  const Variable coarse = Pool2d(x, {.ksize = {2, 2}, .strides = {2, 2}});
  const Variable joined = Concat({ResizeNearest(coarse, 2), PixelShuffle(coarse, 2), x}, 1);
  const Variable y = Pointwise(Relu(FixedNorm(joined, 27)), 27, 5);
  EXPECT_EQ(Optimized({y}),
            "transpose2 conv2d pool2d pixel_shuffle fused_lines batch_norm relu conv2d transpose2");
}

TEST_F(PassesTest, ChannelsStayLastThroughReductionsAndPadding) {
  const Variable x = Pointwise(Input({2, 3, 6, 8}), 3, 12);
  const Variable largest = Apply("reduce_max", x, {{"dim", Ints{1}}, {"keep_dim", true}});
  EXPECT_EQ(Optimized({Pointwise(Concat({ReduceMean(x, {1}, true), largest}, 1), 2, 5)}),
            "transpose2 conv2d reduce_max reduce_mean concat conv2d transpose2");
  const Variable padded = Apply("pad3d", Unsqueeze(x, {2}),
                                {{"paddings", Ints{1, 2, 3, 0, 0, 0}}, {"mode", "reflect"}});
  EXPECT_EQ(Optimized({Pointwise(Squeeze(padded, {2}), 12, 5)}),
            "transpose2 conv2d pad2d conv2d transpose2");
}

TEST_F(PassesTest, AnArgMaxOverChannelsReadsThemWhereTheyAre) {
  const Variable x = Pointwise(Input({2, 3, 6, 8}), 3, 19);
  EXPECT_EQ(Optimized({Apply("arg_max", x, {{"axis", int64_t{1}}})}), "transpose2 conv2d arg_max");
  EXPECT_EQ(Optimized({Apply("arg_min", x, {{"axis", int64_t{2}}})}),
            "transpose2 conv2d transpose2 arg_min");
}

TEST_F(PassesTest, APyramidIsScaledSummedAndJoinedByLines) {
  const Variable fine = Pointwise(Input({2, 3, 12, 20}), 3, 19);
  const Variable coarse = Pointwise(Input({2, 3, 3, 5}), 3, 19);
  const Variable gated = Multiply(fine, Pointwise(Input({2, 3, 1, 1}), 3, 19));
  const Variable sum = Relu(Add(gated, ResizeNearest(coarse, 4)));
  const Variable up = ResizeNearest(Swish(ResizeNearest(coarse, 2)), 2);
  EXPECT_EQ(Optimized({Concat({up, sum, fine}, 1)}),
            "transpose2 conv2d transpose2 conv2d transpose2 conv2d fused_lines transpose2");
  // What is read twice is computed once, and what is not joined along the channels stays apart.
  EXPECT_EQ(Optimized({Concat({sum, Divide(sum, Sigmoid(up))}, 3)}),
            "transpose2 conv2d transpose2 conv2d transpose2 conv2d fused_lines fused_lines concat "
            "transpose2");
}

TEST_F(PassesTest, FusedLinesBroadcastAlongEveryAxis) {
  const Dims whole = {2, 5, 3, 7};
  for (size_t ones = 0; ones < 16; ++ones) {
    Dims dims = whole;
    for (size_t axis = 0; axis < 4; ++axis) dims[axis] = (ones >> axis & 1) != 0 ? 1 : whole[axis];
    const Variable x = Pointwise(Input(whole), 5, 5);
    const Variable part = Pool2d(Pointwise(Input(dims), dims[1], dims[1]), {.ksize = {1, 1}});
    const std::string types = Optimized({Subtract(Relu(part), Multiply(x, part))});
    EXPECT_TRUE(types.ends_with("pool2d fused_lines transpose2")) << types;
  }
}

TEST_F(PassesTest, FusedLinesShareAMemberBetweenTheImagesOfABatch) {
  const Variable x = Pointwise(Input({3, 3, 4, 5}), 3, 6);
  const Variable wide = Sigmoid(Pointwise(Input({1, 3, 8, 10}), 3, 6) * 2 + Input({1, 6, 1, 10}));
  const Variable tall = Relu6(Pool2d(Pointwise(Input({1, 3, 4, 1}), 3, 6), {.ksize = {1, 1}}));
  const std::string types = Optimized({Subtract(Multiply(x, ResizeNearest(wide, 0.5f)), tall)});
  EXPECT_TRUE(types.ends_with("fused_lines transpose2")) << types;
  EXPECT_EQ(types.find("nearest"), std::string::npos) << types;
}

TEST_F(PassesTest, FusedLinesOverwriteNoLineThatIsStillToBeRead) {
  const Variable x = Pointwise(Input({2, 3, 8, 8}), 3, 4);
  // Line 3 of the sum needs line 2 of x.
  const Variable y = Add(x, ResizeNearest(ResizeNearest(x, 0.375f), 2.7f));
  EXPECT_EQ(Optimized({y}), "transpose2 conv2d fused_lines transpose2");
}

TEST_F(PassesTest, ALongChainIsFusedInPieces) {
  const Variable x = Pointwise(Input({1, 3, 4, 5}), 3, 6);
  Variable y = x;
  for (int i = 0; i < 20; ++i) y = Subtract(x, y);
  EXPECT_EQ(Optimized({y}), "transpose2 conv2d fused_lines fused_lines transpose2");
}

TEST_F(PassesTest, OperandsOfLowerRankFollowTheLayout) {
  const Variable x = Pointwise(Input({2, 3, 4, 5}), 3, 6);
  EXPECT_EQ(Optimized({Subtract(Input({4, 5}), Multiply(x, Input({2, 6}), 0))}),
            "transpose2 conv2d unsqueeze2 transpose2 unsqueeze2 transpose2 fused_lines transpose2");
}

TEST_F(PassesTest, AProgramsOwnTranspositionsMergeWithTheLayouts) {
  const Variable x = Transpose(Input({2, 4, 5, 3}), {0, 3, 1, 2});
  const Variable y = Transpose(Pointwise(x, 3, 6), {0, 2, 3, 1});
  EXPECT_EQ(Optimized({y}), "transpose2 conv2d transpose2");
  std::vector<OpTiming> profile;
  Model(main, weights, {.fetches = {y}}).Run(feeds, {.profile = &profile});
  EXPECT_EQ(profile.size(), 1U);  // Both are views.
}

TEST_F(PassesTest, ADepthwiseConvolutionTakesInTheOneBeforeIt) {
  const Variable hidden = Relu(FixedNorm(Pointwise(Input({2, 3, 5, 9}), 3, 10), 10));
  const Variable y = Conv2d(hidden, Weight({10, 1, 3, 3}), {.paddings = {1, 1}, .groups = 10});
  EXPECT_EQ(Optimized({y}), "transpose2 conv_depthwise transpose2");
  EXPECT_EQ(Optimized({y, hidden}), "transpose2 fused_conv transpose2 conv2d transpose2");
}

// These are large enough for several bands. The last has rows that no window reads, and bands that
// hold nothing but padding.
TEST_F(PassesTest, BandsOfRowsJoinUp) {
  const Variable x = Input({2, 2, 47, 410});
  const auto pair = [&](int64_t window, const ConvOptions& options, int64_t across = 1) {
    const Variable hidden = HardSwish(Conv2d(x, Weight({21, 2, 2, 1}), {.paddings = {1, 0}}));
    return Conv2d(hidden, Weight({21, 1, window, across}), options);
  };
  for (const Variable& y :
       {Relu(Add(pair(3, {.paddings = {1, 0}, .groups = 21}), Input({2, 21, 48, 410}))),
        pair(5, {.strides = {2, 7}, .paddings = {2, 0}, .dilations = {2, 1}, .groups = 21}),
        pair(3, {.strides = {2, 2}, .paddings = {1, 1}, .groups = 21}, 3),
        pair(2, {.strides = {3, 7}, .paddings = {14, 0}, .groups = 21})}) {
    const auto expected =
        Model(main, weights, {.fetches = {y}, .execution = Options::Reference()}).Run(feeds);
    op_test::ForEachInstructionSet([&](const std::string& name) {
      for (const Options& options : {Options{.threads = 1}, Options{.check_memory = true}}) {
        std::vector<OpTiming> profile;
        const auto got = Model(main, weights, {.fetches = {y}, .execution = options})
                             .Run(feeds, {.profile = &profile});
        EXPECT_EQ(std::ranges::count(profile, "conv_depthwise", &OpTiming::type), 1);
        EXPECT_TRUE(op_test::Near(got[0], expected[0])) << name;
      }
    });
  }
}

TEST_F(PassesTest, SmallImagesOfABatchPassThroughInGroups) {
  const Variable hidden = Relu(Conv2d(Input({5, 2, 40, 42}), Weight({21, 2, 1, 1})));
  const Variable y = Conv2d(hidden, Weight({21, 1, 3, 3}), {.strides = {3, 2}, .groups = 21});
  const std::vector<std::string> fetches = {Add(y, Input({5, 21, 13, 20}))};
  const auto run = [&](const Options& options) {
    return Model(main, weights, {.fetches = fetches, .execution = options}).Run(feeds)[0];
  };
  EXPECT_TRUE(op_test::Near(run({.check_memory = true}), run(Options::Reference())));
}

TEST_F(PassesTest, LoweringRecordsEachMethodAndThePlannerFollowsIt) {
  const Variable x = Input({1, 16, 6, 6});
  const Variable fed = Input({16, 16, 3, 3});  // Only a run tells its extents.
  const Names fetches = {Conv2d(x, Weight({16, 16, 3, 3})), Pointwise(x, 16, 5), Conv2d(x, fed)};
  const Program optimized = skiff::Optimized(main, weights, {.fetches = fetches});
  std::vector<std::string> recorded;
  for (const OpDesc& op : optimized.global_block().ops) {
    for (const AttrDesc& attr : op.attrs) {
      if (attr.name.starts_with('@')) recorded.push_back(std::get<std::string>(attr.value));
    }
  }
  EXPECT_EQ(recorded,
            (Names{"winograd", "float32", "winograd_panels", "gemm", "float32", "panels"}));

  std::vector<OpTiming> profile;
  Model(main, weights, {.fetches = fetches}).Run(feeds, {.profile = &profile});
  std::vector<std::string> ran;
  for (const OpTiming& timing : profile) {
    if (timing.type == "conv2d") ran.push_back(timing.method);
  }
  EXPECT_EQ(ran, (Names{"winograd", "gemm", "winograd"}));
}

TEST_F(PassesTest, TheProfileSaysWhenALargeImageMakesWinogradWorthPackingInEachRun) {
  const Variable x = Input({1, 392, 6, 6});
  const Variable y = Conv2d(x, Input({392, 392, 3, 3}));
  const Model model(main, weights, {.fetches = {y}});
  for (const auto& [batch, method] : {std::pair(1, "gemm"), std::pair(32, "winograd")}) {
    feeds[x] = RandomTensor(DType::kFloat32, {batch, 392, 6, 6});
    std::vector<OpTiming> profile;
    model.Run(feeds, {.profile = &profile});
    EXPECT_EQ(std::ranges::find(profile, "conv2d", &OpTiming::type)->method, method);
  }
}

TEST_F(PassesTest, TheLoDSurvives) {
  const Variable x = Input({3, 2, 4, 4});
  feeds[x] = feeds[x].WithLengths({1, 2});
  const Variable y = Multiply(Weight({1}), Relu(Pointwise(x, 2, 4)));
  EXPECT_EQ(Optimized({y}), kOneConv);
  EXPECT_EQ(Model(main, weights, {.fetches = {y}}).Run(feeds)[0].lod(), feeds[x].lod());
}

TEST_F(PassesTest, ASumTakesItsLoDFromTheLeftFirst) {
  const auto with_lengths = [&](const Dims& dims, const LoD::Level& lengths) {
    Variable input = Input(dims);
    feeds[input] = feeds[input].WithLengths(lengths);
    return input;
  };
  const Variable a = with_lengths({3, 3, 2, 3}, {1, 2});
  const Variable b = with_lengths({3, 3, 2, 3}, {2, 1});
  const Variable vector = with_lengths({3}, {3});
  const Variable plain = Input({3, 3, 2, 3});
  const Names sums = {Add(a, Pointwise(b, 3, 3)), Add(Pointwise(b, 3, 3), a),
                      Add(plain, Pointwise(b, 3, 3)), Add(Pointwise(plain, 3, 3), vector, 0),
                      Add(vector, Pointwise(plain, 3, 3))};
  Optimized(sums);
  std::vector<LoD> lods;
  for (const LoDTensor& sum : Model(main, weights, {.fetches = sums}).Run(feeds))
    lods.push_back(sum.lod());
  EXPECT_EQ(lods, (std::vector{feeds[a].lod(), feeds[b].lod(), feeds[b].lod(), feeds[vector].lod(),
                               LoD()}));
}

TEST_F(PassesTest, AFactorThatWouldOverflowTheWeightsIsNotFolded) {
  const Variable x = Scale(Input({1, 2, 3, 3}), 1e-35f);
  const Variable y =
      Multiply(Conv2d(x, Weight({2, 2, 1, 1}, 1e19, 2e19)), Weight({2}, 1e20, 2e20), 1);
  EXPECT_EQ(Optimized({Scale(y, 1e-4f)}), "scale transpose2 conv2d fused_lines transpose2");
}

TEST_F(PassesTest, AGateThatWouldOverflowTheFilterScalesTheImage) {
  const Variable x = Pointwise(Scale(Input({1, 2, 3, 3}), 1e-30f), 2, 2);
  const Variable mean = Pool2d(Input({1, 2, 3, 3}), {.pooling_type = "avg", .adaptive = true});
  const Variable gate = Conv2d(mean, Weight({2, 2, 1, 1}, 1e21, 2e21));
  const Variable y = Conv2d(Multiply(x, gate), Weight({2, 2, 1, 1}, 1e19, 2e19));
  EXPECT_TRUE(Optimized({y}).ends_with("elementwise_mul conv2d transpose2"));
}

TEST_F(PassesTest, FoldingHidesNoErrorBehindAnUnknownRank) {
  feeds["x"] = RandomTensor(DType::kFloat32, {2, 2, 3, 3});
  const Variable y = FixedNorm(Pointwise(Squeeze(net.Data("x", {-1, 2, 3, 3})), 2, 5), 1);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "batch_norm (op 2)",
                     [&] { Model(main, weights, {.fetches = {y}}).Run(feeds); }));
}

TEST_F(PassesTest, ErrorsSpeakOfTheProgramAsItWasWritten) {
  const Variable x = Input({1, 2, 4, 4});
  const Variable other = Input({1, 3, 4, 4});
  const Variable y = Relu(Add(Pointwise(x, 2, 3), other));
  const Model model(main, weights, {.fetches = {y}});
  feeds[other] = RandomTensor(DType::kFloat32, {1, 3, 5, 4});
  EXPECT_TRUE(Throws(ErrorKind::kValue,
                     "elementwise_add (op 1): input X \"conv2d_0.tmp_0\" has the shape [1, 3, 4, "
                     "4] and input Y \"input1\" has [1, 3, 5, 4]",
                     [&] { model.Run(feeds); }));
}

}  // namespace
}  // namespace skiff
