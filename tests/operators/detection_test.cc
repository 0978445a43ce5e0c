// The cases are worked out by hand. comparisons/ holds random ones to Paddle.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

const Floats kVariances = {0.125, 0.125, 0.25, 0.25};

LoDTensor Grouped(int64_t columns, const Doubles& values, const LoD::Level& lengths,
                  DType dtype = kF32) {
  return Tensor({std::ssize(values) / columns, columns}, values, dtype).WithLengths(lengths);
}

Attrs Changed(Attrs attrs, const Attrs& more) {
  OpDesc op{.type = {}, .attrs = std::move(attrs)};
  for (const AttrDesc& attr : more) op.SetAttr(attr.name, attr.value);
  return op.attrs;
}

// Boxes of these widths and heights, around the centres of the cells of a map.
LoDTensor Around(const Dims& cells, const Doubles& sizes, const Doubles& first, const Doubles& step,
                 const Doubles& unit = {1, 1}) {
  return Tabulate(kF32, {cells[0], cells[1], std::ssize(sizes) / 2, 4}, [&](const Dims& i) {
    const int64_t axis = i[3] % 2;
    const double centre = first[axis] + step[axis] * static_cast<double>(i[1 - axis]);
    return (centre + (i[3] < 2 ? -0.5 : 0.5) * sizes[2 * i[2] + axis]) / unit[axis];
  });
}

TEST(PriorBox, ListsTheRatiosAndTheLargerSquareInEitherOrder) {
  const Inputs maps = {{"Input", Zeros({1, 1, 2, 3})}, {"Image", Zeros({1, 3, 20, 60})}};
  const Attrs attrs = {{"min_sizes", Floats{4}},
                       {"max_sizes", Floats{9}},
                       {"clip", false},
                       {"aspect_ratios", Floats{4, 1, 0.25}},
                       {"variances", kVariances}};
  const auto boxes = [](const Doubles& sizes) {
    return Around({2, 3}, sizes, {10, 5}, {20, 10}, {60, 20});
  };
  const LoDTensor variances =
      Tabulate(kF32, {2, 3, 4, 4}, [](const Dims& i) { return kVariances[i[3]]; });
  ExpectOutput({"prior_box",
                maps,
                attrs,
                {{"Boxes", boxes({4, 4, 8, 2, 2, 8, 6, 6})}, {"Variances", variances}}});
  ExpectOutput({"prior_box",
                maps,
                Changed(attrs, {{"min_max_aspect_ratios_order", true}}),
                {{"Boxes", boxes({4, 4, 6, 6, 8, 2, 2, 8})}}});
  ExpectRefused("prior_box", maps, Changed(attrs, {{"max_sizes", Floats{9, 9}}}),
                "max_sizes has 2 values");
  ExpectRefused("prior_box", maps, Changed(attrs, {{"variances", Floats{1}}}),
                "variances has 1 values");
}

TEST(DensityPriorBox, SpreadsBoxesWithinACellAndClipsThem) {
  const Inputs maps = {{"Input", Zeros({1, 1, 1, 1})}, {"Image", Zeros({1, 3, 8, 8})}};
  const Attrs attrs = {{"fixed_sizes", Floats{6}},
                       {"fixed_ratios", Floats{1}},
                       {"densities", Ints{2}},
                       {"variances", kVariances},
                       {"flatten_to_2d", true}};
  const double a = 3.0 / 8;
  const double b = 5.0 / 8;
  ExpectOutput({"density_prior_box",
                maps,
                attrs,
                {{"Boxes", Tensor({4, 4}, {0, 0, b, b, a, 0, 1, b, 0, a, b, 1, a, a, 1, 1})}}});
  ExpectRefused("density_prior_box", maps, Changed(attrs, {{"densities", Ints{}}}),
                "densities has 0");
}

// The first of these is Faster R-CNN's well-known [-84, -40, 99, 55].
TEST(AnchorGenerator, RoundsTheBaseAnchorBeforeScalingIt) {
  const Attrs attrs = {
      {"anchor_sizes", Floats{128}}, {"aspect_ratios", Floats{0.5, 1}}, {"variances", kVariances}};
  ExpectOutput({"anchor_generator",
                {{"Input", Zeros({1, 1, 2, 2})}},
                attrs,
                {{"Anchors", Around({2, 2}, {183, 95, 127, 127}, {7.5, 7.5}, {16, 16})}}});
}

