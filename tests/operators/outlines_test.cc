// Operators on regions that are not upright boxes: polygons, quadrilaterals and shifted bins.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// Bilinear sampling reproduces such a map exactly.
double SaddleAt(int64_t plane, double y, double x) {
  return (static_cast<double>(plane) + x + 2 * y + x * y) / 8;
}

LoDTensor SaddleMap(DType dtype, const Dims& dims) {
  return Tabulate(dtype, dims, [&](const Dims& i) {
    return SaddleAt(i[0] * dims[1] + i[1], static_cast<double>(i[2]), static_cast<double>(i[3]));
  });
}

Attrs KeepingAllBelow(float threshold) {
  return {{"score_threshold", 0.0f},
          {"nms_top_k", -1},
          {"keep_top_k", -1},
          {"background_label", -1},
          {"nms_threshold", threshold}};
}

TEST(PolygonBoxTransform, SubtractsOffsetsFromCells) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectOutput({"polygon_box_transform",
                  {{"Input", Counting({1, 2, 2, 2}, dtype)}},
                  {},
                  {{"Output", Tensor({1, 2, 2, 2}, {-1, 2, -3, 0, -5, -6, -3, -4}, dtype)}}});
  }
  ExpectRefused("polygon_box_transform", {{"Input", Zeros({1, 3, 1, 1})}}, {}, "has 3 channels");
}

TEST(PolygonNms, MeasuresConcaveOutlines) {
  // The dart has an area of 4, and the square runs the other way. They share a unit square and two
  // trapezia of 5 / 6, which is half of their union of 16 / 3.
  const LoDTensor outlines = Tensor({1, 2, 8}, {0, 0, 4, 0, 1, 1, 0, 4, 0, 0, 0, 2, 2, 2, 2, 0});
  const Inputs inputs = {{"BBoxes", outlines}, {"Scores", Tensor({1, 1, 2}, {0.75, 0.5})}};
  Doubles rows = {0, 0.75, 0, 0, 4, 0, 1, 1, 0, 4};
  ExpectOut("multiclass_nms", inputs, KeepingAllBelow(0.499f),
            Tensor({1, 10}, rows).WithLengths({1}));
  rows.insert(rows.end(), {0, 0.5, 0, 0, 0, 2, 2, 2, 2, 0});
  ExpectOut("multiclass_nms", inputs, KeepingAllBelow(0.501f),
            Tensor({2, 10}, rows).WithLengths({2}));
}

TEST(LocalityAwareNms, MergesNeighboursOfOneImage) {
  const LoDTensor boxes = Tensor({2, 2, 4}, {0, 0, 8, 8, 4, 0, 12, 8, 1, 0, 9, 8, 20, 0, 28, 8});
  ExpectOut("locality_aware_nms",
            {{"BBoxes", boxes}, {"Scores", Tensor({2, 1, 2}, {0.75, 0.25, 0.25, 0.5})}},
            KeepingAllBelow(0.3f),
            Tensor({3, 6}, {0, 1, 1, 0, 9, 8, 0, 0.5, 20, 0, 28, 8, 0, 0.25, 1, 0, 9, 8})
                .WithLengths({1, 2}));
  ExpectOut("locality_aware_nms",
            {{"BBoxes", Tensor({1, 2, 8}, {0, 2, 2, 0, 4, 2, 2, 4, 1, 2, 3, 0, 5, 2, 3, 4})},
             {"Scores", Tensor({1, 1, 2}, {0.5, 0.5})}},
            KeepingAllBelow(0.3f),
            Tensor({1, 10}, {0, 1, 0.5, 2, 2.5, 0, 4.5, 2, 2.5, 4}).WithLengths({1}));
  ExpectRefused("locality_aware_nms", {{"BBoxes", boxes}, {"Scores", Zeros({2, 2, 2})}},
                KeepingAllBelow(0.3f), "expected [2, 1, 2]");
}