TEST(BoxCoder, DecodesWhatItEncodes) {
  const LoDTensor priors = Tensor({2, 4}, {0, 0, 3, 7, 2, 2, 9, 3});
  const double ln2 = std::numbers::ln2;
  // In pixels the priors are 4 × 8 and 8 × 2, and the box is 8 × 4 around (5, 3), or (4.5, 2.5).
  const LoDTensor box = Tensor({1, 4}, {1, 1, 8, 4});
  const Attrs pixels = {{"box_normalized", false}, {"variance", kVariances}};
  ExpectOutput(
      {"box_coder",
       {{"PriorBox", priors}, {"TargetBox", box}},
       pixels,
       {{"OutputBox", Tensor({1, 2, 4}, {5, -1.5, 4 * ln2, -4 * ln2, -1.5, -2, 0, 4 * ln2})}}});

  const Doubles offsets = {0.75, -0.125, ln2, -ln2, -0.125, 0, 0, ln2};
  const Doubles twice = {1, 1, 8, 4, 1, 1, 8, 4};
  const Attrs decode = {{"box_normalized", false},
                        {"code_type", std::string("decode_center_size")}};
  const LoDTensor ones = Tensor({2, 4}, Doubles(8, 1));
  ExpectOutput(
      {"box_coder",
       {{"PriorBox", priors}, {"PriorBoxVar", ones}, {"TargetBox", Tensor({1, 2, 4}, offsets)}},
       decode,
       {{"OutputBox", Tensor({1, 2, 4}, twice)}}});
  ExpectOutput({"box_coder",
                {{"PriorBox", priors.WithLengths({2})}, {"TargetBox", Tensor({2, 1, 4}, offsets)}},
                Changed(decode, {{"axis", 1}}),
                {{"OutputBox", Tensor({2, 1, 4}, twice).WithLengths({2})}}});
  ExpectRefused("box_coder", {{"PriorBox", priors}, {"TargetBox", Zeros({2, 3, 4})}}, decode,
                "TargetBox");
}

TEST(BoxClip, ClipsEachImagesBoxesToItsSizeBeforeResizing) {
  const Doubles boxes = {-2, 3, 50, 50, -2, 3, 50, 50};
  const LoDTensor info = Tensor({3, 3}, {20, 40, 2, 1, 1, 1, 30, 10, 1});
  ExpectOutput({"box_clip",
                {{"Input", Grouped(4, boxes, {1, 0, 1})}, {"ImInfo", info}},
                {},
                {{"Output", Grouped(4, {0, 3, 19, 9, 0, 3, 9, 29}, {1, 0, 1})}}});
  ExpectRefused("box_clip", {{"Input", Tensor({2, 4}, boxes)}, {"ImInfo", info}}, {}, "has no LoD");
  ExpectRefused("box_clip", {{"Input", Grouped(4, boxes, {2})}, {"ImInfo", info}}, {}, "ImInfo");
}

TEST(YoloBox, PlacesConfidentBoxesInThePicture) {
  // By channel and cell: x, y, log width, log height, objectness, one class.
  const double ln3 = std::log(3);
  const Doubles head = {0, 0, ln3, 0, std::numbers::ln2, 0, 0, 0, ln3, -ln3, 0, 0};
  const LoDTensor sizes = Tensor({1, 2}, {64, 128}, kI32);
  const Attrs attrs = {{"anchors", Ints{10, 20}}, {"conf_thresh", 0.5f}};
  const Inputs inputs = {{"X", Tensor({1, 6, 1, 2}, head)}, {"ImgSize", sizes}};
  ExpectOutput({"yolo_box",
                inputs,
                attrs,
                {{"Boxes", Tensor({1, 2, 4}, {12, 28, 52, 63, 0, 0, 0, 0})},
                 {"Scores", Tensor({1, 2, 1}, {0.375, 0})}}});
  ExpectRefused("yolo_box", inputs, Changed(attrs, {{"iou_aware", true}}), "1 classes need 7");
}

// The second box covers 0.6 of its union with the first, and the third is apart.
const Doubles kBoxes = {0, 0, 4, 1, 1, 0, 5, 1, 6, 0, 7, 1};
const Attrs kLimits = {
    {"score_threshold", 0.2f}, {"nms_top_k", -1}, {"keep_top_k", -1}, {"background_label", -1}};

// The first image has nothing.
Inputs TwoImages() {
  Doubles boxes = kBoxes;
  boxes.insert(boxes.end(), kBoxes.begin(), kBoxes.end());
  return {{"BBoxes", Tensor({2, 3, 4}, boxes)},
          {"Scores", Tensor({2, 2, 3}, {0, 0, kNaN, 0, 0, 0, 0.5, 0.75, 0.25, 1, 0, 0})}};
}

TEST(MulticlassNms, SuppressesWithinEachClassAndImage) {
  const Doubles found = {0, 0.75, 1, 0, 5, 1, 0, 0.25, 6, 0, 7, 1, 1, 1, 0, 0, 4, 1};
  ExpectOut("multiclass_nms", TwoImages(), kLimits, Grouped(6, found, {0, 3}));
  ExpectOutput({"multiclass_nms3",
                TwoImages(),
                kLimits,
                {{"Out", Grouped(6, found, {0, 3})},
                 {"Index", Grouped(1, {4, 5, 3}, {0, 3}, kI32)},
                 {"NmsRoisNum", Vector({0, 3}, kI32)}}});
  const auto expect_indices = [](const Attrs& attrs, const Doubles& indices, const Doubles& rows) {
    const LoD::Level lengths = {0, std::ssize(indices)};
    ExpectOutput(
        {"multiclass_nms2",
         TwoImages(),
         Changed(kLimits, attrs),
         {{"Out", Grouped(6, rows, lengths)}, {"Index", Grouped(1, indices, lengths, kI32)}}});
  };
  const Doubles best = {0, 0.75, 1, 0, 5, 1, 1, 1, 0, 0, 4, 1};
  expect_indices({{"keep_top_k", 2}}, {4, 3}, best);
  expect_indices({{"keep_top_k", 1}, {"background_label", 1}}, {4}, {0, 0.75, 1, 0, 5, 1});
  expect_indices({{"nms_top_k", 2}}, {4, 3}, best);
  expect_indices({{"nms_top_k", 2}, {"nms_threshold", 0.7f}, {"nms_eta", 0.8f}}, {4, 3}, best);
  expect_indices({{"nms_top_k", 2}, {"nms_threshold", 0.65f}, {"normalized", false}}, {4, 3}, best);
  expect_indices({{"nms_top_k", 2}, {"nms_threshold", 0.65f}, {"background_label", 1}}, {4, 3},
                 {0, 0.75, 1, 0, 5, 1, 0, 0.5, 0, 0, 4, 1});
}

TEST(MulticlassNms, EachVersionHasItsOwnWayOfFindingNothing) {
  const Attrs strict = Changed(kLimits, {{"score_threshold", 2.0f}});
  ExpectOut("multiclass_nms", TwoImages(), strict, Grouped(1, {-1}, {1}));
  for (const char* type : {"multiclass_nms2", "multiclass_nms3", "matrix_nms"})
    ExpectOut(type, TwoImages(), strict, Grouped(6, {}, {0, 0}));
}

TEST(MulticlassNms, TakesBoxesOfEachClassByLoDOrCounts) {
  const LoDTensor boxes = Tensor({3, 1, 4}, kBoxes);
  const LoDTensor scores = Tensor({3, 1}, {0.25, 0.5, 0.75});
  const LoDTensor found =
      Grouped(6, {0, 0.25, 0, 0, 4, 1, 0, 0.5, 1, 0, 5, 1, 0, 0.75, 6, 0, 7, 1}, {1, 0, 2});
  ExpectOut("multiclass_nms", {{"BBoxes", boxes.WithLengths({1, 0, 2})}, {"Scores", scores}},
            kLimits, found);
  const auto counted = [&](const Doubles& counts) {
    return Inputs{{"BBoxes", boxes}, {"Scores", scores}, {"RoisNum", Vector(counts, kI32)}};
  };
  ExpectOut("multiclass_nms3", counted({1, 0, 2}), kLimits, found);
  ExpectRefused("multiclass_nms3", counted({1, 1}), kLimits, "adds up to 2");
  ExpectRefused("multiclass_nms3", counted({4, -1}), kLimits, "negative count");
  ExpectRefused("multiclass_nms", {{"BBoxes", boxes}, {"Scores", scores}}, kLimits, "has no LoD");
  ExpectRefused("multiclass_nms", {{"BBoxes", Zeros({1, 3, 6})}, {"Scores", Zeros({1, 1, 3})}},
                kLimits, "a multiple of 8 for polygons");
}

TEST(MatrixNms, LowersTheScoresOfCoveredBoxes) {
  const auto found = [](double score) {
    return Grouped(
        6, {1, 1, 0, 0, 4, 1, 0, 0.75, 1, 0, 5, 1, 0, 0.25, 6, 0, 7, 1, 0, score, 0, 0, 4, 1},
        {0, 4});
  };
  ExpectOut("matrix_nms", TwoImages(), kLimits, found(0.5 * 0.4));
  ExpectOut("matrix_nms", TwoImages(), Changed(kLimits, {{"use_gaussian", true}}),
            found(0.5 * std::exp(-0.72)));
}

TEST(Nms, KeepsTheFirstOfOverlappingBoxes) {
  ExpectOutput({"nms",
                {{"Boxes", Tensor({3, 4}, kBoxes)}},
                {{"iou_threshold", 0.5f}},
                {{"KeepBoxesIdxs", Vector({0, 2}, kI64)}}});
}