TEST(DeformablePsRoiPooling, AveragesTheShiftedSamplesOnTheMap) {
  for (const DType dtype : {kF32, kF64}) {
    // The box starts at (0.5, 0.5), and each of its two bins is 1 wide and 2 high.
    const LoDTensor shifts = Tensor({1, 2, 1, 2}, {0.125, 0.375, 0.25, 2.25}, dtype);
    OpCase test{"deformable_psroi_pooling",
                {{"Input", SaddleMap(dtype, {2, 2, 4, 4})},
                 {"ROIs", Tensor({1, 4}, {1, 1, 2.25, 2}, dtype).WithLengths({0, 1})},
                 {"Trans", shifts}},
                {{"output_dim", 1},
                 {"pooled_width", 2},
                 {"group_size", Ints{1, 2}},
                 {"part_size", Ints{1, 2}},
                 {"sample_per_part", 2},
                 {"trans_std", 0.5f}},
                // The second bin's lower samples are at y = 3.75, beyond the map.
                {{"Output", Tensor({1, 1, 1, 2},
                                   {SaddleAt(2, 1.25, 0.875), SaddleAt(3, 2.75, 2.125)}, dtype)},
                 {"TopCount", Tensor({1, 1, 1, 2}, {4, 2}, dtype)}}};
    EXPECT_TRUE(CheckOutput(test));
    EXPECT_TRUE(CheckGrad(test));
    if (dtype == kF64) continue;

    test.attrs.push_back({"no_trans", true});
    test.outputs = {{"Output", Row({SaddleAt(2, 1, 0.75), SaddleAt(3, 1, 1.75)})}};
    EXPECT_TRUE(CheckOutput(test));
    EXPECT_TRUE(CheckGrad(test));
    test.inputs[0].tensor = Zeros({2, 1, 4, 4});
    ExpectRefused(test.type, test.inputs, test.attrs, "output_dim × group_size is 2");
  }
}

TEST(RoiPerspectiveTransform, StraightensAParallelogram) {
  // Its sides are equally long, so it takes only two of the three columns.
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor corners = Tensor({1, 8}, {1, 1, 6, 1, 9, 5, 4, 5}, dtype).WithLengths({1});
    const LoDTensor out = Tabulate(dtype, {1, 2, 2, 3}, [](const Dims& i) {
      const auto row = static_cast<double>(i[2]);
      const auto column = static_cast<double>(i[3]);
      return i[3] == 2 ? 0 : SaddleAt(i[1], 0.5 + 2 * row, 0.5 + 2.5 * column + 1.5 * row);
    });
    ExpectOutput(
        {"roi_perspective_transform",
         {{"X", SaddleMap(dtype, {1, 2, 4, 6})}, {"ROIs", corners}},
         {{"spatial_scale", 0.5f}, {"transformed_height", 2}, {"transformed_width", 3}},
         {{"Out", out.WithLengths({1})},
          {"Mask", Tensor({1, 1, 2, 3}, {1, 1, 0, 1, 1, 0}, kI32)},
          {"TransformMatrix", Tensor({1, 9}, {2.5, 1.5, 0.5, 0, 2, 0.5, 0, 0, 1}, dtype)}}});
  }
}

TEST(RoiPerspectiveTransform, ForeshortensATrapezium) {
  // The middle of the output is where the diagonals cross, at (4, 2), and not halfway down.
  const LoDTensor out = Tabulate(kF32, {1, 1, 3, 3}, [](const Dims& i) {
    const double y = Doubles{0, 2, 6}[i[2]];
    return SaddleAt(0, y, 4 + static_cast<double>(i[3] - 1) * (2 + y / 3));
  });
  EXPECT_TRUE(CheckOutput({"roi_perspective_transform",
                           {{"X", SaddleMap(kF32, {1, 1, 7, 9})},
                            {"ROIs", Tensor({1, 8}, {2, 0, 6, 0, 8, 6, 0, 6}).WithLengths({1})}},
                           {{"transformed_height", 3}, {"transformed_width", 3}},
                           {{"Out", out.WithLengths({1})}}}));
}

TEST(RegionOffsets, AssignBoxesToImagesAsInPaddle18) {
  const auto inputs = [](const Doubles& offsets) {
    return Inputs{
        {"X", Counting({2, 1, 1, 1})}, {"ROIs", Zeros({2, 4})}, {"RoisLod", Vector(offsets, kI64)}};
  };
  ExpectOut("roi_pool", inputs({0, 0, 2}), {}, Tensor({2, 1, 1, 1}, {2, 2}));
  ExpectRefused("roi_align", inputs({1, 1, 3}), {}, "starts at 1");
}

}  // namespace
}  // namespace skiff::op_test