TEST(GenerateProposals, MovesClipsFiltersAndSuppresses) {
  // One kind of anchor in four cells. The first doubles its width, the second then nearly equals
  // it, the third is clipped, and the last is too small.
  Doubles deltas(16);
  deltas[8] = std::numbers::ln2;
  const auto inputs = [&](const char* slot, const Doubles& image) {
    return Inputs{
        {"Scores", Tensor({1, 1, 1, 4}, {0.5, 0.25, 0.75, 1})},
        {"BboxDeltas", Tensor({1, 4, 1, 4}, deltas)},
        {slot, Tensor({1, std::ssize(image)}, image)},
        {"Anchors", Tensor({4, 4}, {5, 0, 14, 9, 0, 0, 18, 9, 25, 5, 45, 45, 0, 0, 1, 1})},
        {"Variances", Tensor({4, 4}, Doubles(16, 1))}};
  };
  const Attrs attrs = {
      {"pre_nms_topN", 10}, {"post_nms_topN", 10}, {"nms_thresh", 0.7f}, {"min_size", 3.0f}};
  const Inputs first = inputs("ImInfo", {20, 40, 1});
  ExpectOutput({"generate_proposals",
                first,
                attrs,
                {{"RpnRois", Grouped(4, {25, 5, 39, 19, 0, 0, 19, 9}, {2})},
                 {"RpnRoiProbs", Grouped(1, {0.75, 0.5}, {2})},
                 {"RpnRoisLod", Vector({2}, kI64)}}});
  ExpectOutput(
      {"generate_proposals_v2",
       inputs("ImShape", {20, 40}),
       Changed(attrs, {{"pixel_offset", false}, {"post_nms_topN", 1}}),
       {{"RpnRois", Grouped(4, {25, 5, 40, 20}, {1})}, {"RpnRoisNum", Vector({1}, kI32)}}});

  const Attrs none = Changed(attrs, {{"pre_nms_topN", 1}});
  ExpectOutput({"generate_proposals", first, none, {{"RpnRois", Grouped(4, {0, 0, 0, 0}, {1})}}});
  ExpectOutput(
      {"generate_proposals", first, none, {{"RpnRois", Grouped(4, {}, {0})}}, {}, 1'008'005});
  ExpectRefused("generate_proposals", inputs("ImInfo", {20, 40}), attrs, "ImInfo");
}

TEST(FpnProposals, AreSortedIntoLevelsBySize) {
  const Doubles boxes = {0, 0, 99, 99, 0, 0, 3, 3, 0, 0, 15, 15, 5, 5, 0, 0};
  const Attrs attrs = {{"min_level", 2}, {"max_level", 5}, {"refer_level", 3}, {"refer_scale", 16}};
  ExpectOutput({"distribute_fpn_proposals",
                {{"FpnRois", Grouped(4, boxes, {2, 2})}},
                attrs,
                {{"MultiFpnRois", Grouped(4, {0, 0, 3, 3, 5, 5, 0, 0}, {1, 1})},
                 {"MultiFpnRois", Grouped(4, {0, 0, 15, 15}, {0, 1})},
                 {"MultiFpnRois", Grouped(4, {}, {0, 0})},
                 {"MultiFpnRois", Grouped(4, {0, 0, 99, 99}, {1, 0})},
                 {"RestoreIndex", Tensor({4, 1}, {3, 0, 2, 1}, kI32)}}});
  ExpectRefused("distribute_fpn_proposals", {{"FpnRois", Grouped(4, boxes, {4})}}, attrs,
                "MultiFpnRois has 1 variables, expected 4");
}

TEST(FpnProposals, TheBestOfAllLevelsAreGroupedByImage) {
  const auto level = [](double first, const Doubles& scores, const LoD::Level& lengths) {
    return Inputs{{"MultiLevelRois", Grouped(4, {first, 0, 0, 0, first + 1, 0, 0, 0}, lengths)},
                  {"MultiLevelScores", Grouped(1, scores, lengths)}};
  };
  const auto both = [&](const LoD::Level& second) {
    Inputs inputs = level(1, {0.25, 0.5}, {0, 1, 1});
    std::ranges::copy(level(3, {0.125, 1}, second), std::back_inserter(inputs));
    return inputs;
  };
  ExpectOutput({"collect_fpn_proposals",
                both({1, 0, 1}),
                {{"post_nms_topN", 3}},
                {{"FpnRois", Grouped(4, {1, 0, 0, 0, 4, 0, 0, 0, 2, 0, 0, 0}, {0, 1, 2})},
                 {"RoisNum", Vector({0, 1, 2}, kI32)}}});
  ExpectRefused("collect_fpn_proposals", both({2}), {{"post_nms_topN", 3}}, "covers 1 images");
}

}  // namespace
}  // namespace skiff::op_test
